// How each value of a program differs between the lanes of a subgroup.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace giz::cpu {

/// What is known of one value. It holds in lanes that are switched off too.
struct LaneFacts {
  /// Lane l holds lane 0's value + l * stride, wrapping. Only single integers have a stride other than 0.
  std::optional<std::int64_t> stride = {};
  /// Lane 0's value is a multiple of 2 to this power.
  int zero_bits = 0;
  /// Every lane's value lies between 0 and this.
  std::optional<std::int64_t> limit = {};

  [[nodiscard]] bool is_uniform() const { return stride == 0; }
  /// The lanes count up from a multiple of the subgroup size, so they differ in their lowest bits alone.
  [[nodiscard]] bool is_aligned_run() const;
  /// The stride still holds after widening to 64 bits.
  [[nodiscard]] bool never_wraps() const { return is_uniform() || (stride && limit) || is_aligned_run(); }
};

class LaneAnalysis {
 public:
  explicit LaneAnalysis(const ir::Program& program);

  /// For a value, a variable or a loop's counter.
  [[nodiscard]] const LaneFacts& operator[](ir::Id value) const { return facts_[value]; }
  /// For an instruction that opens a block: some lanes may run the block without the others. For a `set`: some lanes
  /// that have the variable may not reach it.
  [[nodiscard]] bool diverges(ir::Id instruction) const { return diverges_[instruction]; }
  /// The number, if every element of the value is that one integer constant.
  [[nodiscard]] std::optional<std::int64_t> constant(ir::Id value) const;

 private:
  [[nodiscard]] bool revise();
  [[nodiscard]] LaneFacts derive(ir::Id id) const;
  [[nodiscard]] LaneFacts of_counter(ir::Table<ir::Id> bounds) const;
  [[nodiscard]] LaneFacts of_integer(const ir::Instruction& instruction) const;

  const ir::Program& program_;
  std::vector<LaneFacts> facts_;
  std::vector<bool> diverges_, variable_varies_;
};

}  // namespace giz::cpu
