#include "codegen/src/build/short_circuit.hpp"

#include <algorithm>
#include <span>

#include "codegen/src/lower/rewriter.hpp"

namespace giz::detail {
namespace {

using ir::Op;

/// They concern only the thread itself.
constexpr ir::OpSet own_effects =
    ir::OpSet{}.with({Op::require, Op::print, Op::break_loop, Op::continue_loop, Op::exit});

bool needs_guard(const ir::Instruction& instruction) {
  return ir::info_of(instruction.op).operands.starts_with('M') || own_effects.has(instruction.op);
}

bool involves_other_threads(const ir::Instruction& instruction) {
  const Op op = instruction.op;
  return ir::info_of(op).effect == ir::Effect::writes && op != Op::set && op != Op::prefetch && !own_effects.has(op);
}

}  // namespace

void guard_right_side(const Site& site, const ShortCircuit& circuit) {
  const auto right = std::span(site.module().instructions).subspan(circuit.first, circuit.result - circuit.first);
  if (std::ranges::none_of(right, needs_guard)) return;
  if (const auto found = std::ranges::find_if(right, involves_other_threads); found != right.end()) {
    site.fail(
        "its right side has `{}`, which cannot be skipped. Put that in Builder::when, or before this expression "
        "if every thread is to do it",
        ir::info_of(found->op).name);
  }
  site.writer().short_circuits.push_back(circuit);
}

ir::Module with_short_circuits(const Writer& writer) {
  if (writer.short_circuits.empty()) return writer.module;
  // The next to open comes last. Of those that start together, that is the outer one.
  std::vector<ShortCircuit> waiting = writer.short_circuits;
  std::ranges::sort(waiting, [](const ShortCircuit& a, const ShortCircuit& b) {
    return a.first != b.first ? a.first > b.first : a.result < b.result;
  });

  struct Branch {
    ir::Id result;
    Variable outcome;
  };
  std::vector<Branch> branches;
  std::vector<Value> copies;
  ir::Rewriter rewriter(writer.module);
  return rewriter.run([&](const ir::Instruction& instruction) {
    const auto here = static_cast<ir::Id>(copies.size());
    for (; !waiting.empty() && waiting.back().first == here; waiting.pop_back()) {
      const ir::Instruction& result = writer.module.instructions[waiting.back().result];
      const Value& left = copies[waiting.back().left];
      branches.push_back({waiting.back().result, rewriter.builder().variable(splat(left, result.type.elements))});
      rewriter.emit(Op::if_begin, {}, {ir::Rewriter::id_of(result.op == Op::bit_and ? left : !left)});
    }
    copies.push_back(rewriter.emit(instruction.op, instruction.type, rewriter.operands(), instruction.immediate));
    if (!branches.empty() && branches.back().result == here) {
      branches.back().outcome.set(copies.back());
      rewriter.emit(Op::if_end, {});
      copies.back() = branches.back().outcome.get();
      branches.pop_back();
    }
    return copies.back();
  });
}

}  // namespace giz::detail
