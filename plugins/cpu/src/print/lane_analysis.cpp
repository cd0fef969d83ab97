// Finding the values that are uniform or evenly spaced across a subgroup, and the blocks where its lanes part.
#include "plugins/cpu/src/print/lane_analysis.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "codegen/src/ir/constants.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/overflow.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {
namespace {

using ir::Id;
using ir::Op;
using Number = std::optional<std::int64_t>;

constexpr int lane_bits = std::countr_zero(unsigned{subgroup_size});
// Larger strides are of no use, and leaving them out keeps the arithmetic on strides from overflowing.
constexpr std::int64_t max_stride = std::int64_t{1} << 20;

Number sum(Number a, Number b) {
  std::int64_t result = 0;
  return a && b && !add_overflows(*a, *b, result) ? Number(result) : std::nullopt;
}

Number product(Number a, Number b) {
  std::int64_t result = 0;
  return a && b && !multiply_overflows(*a, *b, result) ? Number(result) : std::nullopt;
}

Number lesser(Number a, Number b) { return a && b ? std::min(a, b) : a ? a : b; }

int zero_bits_of(std::int64_t number) { return std::countr_zero(static_cast<std::uint64_t>(number)); }

LaneFacts of_number(std::int64_t number) {
  return {0, zero_bits_of(number), number >= 0 ? Number(number) : std::nullopt};
}

LaneFacts scaled(const LaneFacts& a, const LaneFacts& b, Number a_constant, Number b_constant) {
  return {a_constant ? product(a_constant, b.stride) : product(a.stride, b_constant), a.zero_bits + b.zero_bits,
          product(a.limit, b.limit)};
}

// Division rounds toward zero, so only a run that is not negative stays within one multiple of the divisor.
LaneFacts divided(Op op, const LaneFacts& a, bool is_signed, std::int64_t divisor) {
  const bool is_natural = a.limit || !is_signed;
  const bool shares_quotient = is_natural && a.is_aligned_run() && divisor % subgroup_size == 0;
  if (op == Op::div)
    return {shares_quotient ? Number(0) : std::nullopt, 0, a.limit ? Number(*a.limit / divisor) : std::nullopt};
  return {shares_quotient ? Number(1) : std::nullopt, std::min(a.zero_bits, zero_bits_of(divisor)),
          is_natural ? Number(divisor - 1) : std::nullopt};
}

LaneFacts masked(const LaneFacts& a, const LaneFacts& b, Number mask) {
  LaneFacts result = {std::nullopt, std::max(a.zero_bits, b.zero_bits), lesser(a.limit, b.limit)};
  if (!mask || !a.is_aligned_run()) return result;
  const std::int64_t lane_mask = *mask & (subgroup_size - 1);
  if (lane_mask == 0) result.stride = 0;
  if (lane_mask == subgroup_size - 1) result.stride = 1;
  return result;
}

// Drops what the dtype cannot hold, since the value would have wrapped.
LaneFacts fitted(LaneFacts facts, DType dtype) {
  const std::int64_t highest = dtype == DType::i64 ? INT64_MAX : INT32_MAX;
  if (facts.limit > highest) facts.limit.reset();
  if (facts.stride && (*facts.stride > max_stride || *facts.stride < -max_stride)) facts.stride.reset();
  facts.zero_bits = std::min(facts.zero_bits, 31);
  return facts;
}

bool is_single_integer(ir::Type type) { return type.elements == 1 && ir::dtypes::integers.has(type.dtype); }

}  // namespace

bool LaneFacts::is_aligned_run() const { return stride == 1 && zero_bits >= lane_bits; }

LaneAnalysis::LaneAnalysis(const ir::Program& program)
    : program_(program),
      facts_(program.instructions.size()),
      diverges_(program.instructions.size()),
      variable_varies_(program.instructions.size()) {
  while (revise()) {
  }
}

Number LaneAnalysis::constant(Id value) const {
  return is_integer(program_.type_of(value).dtype) ? ir::constant_of(program_, value) : std::nullopt;
}

// One pass, which hopes that variables keep the stride they start with and that while loops are uniform. It tells
// whether one of those hopes failed, which makes facts before that point wrong.
bool LaneAnalysis::revise() {
  bool failed = false;
  std::vector<Id> open_blocks;
  for (Id id = 0; id < program_.instructions.size(); ++id) {
    const ir::Instruction& instruction = program_.instructions[id];
    const ir::Table<Id> operands = program_.operands_of(instruction);
    if (instruction.type.elements != 0) facts_[id] = fitted(derive(id), instruction.type.dtype);
    const bool varies = std::ranges::any_of(operands, [&](Id operand) {
      return ir::info_of(instruction.op).effect == ir::Effect::control && !facts_[operand].is_uniform();
    });

    switch (instruction.op) {
      case Op::if_begin:
      case Op::loop_begin: diverges_[id] = varies; [[fallthrough]];
      case Op::while_begin: open_blocks.push_back(id); break;
      case Op::if_end:
      case Op::loop_end:
      case Op::while_end: open_blocks.pop_back(); break;
      case Op::while_test:
        if (varies && !diverges_[open_blocks.back()]) failed = diverges_[open_blocks.back()] = true;
        break;
      case Op::set: {
        const Id variable = operands[0];
        diverges_[id] =
            std::ranges::any_of(open_blocks, [&](Id block) { return block > variable && diverges_[block]; });
        const Number stride = facts_[variable].stride;
        if (stride && !variable_varies_[variable] && (diverges_[id] || stride != facts_[operands[1]].stride))
          failed = variable_varies_[variable] = true;
        break;
      }
      default: break;
    }
  }
  return failed;
}

