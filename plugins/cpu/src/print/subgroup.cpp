// Keeping a subgroup's values in registers, private variables and its frame.
#include "plugins/cpu/src/print/subgroup.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/src/support/integers.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {
namespace {

// A frame holds booleans as bytes: how LLVM packs a vector of bits in memory is only partly defined.
Type in_frame(Type type) { return type.dtype == DType::boolean ? type.with(DType::u8) : type; }

std::int64_t bytes_of(Type type) { return size_of(type.dtype) * type.count; }

std::int64_t alignment_in_frame(Type type) {
  return std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(bytes_of(type)))),
                  frame_alignment);
}

}  // namespace

Subgroup::Subgroup(const ir::Program& printed, llvm_ir::Writer& writer)
    : program(printed),
      facts(printed),
      barriers(printed),
      out(writer),
      registers_(printed.instructions.size()),
      kept_(printed.instructions.size()) {}

void Subgroup::define(ir::Id id, Parts parts) {
  if (barriers.outlives_barrier(id)) {
    kept_[id] = make_cell(parts, true);
  } else {
    registers_[id] = std::move(parts);
  }
}

Parts Subgroup::parts_of(ir::Id value) { return in_registers(value) ? registers_[value] : load(kept_[value]); }

Value Subgroup::first_lane(ir::Id value) { return parts_of(value)[0]; }

Parts Subgroup::spread(ir::Id value) {
  const std::optional<std::int64_t> stride = facts[value].stride;
  return stride ? spread(first_lane(value), *stride) : parts_of(value);
}

Parts Subgroup::spread(const Value& first_lane, std::int64_t stride) {
  Parts parts;
  for (int element = 0; element < first_lane.type.count; ++element)
    parts.push_back(out.splat(out.extract(first_lane, llvm_ir::constant_i32(element)), subgroup_size));
  if (stride != 0) parts[0] = out.binary("add", parts[0], llvm_ir::ramp(parts[0].type, stride));
  return parts;
}

Cell Subgroup::make_cell(const Parts& initial, bool outlives_barrier) {
  Cell cell = {initial[0].type, {}, {}};
  for (const Value& part : initial) {
    if (outlives_barrier) {
      cell.frame_offsets.push_back(round_up(frame_end_, alignment_in_frame(part.type)));
      frame_end_ = cell.frame_offsets.back() + bytes_of(part.type);
    } else {
      cell.variables.push_back(out.allocate(part.type));
    }
  }
  store(cell, initial);
  return cell;
}

Parts Subgroup::load(const Cell& cell) {
  Parts parts;
  for (const Value& variable : cell.variables) parts.push_back(out.load(cell.type, variable));
  for (const std::int64_t offset : cell.frame_offsets) {
    const Value stored = out.load(in_frame(cell.type), frame_address(offset), alignment_in_frame(cell.type));
    parts.push_back(out.resize(stored, cell.type.dtype));
  }
  return parts;
}

void Subgroup::store(const Cell& cell, const Parts& parts) {
  for (std::size_t at = 0; at < cell.variables.size(); ++at) out.store(parts[at], cell.variables[at]);
  for (std::size_t at = 0; at < cell.frame_offsets.size(); ++at) {
    const Value stored = out.resize(parts[at], in_frame(cell.type).dtype);
    out.store(stored, frame_address(cell.frame_offsets[at]), alignment_in_frame(cell.type));
  }
}

Value Subgroup::frame_address(std::int64_t offset) {
  return out.offset(frame_, DType::u8, llvm_ir::constant({DType::i64}, offset));
}

std::int64_t Subgroup::frame_bytes() const { return round_up(frame_end_, frame_alignment); }

Mask Subgroup::running() { return masks_.empty() ? Mask() : load(masks_.back())[0]; }

Value Subgroup::both(const Mask& mask, const Value& condition) {
  return mask ? out.binary("and", *mask, condition) : condition;
}

Value Subgroup::bits_of(const Value& booleans) {
  static_assert(subgroup_size == 16);
  return out.resize(out.bitcast(booleans, {DType::u16}), DType::i32);
}

Value Subgroup::any(const Value& booleans) {
  if (booleans.type.count == 1) return booleans;
  return out.call(Type{DType::boolean}, "llvm.vector.reduce.or." + booleans.type.suffix(), {booleans});
}

Value Subgroup::all(const Value& booleans) {
  if (booleans.type.count == 1) return booleans;
  return out.call(Type{DType::boolean}, "llvm.vector.reduce.and." + booleans.type.suffix(), {booleans});
}

}  // namespace giz::cpu
