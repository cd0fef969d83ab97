#include "plugins/webgpu/src/wgsl/arguments.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::webgpu::wgsl {

std::string arguments_struct(const ir::Program& program) {
  std::string text = "struct Arguments {\n  blocks: u32,\n  zero: u32,\n";
  for (ir::Id row = 0; row < program.buffer_count(); ++row) append_formatted(text, "  start{}: u32,\n", row);
  for (ir::Id row = 0; row < program.scalars.size(); ++row) {
    append_formatted(text, "  scalar{}: u32,\n", row);
    if (program.scalars[row].dtype == DType::i64) append_formatted(text, "  scalar{}_high: u32,\n", row);
  }
  return text + "}\n";
}

std::int64_t argument_bytes(const ir::Program& program) {
  std::int64_t bytes = 4 * (std::int64_t{2} + program.buffer_count());
  for (const ir::ScalarParameter& scalar : program.scalars) bytes += size_of(scalar.dtype);
  return bytes;
}

void encode_arguments(const ir::Program& program, const plugin::Launch& launch, Words& words) {
  words.assign({static_cast<std::uint32_t>(launch.grid.blocks()), 0});
  for (const plugin::Region& region : launch.buffers) words.push_back(static_cast<std::uint32_t>(region.offset / 4));
  for (ir::Id row = 0; row < launch.scalars.size(); ++row) {
    const std::uint64_t slot = launch.scalars[row];
    words.push_back(static_cast<std::uint32_t>(slot));
    if (program.scalars[row].dtype == DType::i64) words.push_back(static_cast<std::uint32_t>(slot >> 32));
  }
}

}  // namespace giz::webgpu::wgsl
