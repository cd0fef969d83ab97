// The state of one subgroup, as the printer tracks it: its values, and which of its lanes are running.
#pragma once

#include <giz/ir/program.hpp>

#include <optional>
#include <vector>

#include "codegen/src/llvm/writer.hpp"
#include "plugins/cpu/src/print/barrier_analysis.hpp"
#include "plugins/cpu/src/print/lane_analysis.hpp"

namespace giz::cpu {

using llvm_ir::Type;
using llvm_ir::Value;

/// A program's value in LLVM registers. If it has a stride, one register holds lane 0's scalar or vector. Otherwise it
/// is spread: there is one register for each of its elements, which holds that element for every lane.
using Parts = std::vector<Value>;

/// One boolean for each lane or element; nothing if they are all known to hold.
using Mask = std::optional<Value>;

/// Memory for Parts that change, or that outlive a barrier.
struct Cell {
  Type type;
  std::vector<Value> variables;             ///< Private variables, which LLVM turns into registers,
  std::vector<std::int64_t> frame_offsets;  ///< or places in the subgroup's frame.
};

class Subgroup {
 public:
  Subgroup(const ir::Program& printed, llvm_ir::Writer& writer);

  const ir::Program& program;
  const LaneAnalysis facts;
  const BarrierAnalysis barriers;
  llvm_ir::Writer& out;

  [[nodiscard]] ir::Table<ir::Id> operands_of(ir::Id id) const { return program.operands_of(program.instructions[id]); }
  /// Records an instruction's result.
  void define(ir::Id id, Parts parts);
  /// The same for a result that is computed again whenever the subgroup resumes.
  void define_at_entry(ir::Id id, const Value& first_lane) { registers_[id] = {first_lane}; }
  /// Whether an earlier result, and so all that it was made from, is still in registers.
  [[nodiscard]] bool in_registers(ir::Id value) const { return !registers_[value].empty(); }

  /// For a value with a stride.
  Value first_lane(ir::Id value);
  Parts spread(ir::Id value);
  /// For a value of one element.
  Value lanes(ir::Id value) { return spread(value)[0]; }
  /// The value in the form that `user`, another value or a variable, has.
  Parts shaped_for(ir::Id user, ir::Id value) { return facts[user].stride ? Parts{first_lane(value)} : spread(value); }
  /// Spreads a scalar or vector that lane 0 has.
  Parts spread(const Value& first_lane, std::int64_t stride = 0);

  Cell make_cell(const Parts& initial, bool outlives_barrier);
  Parts load(const Cell& cell);
  void store(const Cell& cell, const Parts& parts);
  /// Where the running subgroup's frame starts.
  void set_frame(const Value& frame) { frame_ = frame; }
  [[nodiscard]] std::int64_t frame_bytes() const;

  /// The lanes that are running. There is always at least one.
  Mask running();
  /// Until the matching `leave_mask`, the cell says which lanes are running.
  void enter_mask(const Cell& cell) { masks_.push_back(cell); }
  void leave_mask() { masks_.pop_back(); }
  Value both(const Mask& mask, const Value& condition);
  /// One boolean for each lane, as the bits of an i32.
  Value bits_of(const Value& booleans);
  Value any(const Value& booleans);
  Value all(const Value& booleans);

 private:
  Parts parts_of(ir::Id value);
  Value frame_address(std::int64_t offset);

  std::vector<Parts> registers_;
  std::vector<Cell> kept_, masks_;
  Value frame_;
  std::int64_t frame_end_ = 0;
};

}  // namespace giz::cpu
