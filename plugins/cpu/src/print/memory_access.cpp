// Printing loads, stores and atomics. The lanes reach one place, one run of memory, or places of their own.
#include "plugins/cpu/src/print/memory_access.hpp"

#include <utility>

#include "codegen/src/llvm/atomics.hpp"
#include "codegen/src/llvm/elementwise.hpp"
#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"
#include "plugins/cpu/src/print/computation.hpp"

namespace giz::cpu {
namespace {

using ir::Id;
using ir::no_id;
using ir::Op;
using llvm_ir::constant;
using llvm_ir::constant_i32;
using llvm_ir::Writer;

// With more parts, sorting a run into them costs more than gathering them.
constexpr std::size_t max_parts_in_run = 8;

// The parts in memory's order: all of lane 0, then all of lane 1. Their number is a power of two.
Value interleave(Writer& out, const Parts& parts) {
  if (parts.size() == 1) return parts[0];
  Parts halves[2];
  for (std::size_t at = 0; at < parts.size(); ++at) halves[at % 2].push_back(parts[at]);
  const Value even = interleave(out, halves[0]), odd = interleave(out, halves[1]);
  std::vector<int> positions(2 * static_cast<std::size_t>(even.type.count));
  for (int at = 0; at < std::ssize(positions); ++at) positions[at] = at / 2 + at % 2 * even.type.count;
  return out.shuffle(even, odd, positions);
}

Parts deinterleave(Writer& out, const Value& run) {
  if (run.type.count == subgroup_size) return {run};
  const auto every_other = [&](int first) {
    std::vector<int> positions(run.type.count / 2);
    for (int at = 0; at < std::ssize(positions); ++at) positions[at] = first + 2 * at;
    return deinterleave(out, out.shuffle(run, positions));
  };
  const Parts even = every_other(0), odd = every_other(1);
  Parts parts;
  for (std::size_t at = 0; at < even.size(); ++at) parts.insert(parts.end(), {even[at], odd[at]});
  return parts;
}

// LLVM extends an index by its sign.
Value as_offset(Writer& out, const Value& index) {
  return index.type.dtype == DType::u32 ? out.resize(index, DType::i64) : index;
}

// What an atomic leaves in memory.
Value updated(Writer& out, Op op, const Value& old, const Parts& operands) {
  if (op == Op::atomic_exchange) return operands[0];
  if (op == Op::compare_exchange) {
    const Type bits = old.type.with(llvm_ir::unsigned_of_size(size_of(old.type.dtype)));
    const Value found = out.bitcast(old, bits);
    return out.select(out.compare("eq", found, out.bitcast(operands[0], bits)), operands[1], old);
  }
  const Op step = op == Op::atomic_add ? Op::add : op == Op::atomic_min ? Op::min : Op::max;
  return llvm_ir::elementwise(out, step, old.type.dtype, {old, operands[0]});
}

}  // namespace

MemoryAccess::MemoryAccess(Subgroup& subgroup, const Architecture& architecture, std::vector<Value> memories)
    : subgroup_(subgroup), out_(subgroup.out), moves_(subgroup, architecture), memories_(std::move(memories)) {}

MemoryAccess::Access MemoryAccess::decode(Id id) const {
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  const Id data = operands.size() > 2 ? operands[2] : no_id, when = operands.size() > 3 ? operands[3] : no_id;
  return {operands[0], operands[1], data, when, subgroup_.program.type_of(data == no_id ? id : data)};
}

bool MemoryAccess::is_uniform(Id operand) const { return operand == no_id || subgroup_.facts[operand].is_uniform(); }

bool MemoryAccess::is_one_place(const Access& access) const {
  return is_uniform(access.index) && (access.when == no_id || subgroup_.program.type_of(access.when).elements == 1);
}

Mask MemoryAccess::uniform_condition(const Access& access) {
  return access.when == no_id ? Mask() : subgroup_.first_lane(access.when);
}

MemoryAccess::Spread MemoryAccess::spread(const Access& access) {
  const Mask running = subgroup_.running();
  std::vector<Mask> masks;
  if (access.when == no_id) {
    masks.push_back(running);
  } else {
    for (const Value& condition : subgroup_.spread(access.when)) masks.emplace_back(subgroup_.both(running, condition));
  }

  // Processors shuffle and gather words far better than bytes.
  const bool as_words = size_of(access.type.dtype) < 4 && access.type.bytes() % 4 == 0 && masks.size() == 1;
  const Type type = {as_words ? DType::u32 : access.type.dtype, subgroup_size};
  Parts data(access.type.bytes() / size_of(type.dtype), constant(type, 0));
  if (access.data != no_id) data = bitcast_parts(out_, subgroup_.spread(access.data), type.dtype);
  masks.resize(data.size(), Mask(masks[0]));
  return {std::move(data), std::move(masks)};
}

// If adding a positive constant wraps an i32 index, the index is negative and is not used. So the constant can be added
// to the address instead, where it costs nothing. LLVM cancels the subtraction.
Value MemoryAccess::first_address(Id memory, Id index) {
  const DType dtype = subgroup_.program.memories[memory].dtype;
  const Value first = subgroup_.first_lane(index);
  const bool is_sum = first.type.dtype == DType::i32 && subgroup_.program.instructions[index].op == Op::add;
  const std::int64_t step = is_sum ? subgroup_.facts.constant(subgroup_.operands_of(index)[1]).value_or(0) : 0;
  if (step <= 0 || step > INT16_MAX) return out_.offset(memories_[memory], dtype, as_offset(out_, first));
  return out_.offset(out_.offset(memories_[memory], dtype, out_.binary("sub", first, step)), dtype, constant_i32(step));
}

Value MemoryAccess::lane_addresses(const Access& access, const Spread& lanes, std::size_t part) {
  const Value start =
      out_.offset(memories_[access.memory], lanes.data[0].type.dtype, constant_i32(static_cast<std::int64_t>(part)));
  return out_.offset(start, access.type.dtype, as_offset(out_, subgroup_.lanes(access.index)));
}

// Prints `as_run(address)` for lanes whose elements follow each other, and `as_scattered()` for others. Where the
// analysis cannot tell, as with sizes and strides that are parameters, the kernel looks at the indices.
Parts MemoryAccess::by_layout(const Access& access, const Spread& lanes,
                              const std::function<Parts(const Value&)>& as_run, const Arm& as_scattered) {
  const LaneFacts& facts = subgroup_.facts[access.index];
  const bool may_be_run = facts.stride.value_or(access.type.elements) == access.type.elements;
  if (!may_be_run || !is_power_of_two(lanes.data.size()) || lanes.data.size() > max_parts_in_run) return as_scattered();
  // A signed index that wraps is negative, and so unused. An unsigned one may wrap from an unused lane to a used one.
  if (facts.stride && (facts.never_wraps() || subgroup_.program.type_of(access.index).dtype != DType::u32))
    return as_run(first_address(access.memory, access.index));

  const Value indices = as_offset(out_, subgroup_.lanes(access.index));
  const Value first = out_.extract(indices, constant_i32(0));
  Value strays = out_.compare("ne", indices, subgroup_.spread(first, access.type.elements)[0]);
  strays = subgroup_.both(subgroup_.running(), strays);
  const Arm from_first = [&] { return as_run(out_.offset(memories_[access.memory], access.type.dtype, first)); };
  return either(out_, subgroup_.any(strays), as_scattered, from_first);
}

Mask MemoryAccess::run_mask(const Spread& lanes) {
  if (!lanes.masks[0]) return std::nullopt;
  // Shuffling booleans is slow, so they are shuffled at the width of the data.
  const Type wide = lanes.data[0].type.with(llvm_ir::unsigned_of_size(size_of(lanes.data[0].type.dtype)));
  if (lanes.masks.size() == 1) return lanes.masks[0];
  Parts masks;
  for (const Mask& mask : lanes.masks) masks.push_back(out_.convert("sext", *mask, wide));
  const Value run = interleave(out_, masks);
  return out_.compare("slt", run, constant(run.type, 0));
}

Parts MemoryAccess::load(Id id) {
  const Access access = decode(id);
  const Value zeros = constant(llvm_ir::type_of(access.type), 0);
  if (subgroup_.facts[id].is_uniform()) {
    const Value address = first_address(access.memory, access.index);
    const Mask condition = uniform_condition(access);
    return {moves_.load(address, condition, access.data == no_id ? zeros : subgroup_.first_lane(access.data))};
  }
  if (is_one_place(access)) {
    const Value wanted = subgroup_.both(subgroup_.running(), subgroup_.lanes(access.when));
    const Value address = first_address(access.memory, access.index);
    Parts parts = subgroup_.spread(moves_.load(address, subgroup_.any(wanted), zeros));
    const Parts fallback = subgroup_.spread(access.data);
    for (std::size_t at = 0; at < parts.size(); ++at) parts[at] = out_.select(wanted, parts[at], fallback[at]);
    return parts;
  }

  const Spread lanes = spread(access);
  const auto as_run = [&](const Value& address) {
    const Mask mask = run_mask(lanes);
    return deinterleave(out_, moves_.load(address, mask, interleave(out_, lanes.data)));
  };
  const auto gathered = [&] {
    Parts parts;
    for (std::size_t at = 0; at < lanes.data.size(); ++at)
      parts.push_back(moves_.load(lane_addresses(access, lanes, at), lanes.masks[at], lanes.data[at]));
    return parts;
  };
  return bitcast_parts(out_, by_layout(access, lanes, as_run, gathered), access.type.dtype);
}

void MemoryAccess::store(Id id) {
  const Access access = decode(id);
  if (is_uniform(access.index) && is_uniform(access.data) && is_uniform(access.when)) {
    const Value address = first_address(access.memory, access.index);
    const Mask condition = uniform_condition(access);
    moves_.store(address, condition, subgroup_.first_lane(access.data));
    return;
  }

  const Spread lanes = spread(access);
  if (is_one_place(access)) {
    // Of the lanes that store, usually one, the last wins.
    const Value storing = lanes.masks[0].value_or(constant({DType::boolean, subgroup_size}, 1));
    const Value above = out_.intrinsic("ctlz", {subgroup_.bits_of(storing), constant({DType::boolean}, 0)});
    const Value last = out_.binary("and", out_.binary("xor", above, 31), subgroup_size - 1);
    Value elements = llvm_ir::poison(lanes.data[0].type.times(static_cast<int>(lanes.data.size())));
    for (int at = 0; at < elements.type.count; ++at)
      elements = out_.insert(elements, out_.extract(lanes.data[at], last), constant_i32(at));
    const Value address = first_address(access.memory, access.index);
    moves_.store(address, access.when == no_id ? Mask() : subgroup_.any(storing), elements);
    return;
  }

  const auto as_run = [&](const Value& address) {
    const Mask mask = run_mask(lanes);
    moves_.store(address, mask, interleave(out_, lanes.data));
    return Parts{};
  };
  by_layout(access, lanes, as_run, [&] {
    for (std::size_t at = 0; at < lanes.data.size(); ++at)
      moves_.store(lane_addresses(access, lanes, at), lanes.masks[at], lanes.data[at]);
    return Parts{};
  });
}

// Lanes with places of their own would cost an instruction each, which is more than the hint is worth.
void MemoryAccess::prefetch(Id id) {
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  if (!subgroup_.facts[operands[1]].stride) return;
  const Value for_reading = constant_i32(0), as_data = constant_i32(1);
  const Value locality = constant_i32(subgroup_.program.instructions[id].immediate == 0 ? 3 : 2);
  out_.call(std::nullopt, "llvm.prefetch.p0",
            {first_address(operands[0], operands[1]), for_reading, locality, as_data});
}

// One lane's atomic. Gives the old value.
Value MemoryAccess::update(const ir::Instruction& instruction, Id memory, const Value& index, const Parts& operands) {
  const Type type = operands[0].type;
  const Value address = out_.offset(memories_[memory], type.dtype, as_offset(out_, index));
  if (subgroup_.program.memories[memory].is_buffer()) return llvm_ir::atomic(out_, instruction, address, operands);
  // One thread of the processor runs the whole workgroup, so its memory needs no lock.
  Value old = out_.load(type, address);
  out_.store(updated(out_, instruction.op, old, operands), address);
  return old;
}

Parts MemoryAccess::atomic(Id id) {
  const ir::Instruction& instruction = subgroup_.program.instructions[id];
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  const Value indices = subgroup_.shaped_for(id, operands[1])[0];
  Parts values;
  for (std::size_t at = 2; at < operands.size(); ++at) values.push_back(subgroup_.shaped_for(id, operands[at])[0]);
  if (subgroup_.facts[id].is_uniform()) return {update(instruction, operands[0], indices, values)};

  // The running lanes take turns, lowest first.
  const Mask running = subgroup_.running();
  const Cell waiting =
      subgroup_.make_cell({running ? subgroup_.bits_of(*running) : constant_i32((1 << subgroup_size) - 1)}, false);
  const Cell old_values = subgroup_.make_cell({constant(values[0].type, 0)}, false);
  const llvm_ir::Label turn = out_.label("turn"), done = out_.label("turned");
  out_.continue_at(turn);
  const Value bits = subgroup_.load(waiting)[0];
  const Value lane = out_.intrinsic("cttz", {bits, constant({DType::boolean}, 1)});
  for (Value& value : values) value = out_.extract(value, lane);
  const Value old = update(instruction, operands[0], out_.extract(indices, lane), values);
  subgroup_.store(old_values, {out_.insert(subgroup_.load(old_values)[0], old, lane)});
  const Value rest = out_.binary("and", bits, out_.binary("sub", bits, 1));
  subgroup_.store(waiting, {rest});
  out_.branch(out_.compare("ne", rest, constant_i32(0)), turn, done);
  out_.begin(done);
  return subgroup_.load(old_values);
}

}  // namespace giz::cpu
