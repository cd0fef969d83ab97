// Removing repeated and unused values. Compilers do this too; it is here for the interpreter and for short sources.
#include <algorithm>
#include <span>
#include <unordered_set>

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/lower/passes.hpp"

namespace giz::ir {
namespace {

Module without_instructions(const Module& source) {
  Module empty = source;
  empty.instructions.clear();
  empty.operands.clear();
  return empty;
}

/// Appends a copy of a source instruction, with the operands that `renamed` gives.
Id append(Module& out, const Program& source, Instruction instruction, const std::vector<Id>& renamed) {
  const Table<Id> operands = source.operands_of(instruction);
  instruction.first_operand = static_cast<Id>(out.operands.size());
  for (Id position = 0; position < operands.size(); ++position) {
    const Id id = operands[position];
    out.operands.push_back(info_of(instruction.op).names_instruction(position) ? renamed[id] : id);
  }
  out.instructions.push_back(instruction);
  return static_cast<Id>(out.instructions.size() - 1);
}

class Merger {
 public:
  explicit Merger(const Module& source) : source_(source.view()), out_(without_instructions(source)) {}

  [[nodiscard]] Module run() {
    std::vector<Id> renamed;
    for (const Instruction& instruction : source_.instructions) {
      const Id id = append(out_, source_, instruction, renamed);
      follow_blocks(instruction.op);
      renamed.push_back(info_of(instruction.op).effect == Effect::none ? earliest_equal(id) : id);
    }
    return std::move(out_);
  }

 private:
  /// Hashes and compares instructions by what they compute.
  struct ByMeaning {
    const Merger* merger;

    std::size_t operator()(Id id) const {
      const Instruction& instruction = merger->at(id);
      auto hash = static_cast<std::size_t>(instruction.immediate) * 131 + static_cast<std::size_t>(instruction.op);
      for (const Id operand : merger->operands(id)) hash = hash * 1000003 + operand;
      return hash;
    }
    bool operator()(Id first, Id second) const {
      const Instruction &a = merger->at(first), &b = merger->at(second);
      return a.op == b.op && a.type == b.type && a.immediate == b.immediate &&
             std::ranges::equal(merger->operands(first), merger->operands(second));
    }
  };

  [[nodiscard]] const Instruction& at(Id id) const { return out_.instructions[id]; }
  [[nodiscard]] std::span<const Id> operands(Id id) const {
    return {out_.operands.data() + at(id).first_operand, at(id).operand_count};
  }
  [[nodiscard]] bool is_integer_constant(Id id, std::int64_t bits) const {
    return at(id).op == Op::constant && !is_float(at(id).type.dtype) && at(id).immediate == bits;
  }

  /// Works out index arithmetic on two constants, in place.
  void fold_constants(Id id) {
    Instruction& instruction = out_.instructions[id];
    const std::span<const Id> from = operands(id);
    if (instruction.type != Type{DType::i32, 1} || from.size() != 2) return;
    if (at(from[0]).op != Op::constant || at(from[1]).op != Op::constant) return;
    const auto a = static_cast<std::uint32_t>(at(from[0]).immediate);
    const auto b = static_cast<std::uint32_t>(at(from[1]).immediate);
    switch (instruction.op) {
      case Op::add: instruction.immediate = a + b; break;
      case Op::sub: instruction.immediate = a - b; break;
      case Op::mul: instruction.immediate = static_cast<std::uint32_t>(a * b); break;
      case Op::bit_and: instruction.immediate = a & b; break;
      case Op::shift_right:
        instruction.immediate = static_cast<std::uint32_t>(static_cast<std::int32_t>(a) >> b % 32);
        break;
      default: return;
    }
    instruction.op = Op::constant;
    instruction.operand_count = 0;
  }

  /// The operand that an instruction merely passes on, or else the instruction.
  [[nodiscard]] Id passed_on(Id id) const {
    const std::span<const Id> from = operands(id);
    switch (at(id).op) {
      case Op::add: return is_integer_constant(from[1], 0) ? from[0] : is_integer_constant(from[0], 0) ? from[1] : id;
      case Op::mul: return is_integer_constant(from[1], 1) ? from[0] : id;
      case Op::shift_left:
      case Op::shift_right: return is_integer_constant(from[1], 0) ? from[0] : id;
      case Op::select:
        return is_integer_constant(from[0], 1) ? from[1] : is_integer_constant(from[0], 0) ? from[2] : id;
      case Op::extract:
        if (at(from[0]).op == Op::pack) return operands(from[0])[static_cast<std::size_t>(at(id).immediate)];
        return at(from[0]).op == Op::splat ? operands(from[0])[0] : id;
      default: return id;
    }
  }

  Id earliest_equal(Id id) {
    fold_constants(id);
    if (const Id same = passed_on(id); same != id) return same;
    const auto [found, is_new] = visible_.insert(id);
    if (is_new) made_.push_back(id);
    return *found;
  }

  void follow_blocks(Op op) {
    if (op == Op::if_else || closes_block(op)) {
      for (; made_.size() > block_starts_.back(); made_.pop_back()) visible_.erase(made_.back());
      block_starts_.pop_back();
    }
    if (op == Op::if_else || opens_block(op)) block_starts_.push_back(made_.size());
  }

  Program source_;
  Module out_;
  std::unordered_set<Id, ByMeaning, ByMeaning> visible_{0, ByMeaning{this}, ByMeaning{this}};
  std::vector<Id> made_;  // The members of visible_, oldest first.
  std::vector<std::size_t> block_starts_;
};

Module without_unused(const Module& module) {
  const Program source = module.view();
  std::vector<bool> needed(source.instructions.size());
  for (Id id = source.instructions.size(); id-- > 0;) {
    const Instruction& instruction = source.instructions[id];
    const OpInfo& info = info_of(instruction.op);
    if (info.effect != Effect::none && instruction.op != Op::get) needed[id] = true;
    for (Id position = 0; needed[id] && position < instruction.operand_count; ++position)
      if (info.names_instruction(position)) needed[source.operands_of(instruction)[position]] = true;
  }
  Module out = without_instructions(module);
  std::vector<Id> renamed(source.instructions.size(), no_id);
  for (Id id = 0; id < source.instructions.size(); ++id)
    if (needed[id]) renamed[id] = append(out, source, source.instructions[id], renamed);
  return out;
}

}  // namespace

Module simplify(const Module& module) { return without_unused(Merger(module).run()); }

}  // namespace giz::ir
