#include "plugins/cpu/src/print/memory_products.hpp"

#include <utility>

namespace giz::cpu {

using ir::Id;
using ir::Op;

MemoryProducts::MemoryProducts(Subgroup& subgroup, const Architecture& architecture, MemoryAccess& memory)
    : subgroup_(subgroup),
      out_(subgroup.out),
      program_(subgroup.program),
      architecture_(architecture),
      memory_(memory) {
  std::vector<Id> loops;
  Id multiply = 0;  // The latest, unless a loop keeps its sums already.
  for (Id id = 0; id < program_.instructions.size(); ++id) {
    const Op op = program_.instructions[id].op;
    if (op == Op::multiply_in_memory) multiply = id;
    if (op == Op::loop_begin) loops.push_back(id);
    if (op != Op::loop_end) continue;
    if (multiply > loops.back() && keeps_sums(multiply, loops.back(), id))
      kept_[loops.back()] = kept_[id] = std::exchange(multiply, 0);
    loops.pop_back();
  }
}

bool MemoryProducts::keeps_sums(Id multiply, Id begin, Id end) const {
  const Id memory = subgroup_.operands_of(multiply)[1], index = subgroup_.operands_of(multiply)[2];
  if (index >= begin && program_.instructions[index].op != Op::constant) return false;
  for (Id id = begin; id < end; ++id) {
    const ir::OpInfo& info = ir::info_of(program_.instructions[id].op);
    const bool touches = info.operands.starts_with('M') && subgroup_.operands_of(id)[0] == memory;
    if (touches || info.op == Op::barrier || (info.op == Op::multiply_in_memory && id != multiply)) return false;
  }
  return true;
}

void MemoryProducts::begin_kernel() {
  if (architecture_.units == Units::amx && program_.uses(Op::multiply_in_memory))
    earlier_tiles_ = configure_tiles(out_);
}

void MemoryProducts::end_kernel() {
  if (earlier_tiles_) restore_tiles(out_, *earlier_tiles_);
}

void MemoryProducts::enter_loop(Id begin) {
  if (kept_.contains(begin)) hold(kept_.at(begin));
}

void MemoryProducts::leave_loop(Id end) {
  if (kept_.contains(end)) release();
}

const ir::Product& MemoryProducts::product_of(Id multiply) const {
  return program_.products[subgroup_.operands_of(multiply)[0]];
}

WordRows MemoryProducts::rows_of(Id memory, Id index, std::int64_t pitch) {
  return {memory_.first_address(memory, index), pitch * size_of(program_.memories[memory].dtype)};
}

WordRows MemoryProducts::sums_of(Id multiply) {
  const ir::Table<Id> operands = subgroup_.operands_of(multiply);
  return rows_of(operands[1], operands[2], program_.instructions[multiply].immediate);
}

void MemoryProducts::hold(Id multiply) {
  held_ = {multiply, SumRegisters::make(out_, architecture_, product_of(multiply)),
           subgroup_.make_cell({llvm_ir::constant({DType::boolean}, 0)}, false)};
}

void MemoryProducts::release() {
  const Held held = std::exchange(held_, std::nullopt).value();
  when(subgroup_.load(held.is_loaded)[0], [&] { held.registers->store(sums_of(held.multiply)); });
}

void MemoryProducts::multiply(Id id) {
  const bool is_kept = held_.has_value();
  if (!is_kept) hold(id);
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  const ir::Product& product = product_of(id);
  SumRegisters& registers = *held_.value().registers;
  const Cell& is_loaded = held_.value().is_loaded;
  const Value keeps = subgroup_.first_lane(operands[5]);
  when(out_.binary("xor", out_.binary("and", keeps, subgroup_.load(is_loaded)[0]), 1),
       [&] { when(keeps, [&] { registers.load(sums_of(id)); }, [&] { registers.clear(); }); });
  registers.multiply(rows_of(product.left.memory, operands[3], product.left.pitch),
                     rows_of(product.right.memory, operands[4], product.right.pitch));
  subgroup_.store(is_loaded, {llvm_ir::constant({DType::boolean}, 1)});
  if (!is_kept) release();
}

void MemoryProducts::when(const Value& condition, const Body& then, const Body& otherwise) {
  const auto arm = [](const Body& body) {
    return [&body] {
      if (body) body();
      return Parts();
    };
  };
  either(out_, condition, arm(then), arm(otherwise));
}

}  // namespace giz::cpu
