#include "plugins/webgpu/src/wgsl/storage.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;

bool is_transfer(Op op) { return op == Op::load || op == Op::load_if || op == Op::store || op == Op::store_if; }

std::string element_type(const Array& array) {
  if (array.is_atomic) return formatted("atomic<{}>", name_of(array.word));
  if (array.width > 1) return formatted("vec{}<{}>", array.width, name_of(array.word));
  return std::string(name_of(array.word));
}

struct Stretch {
  ir::Id first, last;
};

/// For each instruction: its outermost loop, or else itself.
std::vector<Stretch> stretches_of(const ir::Program& program) {
  std::vector<Stretch> stretches;
  int depth = 0;
  for (ir::Id id = 0; id < program.instructions.size(); ++id) {
    const Op op = program.instructions[id].op;
    if (ir::opens_loop(op)) ++depth;
    if (ir::closes_loop(op)) --depth;
    if (depth == 0) stretches.resize(id + 1, {static_cast<ir::Id>(stretches.size()), id});
  }
  return stretches;
}

}  // namespace

Sharing no_sharing(const ir::Program& program) {
  Sharing sharing(program.buffer_count());
  std::iota(sharing.begin(), sharing.end(), 0);
  return sharing;
}

int words_at_once(const ir::Program& program, const ir::Instruction& access) {
  const ir::Table<ir::Id> operands = program.operands_of(access);
  if (operands.size() == 4 && program.type_of(operands[3]).elements > 1 &&
      program.instructions[operands[3]].op != Op::splat)
    return 1;
  return static_cast<int>(access.immediate / 4);
}

Storage::Storage(const ir::Program& program, const Sharing& sharing)
    : program_(program), arrays_(program.memories.size()) {
  for (ir::Id row = 0; row < program.memories.size(); ++row) {
    const ir::Memory& memory = program.memories[row];
    const ir::Memory* owner = &memory;
    if (memory.is_buffer())
      owner = std::ranges::find(program.memories, sharing[memory.parameter], &ir::Memory::parameter);
    owners_.push_back(static_cast<ir::Id>(owner - program.memories.begin()));
    Array& array = arrays_[owners_.back()];
    if (owner == &memory) {
      array.name = memory.is_buffer() ? formatted("buffer{}", memory.parameter) : formatted("shared{}", row);
      array.word = memory.dtype;
    }
    if (array.word != memory.dtype) array.word = DType::u32;
    array.is_written |= memory.space != ir::Space::input;
  }
  note_accesses();
}

void Storage::note_accesses() {
  const std::vector<Stretch> stretches = stretches_of(program_);
  for (ir::Id id = 0; id < program_.instructions.size(); ++id) {
    const ir::Instruction& instruction = program_.instructions[id];
    if (!ir::info_of(instruction.op).operands.starts_with('M')) continue;
    Array& array = arrays_[owners_[program_.operands_of(instruction)[0]]];
    array.first_use = std::min(array.first_use, stretches[id].first);
    array.last_use = stretches[id].last;
    array.is_atomic |= !is_transfer(instruction.op);
    array.width = array.is_atomic ? 1 : std::max(array.width, words_at_once(program_, instruction));
    if (array.is_atomic && array.word == DType::f32) array.word = DType::u32;
  }
}

std::string Storage::declarations() const {
  std::string text;
  for (ir::Id row = 0; row < program_.memories.size(); ++row) {
    if (owners_[row] != row) continue;
    const ir::Memory& memory = program_.memories[row];
    const Array& array = arrays_[row];
    if (memory.is_buffer()) {
      append_formatted(text, "@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n", binding_of(memory.parameter),
                       array.is_written ? "read_write" : "read", array.name, element_type(array));
    } else {
      append_formatted(text, "var<workgroup> {}: array<{}, {}>;\n", array.name, element_type(array),
                       std::max<std::int64_t>(ceil_div(memory.count, array.width), 1));
    }
  }
  return text;
}

bool Storage::orders_buffers(ir::Id barrier) const {
  for (ir::Id row = 0; row < program_.memories.size(); ++row) {
    const Array& array = array_of(row);
    if (program_.memories[row].is_buffer() && array.is_written && array.first_use < barrier && barrier < array.last_use)
      return true;
  }
  return false;
}

}  // namespace giz::webgpu::wgsl
