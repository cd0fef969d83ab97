#include "plugins/check/src/inspect/alignment.hpp"

#include <algorithm>
#include <string_view>

#include "codegen/src/support/text.hpp"

namespace giz::check {
namespace {

using ir::Op;

constexpr std::int64_t chunk_bytes = 16, box_bytes = 128, swizzled_rows = 8;

[[noreturn]] void throw_misaligned(const ir::Program& program, const ir::Access& access, std::string_view rule) {
  ir::throw_fault(program, access.site,
                  formatted("misaligned {} at index {} of {}: {}", ir::action_of(program, access.site.instruction),
                            access.origin, ir::describe_memory(program, access.memory), rule));
}

/// The power of two that the address must be a multiple of.
std::int64_t alignment_of(const ir::Instruction& instruction, const ir::Memory& memory) {
  switch (instruction.op) {
    case Op::load:
    case Op::load_if:
    case Op::store:
    case Op::store_if:
    case Op::copy_async: return instruction.immediate;
    case Op::tile_multiply: return chunk_bytes;
    case Op::tensor_load:
    case Op::tensor_store:
      return memory.is_buffer() ? chunk_bytes : std::max(box_bytes, swizzled_rows * memory.swizzle);
    default: return size_of(memory.dtype);
  }
}

void check_swizzled_tile(const ir::Program& program, const ir::Access& access, const ir::Product& product) {
  const ir::Memory& memory = program.memories[access.memory];
  const std::int64_t offset = access.origin * size_of(memory.dtype);
  if (offset % memory.swizzle + access.bytes > memory.swizzle)
    throw_misaligned(program, access,
                     formatted("the tile's rows cross the end of a panel of {} bytes", memory.swizzle));
  if (const std::int64_t row = offset / memory.swizzle; product.unit.reads_shared && row % swizzled_rows != 0) {
    throw_misaligned(program, access,
                     formatted("the tile starts in row {}, but this unit needs a multiple of {}", row, swizzled_rows));
  }
}

}  // namespace

void check_alignment(const ir::Program& program, const ir::Access& access, std::uint64_t base) {
  const ir::Instruction& instruction = program.instructions[access.site.instruction];
  const ir::Memory& memory = program.memories[access.memory];
  const auto alignment = static_cast<std::uint64_t>(alignment_of(instruction, memory));
  const std::uint64_t address =
      base + static_cast<std::uint64_t>(access.origin) * static_cast<std::uint64_t>(size_of(memory.dtype));
  if (const std::uint64_t excess = address & (alignment - 1); excess != 0)
    throw_misaligned(program, access, formatted("its address is {} bytes past a multiple of {}", excess, alignment));
  if (instruction.op == Op::tile_multiply && memory.swizzle != 0 && access.index == access.origin)
    check_swizzled_tile(program, access, program.products[program.operands_of(instruction)[0]]);
}

}  // namespace giz::check
