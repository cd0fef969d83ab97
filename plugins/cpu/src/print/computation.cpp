// Printing the operations that touch no memory.
#include "plugins/cpu/src/print/computation.hpp"

#include <algorithm>

#include "codegen/src/llvm/elementwise.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {
namespace {

using ir::Id;
using ir::Op;
using llvm_ir::constant_i32;

Value swap_lanes(llvm_ir::Writer& out, const Value& lanes, std::int64_t mask) {
  std::vector<int> partners(subgroup_size);
  for (int lane = 0; lane < subgroup_size; ++lane)
    partners[lane] = static_cast<int>((lane ^ mask) & (subgroup_size - 1));
  return out.shuffle(lanes, partners);
}

}  // namespace

Parts bitcast_parts(llvm_ir::Writer& out, const Parts& parts, DType to) {
  const Type from = parts[0].type, result = from.with(to);
  const DType from_bits = llvm_ir::unsigned_of_size(size_of(from.dtype)),
              to_bits = llvm_ir::unsigned_of_size(size_of(to));
  const int from_width = from.element_bits(), to_width = result.element_bits();
  Parts cast;
  Value joined_bits;
  int filled = 0;
  for (const Value& part : parts) {
    const Value bits = out.bitcast(part, from.with(from_bits));
    if (from_width >= to_width) {
      for (int shift = 0; shift < from_width; shift += to_width)
        cast.push_back(out.bitcast(out.resize(shift == 0 ? bits : out.binary("lshr", bits, shift), to_bits), result));
      continue;
    }
    const Value wide = out.resize(bits, to_bits);
    joined_bits = filled == 0 ? wide : out.binary("or", joined_bits, out.binary("shl", wide, filled));
    filled = (filled + from_width) % to_width;
    if (filled == 0) cast.push_back(out.bitcast(joined_bits, result));
  }
  return cast;
}

// A result with a stride follows from lane 0 of its operands, which then have one too.
Parts Computation::elementwise(Id id) {
  const ir::Instruction& instruction = subgroup_.program.instructions[id];
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  std::vector<Parts> inputs;
  for (const Id operand : operands) inputs.push_back(subgroup_.shaped_for(id, operand));

  // LLVM turns division by a constant into a multiplication, which is faster still.
  const bool divides_vectors = inputs[0][0].type.count > 1 && !subgroup_.facts.constant(operands[operands.size() - 1]);
  const auto division = divides_vectors ? llvm_ir::Division::through_f64 : llvm_ir::Division::integer;
  const bool clamps = llvm_ir::is_clamp(subgroup_.program, instruction);
  Parts results;
  std::vector<Value> arguments(inputs.size());
  for (std::size_t part = 0; part < inputs[0].size(); ++part) {
    for (std::size_t at = 0; at < inputs.size(); ++at) arguments[at] = inputs[at][part];
    results.push_back(clamps ? llvm_ir::clamp(out_, instruction.op, arguments[0], arguments[1])
                             : llvm_ir::elementwise(out_, instruction.op, instruction.type.dtype, arguments, division));
  }
  return results;
}

Parts Computation::bitcast(Id id) {
  const Parts source = subgroup_.shaped_for(id, subgroup_.operands_of(id)[0]);
  const ir::Type type = subgroup_.program.type_of(id);
  if (subgroup_.facts[id].stride) return {out_.bitcast(source[0], llvm_ir::type_of(type))};
  return bitcast_parts(out_, source, type.dtype);
}

Parts Computation::splat(Id id) {
  const Value element = subgroup_.shaped_for(id, subgroup_.operands_of(id)[0])[0];
  const int count = subgroup_.program.type_of(id).elements;
  return subgroup_.facts[id].stride ? Parts{out_.splat(element, count)} : Parts(count, element);
}

