#include "plugins/webgpu/src/wgsl/uniformity.hpp"

#include <algorithm>

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;

/// What may differ between threads. Each instruction is a node, and stands for its value or for its
/// condition; the one that closes a block stands for whether a thread is inside.
class Divergence {
 public:
  /// In truth, where threads that load from one place get one value, since a kernel has no races. Given that, as WGSL
  /// sees it.
  Divergence(const ir::Program& program, const Storage& storage, const Divergence* in_truth = nullptr)
      : program_(program), dependents_(program.instructions.size()), differs_(program.instructions.size()) {
    find_blocks(in_truth);
    for (ir::Id id = 0; id < program.instructions.size(); ++id) link(id, storage, in_truth == nullptr);
    while (!pending_.empty()) {
      const ir::Id node = pending_.back();
      pending_.pop_back();
      if (differs_[node]) continue;
      differs_[node] = true;
      pending_.insert(pending_.end(), dependents_[node].begin(), dependents_[node].end());
    }
  }

  [[nodiscard]] std::set<ir::Id> unproven_conditions() const {
    std::set<ir::Id> conditions;
    for (const Block& block : blocks_)
      if (block.has_barrier && differs_[block.test] && !differs_[block.end]) conditions.insert(block.test);
    return conditions;
  }

 private:
  struct Block {
    ir::Id test = ir::no_id, end = ir::no_id;
    /// One in a further block may never be reached, so it counts only if all threads are known to agree here.
    bool has_barrier = false;
  };

  void find_blocks(const Divergence* in_truth) {
    std::vector<std::size_t> open = {0};
    for (ir::Id id = 0; const ir::Instruction& instruction : program_.instructions) {
      if (ir::closes_block(instruction.op)) {
        blocks_[open.back()].end = id;
        open.pop_back();
      }
      block_of_.push_back(open.back());
      if (instruction.op == Op::while_test) blocks_[open.back()].test = id;
      for (std::size_t depth = 1; instruction.op == Op::barrier && depth < open.size(); ++depth) {
        const std::size_t around = open[depth];
        if (around == open.back() || (in_truth != nullptr && !in_truth->differs_[in_truth->blocks_[around].end]))
          blocks_[around].has_barrier = true;
      }
      if (ir::opens_block(instruction.op)) {
        open.push_back(blocks_.size());
        blocks_.push_back({.test = id});
      }
      ++id;
    }
    for (const Block& block : blocks_)
      if (block.end != ir::no_id && !block.has_barrier) dependents_[block.test].push_back(block.end);
  }

  void link(ir::Id id, const Storage& storage, bool trusts_loads) {
    const ir::Instruction& instruction = program_.instructions[id];
    const ir::Table<ir::Id> in = program_.operands_of(instruction);
    const ir::Id node = instruction.op == Op::set ? in[0] : id;
    for (std::size_t position = 0; position < in.size(); ++position)
      if (ir::info_of(instruction.op).names_instruction(position)) dependents_[in[position]].push_back(node);
    if (const ir::Id around = blocks_[block_of_[id]].end; around != ir::no_id) dependents_[around].push_back(node);

    const bool is_own =
        instruction.op == Op::thread || instruction.op == Op::shuffle || instruction.op == Op::shuffle_xor;
    if (instruction.op == Op::tile_multiply) pending_.push_back(in[1]);
    if (trusts_loads && (instruction.op == Op::load || instruction.op == Op::load_if)) return;
    if (is_own || (is_access(instruction.op) && storage.array_of(in[0]).is_written)) pending_.push_back(id);
  }

  const ir::Program& program_;
  /// The first is the kernel itself.
  std::vector<Block> blocks_ = {Block{}};
  std::vector<std::size_t> block_of_;
  std::vector<std::vector<ir::Id>> dependents_;
  std::vector<bool> differs_;
  std::vector<ir::Id> pending_;
};

}  // namespace

std::string agreement(const ir::Program& program, const Storage& storage, bool has_room) {
  constexpr std::string_view heading = "fn agreed(condition: bool, thread: u32) -> bool";
  if (has_room) {
    return formatted(R"(var<workgroup> agreement: u32;
{} {{
  if (thread == 0u) {{ agreement = u32(condition); }}
  return workgroupUniformLoad(&agreement) != 0u;
}}

)",
                     heading);
  }
  const auto* const lender = std::ranges::find(program.memories, ir::Space::shared, &ir::Memory::space);
  const Array& array = storage.array_of(static_cast<ir::Id>(lender - program.memories.begin()));
  const std::string_view first = array.width > 1 ? "[0]" : "";
  const auto store = [&](const std::string& word) {
    return array.is_atomic ? formatted("atomicStore(&{}[0], {});", array.name, word)
                           : formatted("{}[0]{} = {};", array.name, first, word);
  };
  return formatted(R"({0} {{
  let lent = workgroupUniformLoad(&{1}[0]){2};
  if (thread == 0u) {{ {3} }}
  let said = workgroupUniformLoad(&{1}[0]){2};
  if (thread == 0u) {{ {4} }}
  workgroupBarrier();
  return said != 0;
}}

)",
                   heading, array.name, first, store(formatted("{}(condition)", name_of(array.word))), store("lent"));
}

std::set<ir::Id> unproven_conditions(const ir::Program& program, const Storage& storage) {
  if (!program.uses(Op::barrier)) return {};
  const Divergence in_truth(program, storage);
  return Divergence(program, storage, &in_truth).unproven_conditions();
}

}  // namespace giz::webgpu::wgsl
