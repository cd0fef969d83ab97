#include "plugins/webgpu/src/wgsl/storage.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;

constexpr std::int64_t padding_bytes = 16;

bool is_transfer(Op op) { return op == Op::load || op == Op::load_if || op == Op::store || op == Op::store_if; }

}  // namespace

std::string Array::element_type() const {
  if (is_atomic) return formatted("atomic<{}>", name_of(word));
  if (width == 1) return std::string(name_of(word));
  // A store to one component of a vector may write the others too, and so race with their threads.
  if (narrowest_store < width) return formatted("array<{}, {}>", name_of(word), width);
  return formatted("vec{}<{}>", width, name_of(word));
}

std::int64_t Array::padded(std::int64_t index) const {
  return row_words == 0 ? index : index + index / row_words * (padding_bytes / size_of(word));
}

std::string Array::padded(const std::string& index) const {
  if (row_words == 0) return index;
  return formatted("({0} + {0} / {1}u * {2}u)", index, row_words, padding_bytes / size_of(word));
}

Sharing no_sharing(const ir::Program& program) {
  Sharing sharing(program.buffer_count());
  std::iota(sharing.begin(), sharing.end(), 0);
  return sharing;
}

bool is_access(Op op) { return ir::info_of(op).operands.starts_with('M'); }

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
  // A unit reads no array of arrays.
  for (const ir::Id row : tiles())
    if (Array& array = arrays_[row]; array.narrowest_store < array.width || array.word == DType::f16) array.width = 1;
}

std::set<ir::Id> Storage::tiles() const {
  std::set<ir::Id> rows;
  for (const ir::Product& product : program_.products) rows.insert({product.left.memory, product.right.memory});
  return rows;
}

std::int64_t Storage::pad_tiles(std::int64_t spare_bytes) {
  std::int64_t taken = 0;
  for (const ir::Id row : tiles()) {
    const ir::Memory& memory = program_.memories[row];
    if (memory.swizzle == 0) continue;
    const std::int64_t bytes = memory.count * size_of(memory.dtype) / memory.swizzle * padding_bytes;
    if (taken + bytes > spare_bytes) continue;
    taken += bytes;
    arrays_[row].row_words = static_cast<int>(memory.swizzle / size_of(memory.dtype));
  }
  return taken;
}

void Storage::note_accesses() {
  for (const ir::Instruction& instruction : program_.instructions) {
    if (!is_access(instruction.op)) continue;
    Array& array = arrays_[owners_[program_.operands_of(instruction)[0]]];
    array.is_atomic |= !is_transfer(instruction.op);
    array.width = array.is_atomic ? 1 : std::max(array.width, words_at_once(program_, instruction));
    if (instruction.op == Op::store || instruction.op == Op::store_if)
      array.narrowest_store = std::min(array.narrowest_store, words_at_once(program_, instruction));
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
                       array.is_written ? "read_write" : "read", array.name, array.element_type());
    } else {
      append_formatted(text, "var<workgroup> {}: array<{}, {}>;\n", array.name, array.element_type(),
                       std::max<std::int64_t>(ceil_div(array.padded(memory.count), array.width), 1));
    }
  }
  return text;
}

}  // namespace giz::webgpu::wgsl