Parts Computation::pack(Id id) {
  const ir::Table<Id> elements = subgroup_.operands_of(id);
  const bool is_uniform = subgroup_.facts[id].is_uniform();
  if (const std::optional<Value> shuffled = is_uniform ? pack_by_shuffle(elements) : std::nullopt) return {*shuffled};

  Parts parts;
  for (const Id element : elements) parts.push_back(subgroup_.shaped_for(id, element)[0]);
  if (!is_uniform) return parts;
  Value vector = llvm_ir::poison(llvm_ir::type_of(subgroup_.program.type_of(id)));
  for (int at = 0; at < vector.type.count; ++at) vector = out_.insert(vector, parts[at], constant_i32(at));
  return {vector};
}

// Slices, joins and transposes reach the printer as single elements that are taken from one or two vectors.
std::optional<Value> Computation::pack_by_shuffle(ir::Table<Id> elements) {
  if (elements.size() == 1) return std::nullopt;
  std::vector<Id> sources;
  Parts vectors;
  std::vector<int> positions;
  for (const Id element : elements) {
    const auto origin = extracted_from_.find(element);
    if (origin == extracted_from_.end() || !subgroup_.in_registers(element)) return std::nullopt;
    const Value& vector = origin->second;
    const Id source = subgroup_.operands_of(element)[0];
    const auto which = std::ranges::find(sources, source) - sources.begin();
    if (which == std::ssize(sources)) {
      sources.push_back(source);
      vectors.push_back(vector);
    }
    if (which > 1 || vector.type.count != vectors[0].type.count || vector.type.count == 1) return std::nullopt;
    positions.push_back(
        static_cast<int>(which * vector.type.count + subgroup_.program.instructions[element].immediate));
  }
  return out_.shuffle(vectors.front(), vectors.back(), positions);
}

Parts Computation::extract(Id id) {
  const Parts source = subgroup_.shaped_for(id, subgroup_.operands_of(id)[0]);
  const std::int64_t position = subgroup_.program.instructions[id].immediate;
  if (!subgroup_.facts[id].stride) return {source[position]};
  extracted_from_.emplace(id, source[0]);
  return {out_.extract(source[0], constant_i32(position))};
}

Parts Computation::shuffle(Id id) {
  const ir::Instruction& instruction = subgroup_.program.instructions[id];
  const ir::Table<Id> operands = subgroup_.operands_of(id);
  if (subgroup_.facts[operands[0]].is_uniform()) return {subgroup_.first_lane(operands[0])};
  const Value lanes = subgroup_.lanes(operands[0]);
  if (instruction.op == Op::shuffle_xor) return {swap_lanes(out_, lanes, instruction.immediate)};

  const Value sources = out_.binary("and", subgroup_.shaped_for(id, operands[1])[0], subgroup_size - 1);
  Value result = llvm_ir::poison(lanes.type.times(sources.type.count));
  for (int lane = 0; lane < sources.type.count; ++lane)
    result = out_.insert(result, out_.extract(lanes, out_.extract(sources, constant_i32(lane))), constant_i32(lane));
  return {result};
}

Parts Computation::reduce(Id id, Op op) {
  const Id operand = subgroup_.operands_of(id)[0];
  if (subgroup_.program.threads == 1) return {subgroup_.first_lane(operand)};
  // The whole subgroup is here, so the only lanes that are off lie past the workgroup's end.
  const Mask present = subgroup_.program.threads % subgroup_size == 0 ? Mask() : subgroup_.running();
  Value partial = subgroup_.lanes(operand);
  for (int distance = subgroup_size / 2; distance > 0; distance /= 2) {
    const Value partner = swap_lanes(out_, partial, distance);
    const Value combined = llvm_ir::elementwise(out_, op, partial.type.dtype, {partial, partner});
    partial = present ? out_.select(swap_lanes(out_, *present, distance), combined, partial) : combined;
  }
  return {out_.extract(partial, constant_i32(0))};
}

}  // namespace giz::cpu
