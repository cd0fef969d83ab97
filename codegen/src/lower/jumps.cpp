// break_loop, continue_loop and exit as plain branches. A jump clears a flag, and what it would skip stands under that.
#include <algorithm>
#include <map>

#include "codegen/src/ir/blocks.hpp"
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"

namespace giz::ir {
namespace {

/// The jumps by which a thread may leave some instructions.
struct Jumps {
  bool continues = false, breaks = false, exits = false;

  [[nodiscard]] static Jumps of(Op op) { return {op == Op::continue_loop, op == Op::break_loop, op == Op::exit}; }
  [[nodiscard]] bool any() const { return continues || breaks || exits; }
  /// Those that go on past the end of the block which holds them.
  [[nodiscard]] Jumps beyond(Op closer) const { return closes_loop(closer) ? Jumps{.exits = exits} : *this; }
  void add(const Jumps& more) { *this = {continues || more.continues, breaks || more.breaks, exits || more.exits}; }
};

/// For the inside of each block, by its opener.
std::map<const Instruction*, Jumps> jumps_in_blocks(const Program& program) {
  std::map<const Instruction*, Jumps> jumps;
  std::vector<const Instruction*> open = {nullptr};
  for (const Instruction& instruction : program.instructions) {
    Jumps here = Jumps::of(instruction.op);
    if (closes_block(instruction.op)) {
      here = jumps[open.back()].beyond(instruction.op);
      open.pop_back();
    }
    if (opens_block(instruction.op)) open.push_back(&instruction);
    jumps[open.back()].add(here);
  }
  return jumps;
}

class JumpsAsBranches {
 public:
  explicit JumpsAsBranches(const Module& module)
      : rewriter_(module), jumps_(jumps_in_blocks(rewriter_.source())), in_kernel_(new_flag()) {}

  [[nodiscard]] Module run() {
    return rewriter_.run([&](const Instruction& instruction) {
      Value result = replace(instruction);
      if (&instruction + 1 == rewriter_.source().instructions.end()) close_guards();
      return result;
    });
  }

 private:
  struct Block {
    Jumps jumps = {};
    /// The branches that were opened in it, which end where it does.
    int guards = 0;
  };
  struct Loop {
    /// With these, it has become a `while` that tests only its flags and its counter.
    std::optional<Variable> in_loop, in_pass;
  };

  Variable new_flag() { return rewriter_.builder().variable(rewriter_.builder().constant(DType::boolean, true)); }

  [[nodiscard]] Value copy(const Instruction& instruction) const {
    return rewriter_.emit(instruction.op, instruction.type, rewriter_.operands(), instruction.immediate);
  }

  Value replace(const Instruction& instruction) {
    const Op op = instruction.op;
    if (opens_block(op)) {
      blocks_.push_back({jumps_.at(&instruction)});
      return opens_loop(op) ? open_loop(instruction) : copy(instruction);
    }
    if (op == Op::if_else || closes_block(op)) close_guards();
    if (closes_block(op)) {
      const Jumps going_on = blocks_.back().jumps.beyond(op);
      rewriter_.emit(closes_loop(op) && loops_.back().in_loop ? Op::while_end : op, {});
      blocks_.pop_back();
      if (closes_loop(op)) loops_.pop_back();
      guard_after(instruction, going_on);
    } else if (const Jumps jump = Jumps::of(op); jump.any()) {
      (jump.exits ? in_kernel_ : jump.breaks ? *loops_.back().in_loop : *loops_.back().in_pass).set(false);
      guard_after(instruction, jump);
    } else if (op == Op::while_test && loops_.back().in_loop) {
      loops_.back().in_loop->set(rewriter_.value(0));
      open_guard(rewriter_.value(0));
    } else {
      return copy(instruction);
    }
    return {};
  }

  Value open_loop(const Instruction& opener) {
    const Jumps jumps = blocks_.back().jumps;
    const bool counts = opener.op == Op::loop_begin;
    Loop& loop = loops_.emplace_back();
    Value result;
    if (jumps.breaks || jumps.exits || (jumps.continues && !counts)) {
      loop.in_loop.emplace(new_flag());
      const Variable counter = counts ? rewriter_.builder().variable(rewriter_.value(0)) : Variable();
      rewriter_.emit(Op::while_begin, {});
      Value goes_on = took_none({.breaks = true, .exits = jumps.exits});
      if (counts) {
        result = counter.get();
        goes_on = goes_on & (result < rewriter_.value(1));
      }
      rewriter_.emit(Op::while_test, {}, {Rewriter::id_of(goes_on)});
      if (counts) counter.set(result + rewriter_.value(2));
    } else {
      result = copy(opener);
    }
    if (jumps.continues) loop.in_pass.emplace(new_flag());
    return result;
  }

  [[nodiscard]] Value took_none(const Jumps& jumps) const {
    std::vector<Value> flags;
    if (jumps.exits) flags.push_back(in_kernel_.get());
    if (jumps.breaks) flags.push_back(loops_.back().in_loop->get());
    if (jumps.continues) flags.push_back(loops_.back().in_pass->get());
    for (; flags.size() > 1; flags.pop_back()) flags.front() = flags.front() & flags.back();
    return flags.front();
  }

  void guard_after(const Instruction& instruction, const Jumps& jumps) {
    const Instruction* const next = &instruction + 1;
    const bool is_last =
        next == rewriter_.source().instructions.end() || next->op == Op::if_else || closes_block(next->op);
    if (jumps.any() && !is_last) open_guard(took_none(jumps));
  }

  void open_guard(const Value& condition) {
    rewriter_.emit(Op::if_begin, {}, {Rewriter::id_of(condition)});
    ++blocks_.back().guards;
  }

  void close_guards() {
    for (int& guards = blocks_.back().guards; guards > 0; --guards) rewriter_.emit(Op::if_end, {});
  }

  Rewriter rewriter_;
  const std::map<const Instruction*, Jumps> jumps_;
  const Variable in_kernel_;
  /// The first is the kernel itself.
  std::vector<Block> blocks_ = {Block{}};
  std::vector<Loop> loops_;
};

}  // namespace

Module lower_jumps(Module module, const TargetInfo& target) {
  // A loop that counts in pairs of words steps at its end, which a jump would pass by.
  const auto is_missing = [&](const Instruction& instruction) {
    return Jumps::of(instruction.op).any() && !(target.ops.has(instruction.op) && target.dtypes.has(DType::i64));
  };
  if (std::ranges::none_of(module.instructions, is_missing)) return module;
  return JumpsAsBranches(module).run();
}

}  // namespace giz::ir
