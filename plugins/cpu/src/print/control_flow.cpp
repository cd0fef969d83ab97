// Printing branches, loops and variables.
#include "plugins/cpu/src/print/control_flow.hpp"

#include <utility>

#include "codegen/src/llvm/elementwise.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {

using ir::Id;
using llvm_ir::Label;

Cell ControlFlow::make_cell(const Block& block, const Parts& initial) {
  return subgroup_.make_cell(initial, subgroup_.barriers.has_barrier(block.opening));
}

void ControlFlow::begin_if(Id id) {
  const Id condition = subgroup_.operands_of(id)[0];
  Block block = {.opening = id, .exit = out_.label("skip")};
  Value enters;
  if (subgroup_.facts.diverges(id)) {
    const Mask outer = subgroup_.running();
    const Value holds = subgroup_.lanes(condition), inside = subgroup_.both(outer, holds);
    block.mask = make_cell(block, {inside});
    block.else_mask = make_cell(block, {subgroup_.both(outer, out_.binary("xor", holds, 1))});
    subgroup_.enter_mask(*block.mask);
    enters = subgroup_.any(inside);
  } else {
    enters = subgroup_.first_lane(condition);
  }
  const Label then = out_.label("then");
  out_.branch(enters, then, block.exit);
  out_.begin(then);
  blocks_.push_back(std::move(block));
}

void ControlFlow::begin_else() {
  Block& block = blocks_.back();
  const Label skipped = std::exchange(block.exit, out_.label("endif"));
  if (!block.mask) {
    out_.jump(block.exit);
    out_.begin(skipped);
    return;
  }
  out_.continue_at(skipped);
  const Value inside = subgroup_.load(*block.else_mask)[0];
  subgroup_.store(*block.mask, {inside});
  const Label otherwise = out_.label("else");
  out_.branch(subgroup_.any(inside), otherwise, block.exit);
  out_.begin(otherwise);
}

void ControlFlow::end_if() { close(blocks_.back().exit); }

void ControlFlow::begin_loop(Id id) {
  const ir::Table<Id> bounds = subgroup_.operands_of(id);
  Block block = {.opening = id};
  block.counter = make_cell(block, subgroup_.shaped_for(id, bounds[0]));
  open_loop(std::move(block));

  subgroup_.define(id, subgroup_.load(blocks_.back().counter));
  const bool diverges = subgroup_.facts.diverges(id);
  const Value counter = diverges ? subgroup_.lanes(id) : subgroup_.first_lane(id);
  const Value end = diverges ? subgroup_.lanes(bounds[1]) : subgroup_.first_lane(bounds[1]);
  stay_if(llvm_ir::elementwise(out_, ir::Op::less, DType::boolean, {counter, end}));
}

void ControlFlow::end_loop() {
  const Block& block = blocks_.back();
  const Value step = subgroup_.shaped_for(block.opening, subgroup_.operands_of(block.opening)[2])[0];
  subgroup_.store(block.counter, {out_.binary("add", subgroup_.load(block.counter)[0], step)});
  close(block.head);
}

void ControlFlow::begin_while(Id id) { open_loop({.opening = id}); }

void ControlFlow::test_while(Id id) {
  const Id condition = subgroup_.operands_of(id)[0];
  stay_if(blocks_.back().mask ? subgroup_.lanes(condition) : subgroup_.first_lane(condition));
}

void ControlFlow::end_while() { close(blocks_.back().head); }

void ControlFlow::open_loop(Block block) {
  if (subgroup_.facts.diverges(block.opening)) {
    const Value every_lane = llvm_ir::constant({DType::boolean, subgroup_size}, 1);
    block.mask = make_cell(block, {subgroup_.running().value_or(every_lane)});
    subgroup_.enter_mask(*block.mask);
  }
  block.head = out_.label("loop");
  block.exit = out_.label("done");
  out_.continue_at(block.head);
  blocks_.push_back(std::move(block));
}

void ControlFlow::stay_if(const Value& condition) {
  const Block& block = blocks_.back();
  Value staying = condition;
  if (block.mask) {
    staying = subgroup_.both(subgroup_.running(), condition);
    subgroup_.store(*block.mask, {staying});
  }
  const Label body = out_.label("body");
  out_.branch(subgroup_.any(staying), body, block.exit);
  out_.begin(body);
}

void ControlFlow::close(const Label& next) {
  out_.jump(next);
  out_.begin(blocks_.back().exit);
  if (blocks_.back().mask) subgroup_.leave_mask();
  blocks_.pop_back();
}

void ControlFlow::declare_variable(Id id) {
  const Parts initial = subgroup_.shaped_for(id, subgroup_.operands_of(id)[0]);
  variables_.emplace(id, subgroup_.make_cell(initial, subgroup_.barriers.outlives_barrier(id)));
}

Parts ControlFlow::get(Id id) { return subgroup_.load(variables_.at(subgroup_.operands_of(id)[0])); }

void ControlFlow::set(Id id) {
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  const Cell& cell = variables_.at(operands[0]);
  Parts parts = subgroup_.shaped_for(operands[0], operands[1]);
  if (const Mask setting = subgroup_.facts.diverges(id) ? subgroup_.running() : Mask()) {
    const Parts old = subgroup_.load(cell);
    for (std::size_t at = 0; at < parts.size(); ++at) parts[at] = out_.select(*setting, parts[at], old[at]);
  }
  subgroup_.store(cell, parts);
}

}  // namespace giz::cpu
