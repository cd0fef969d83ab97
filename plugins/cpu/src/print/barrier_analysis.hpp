// What a subgroup has to keep while it waits at a barrier.
#pragma once

#include <giz/ir/program.hpp>

#include <vector>

namespace giz::cpu {

class BarrierAnalysis {
 public:
  explicit BarrierAnalysis(const ir::Program& program);

  /// How many barriers the program has.
  [[nodiscard]] int count() const { return barriers_before_.back(); }
  /// Whether a barrier may come between making a value or variable and using it.
  [[nodiscard]] bool outlives_barrier(ir::Id value) const { return outlives_barrier_[value]; }
  /// Whether the block that this instruction opens has a barrier.
  [[nodiscard]] bool has_barrier(ir::Id block) const { return any_between(block, block_end_[block]); }

 private:
  [[nodiscard]] bool any_between(ir::Id first, ir::Id last) const {
    return barriers_before_[last] > barriers_before_[first];
  }

  std::vector<int> barriers_before_;
  std::vector<ir::Id> block_end_;
  std::vector<bool> outlives_barrier_;
};

}  // namespace giz::cpu
