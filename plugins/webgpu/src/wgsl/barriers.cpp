#include "plugins/webgpu/src/wgsl/barriers.hpp"

#include <algorithm>

#include "codegen/src/ir/blocks.hpp"

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;

/// The instructions that may run between two others.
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

/// Null unless the instruction reaches a buffer that the kernel writes.
const Array* written_buffer_of(const ir::Program& program, const Storage& storage, ir::Id id) {
  const ir::Instruction& instruction = program.instructions[id];
  if (!is_access(instruction.op)) return nullptr;
  const ir::Id memory = program.operands_of(instruction)[0];
  const Array& array = storage.array_of(memory);
  return program.memories[memory].is_buffer() && array.is_written ? &array : nullptr;
}

/// For each written buffer, what may run between two of its accesses.
std::map<const Array*, Stretch> uses_of(const ir::Program& program, const Storage& storage) {
  const std::vector<Stretch> stretches = stretches_of(program);
  std::map<const Array*, Stretch> uses;
  for (ir::Id id = 0; id < program.instructions.size(); ++id)
    if (const Array* array = written_buffer_of(program, storage, id))
      uses.try_emplace(array, stretches[id]).first->second.last = stretches[id].last;
  return uses;
}

}  // namespace

std::map<ir::Id, BufferBarrier> buffer_barriers(const ir::Program& program, const Storage& storage) {
  const std::map<const Array*, Stretch> uses = uses_of(program, storage);
  std::map<ir::Id, BufferBarrier> barriers;
  std::optional<ir::Id> last_access;
  std::vector<std::optional<ir::Id>> last_barriers(1);  // Of each open block.
  std::vector<ir::Id> loops;
  for (ir::Id id = 0; id < program.instructions.size(); ++id) {
    const Op op = program.instructions[id].op;
    if (written_buffer_of(program, storage, id) != nullptr) last_access = id;
    if (ir::opens_loop(op)) loops.push_back(id);
    if (ir::closes_loop(op)) loops.pop_back();
    if (ir::closes_block(op) || op == Op::if_else) last_barriers.pop_back();
    if (ir::opens_block(op) || op == Op::if_else) last_barriers.emplace_back();
    if (op != Op::barrier) continue;

    const bool is_seen_to = last_barriers.back() > last_access;
    last_barriers.back() = id;
    const auto surrounds = [&](const auto& use) { return use.second.first < id && id < use.second.last; };
    if (is_seen_to || std::ranges::none_of(uses, surrounds)) continue;
    const bool comes_first = !last_access && loops.size() == 1 && program.instructions[loops[0]].op == Op::loop_begin;
    barriers[id] = {comes_first ? std::optional(loops[0]) : std::nullopt};
  }
  return barriers;
}

}  // namespace giz::webgpu::wgsl