LaneFacts LaneAnalysis::derive(Id id) const {
  const ir::Instruction& instruction = program_.instructions[id];
  const ir::Table<Id> operands = program_.operands_of(instruction);
  const std::int64_t threads = program_.threads, subgroups = ceil_div(program_.threads, subgroup_size);
  const std::int64_t most_blocks = std::clamp<std::int64_t>(program_.max_global_threads / threads, 1, INT32_MAX);
  switch (instruction.op) {
    case Op::constant: return constant(id) ? of_number(*constant(id)) : LaneFacts{0};
    case Op::thread: return threads == 1 ? of_number(0) : LaneFacts{1, lane_bits, subgroups * subgroup_size - 1};
    case Op::lane: return threads == 1 ? of_number(0) : LaneFacts{1, lane_bits, subgroup_size - 1};
    case Op::subgroup: return {0, 0, subgroups - 1};
    case Op::block: return {0, 0, most_blocks - 1};
    case Op::blocks: return {0, 0, most_blocks};
    case Op::variable: return {variable_varies_[id] ? std::nullopt : facts_[operands[0]].stride};
    case Op::get: return facts_[operands[0]];
    case Op::loop_begin: return of_counter(operands);
    case Op::subgroup_sum:
    case Op::subgroup_min:
    case Op::subgroup_max: return {0};
    case Op::shuffle:
      if (facts_[operands[1]].is_uniform()) return {0};
      [[fallthrough]];
    case Op::shuffle_xor: return facts_[operands[0]].is_uniform() ? LaneFacts{0} : LaneFacts{};
    case Op::less:
      if (const LaneFacts& bound = facts_[operands[1]];
          facts_[operands[0]].is_aligned_run() && bound.is_uniform() && bound.zero_bits >= lane_bits)
        return {0};
      break;
    default: break;
  }

  const ir::OpInfo& info = ir::info_of(instruction.op);
  if (info.effect == ir::Effect::writes) return threads == 1 ? LaneFacts{0} : LaneFacts{};  // Each lane's own atomic.
  const bool is_arithmetic = info.effect == ir::Effect::none && instruction.op != Op::scalar;
  LaneFacts facts = is_arithmetic && is_single_integer(instruction.type) ? of_integer(instruction) : LaneFacts{};
  bool is_uniform = true;
  for (std::size_t at = 0; at < operands.size(); ++at)
    is_uniform = is_uniform && (!info.names_instruction(at) || facts_[operands[at]].is_uniform());
  if (is_uniform) facts.stride = 0;
  return facts;
}

// Lanes that have left the loop go on counting, so they can pass the end by as much as their starts differ.
LaneFacts LaneAnalysis::of_counter(ir::Table<Id> bounds) const {
  const LaneFacts &begin = facts_[bounds[0]], &end = facts_[bounds[1]], &step = facts_[bounds[2]];
  if (!step.is_uniform()) return {};
  return {begin.stride, std::min(begin.zero_bits, step.zero_bits), sum(sum(begin.limit, end.limit), step.limit)};
}

LaneFacts LaneAnalysis::of_integer(const ir::Instruction& instruction) const {
  const ir::Table<Id> operands = program_.operands_of(instruction);
  const Id first = operands[0], second = operands[operands.size() > 1 ? 1 : 0];
  if (!is_single_integer(program_.type_of(first))) return {};
  const LaneFacts &a = facts_[first], &b = facts_[second];
  const Number number = constant(second);
  const DType dtype = instruction.type.dtype;
  const int shared_zeros = std::min(a.zero_bits, b.zero_bits);
  const bool is_small_shift = number >= 0 && number < 31;

  switch (instruction.op) {
    case Op::add: return {sum(a.stride, b.stride), shared_zeros, sum(a.limit, b.limit)};
    case Op::sub: return {sum(a.stride, product(b.stride, -1)), shared_zeros};
    case Op::mul: return scaled(a, b, constant(first), number);
    case Op::div:
    case Op::rem: return number > 0 ? divided(instruction.op, a, is_signed_integer(dtype), *number) : LaneFacts{};
    case Op::bit_and: return number ? masked(a, b, number) : masked(b, a, constant(first));
    case Op::shift_left:
      return is_small_shift ? scaled(a, of_number(1 << *number), std::nullopt, 1 << *number) : LaneFacts{};
    case Op::shift_right: return is_small_shift ? divided(Op::div, a, false, 1 << *number) : LaneFacts{};
    case Op::cast:
    case Op::bitcast: {
      const bool widens = size_of(dtype) > size_of(program_.type_of(first).dtype);
      return {!widens || a.never_wraps() ? a.stride : std::nullopt, a.zero_bits, a.limit};
    }
    default: return {};
  }
}

}  // namespace giz::cpu
