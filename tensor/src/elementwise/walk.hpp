// The fewest axes that visit the elements of several arrays in step.
#pragma once

#include <span>

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// Operand 0 is the result. Axes of size 1 are gone, the rest are in the order of the result's memory, and neighbours
/// that step evenly in every operand are one axis. So dense operands of one shape have rank 1.
class Walk {
 public:
  /// With 8 strides and an offset each, this many operands fit 4 KiB of a kernel's parameters.
  static constexpr std::size_t max_operands = 48;

  /// The inputs broadcast to the result, which has elements. All must outlive the walk.
  Walk(const ArrayData& result, List<const ArrayData*> inputs);

  /// At least 1.
  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t last() const { return rank_ - 1; }
  [[nodiscard]] std::size_t operands() const { return inputs_.size() + 1; }
  [[nodiscard]] const ArrayData& operand(std::size_t which) const { return which == 0 ? result_ : *inputs_[which - 1]; }
  [[nodiscard]] std::int64_t size(std::size_t axis) const { return sizes_[axis]; }
  [[nodiscard]] std::int64_t stride(std::size_t operand, std::size_t axis) const { return strides_[operand][axis]; }
  /// Past the last element that it touches in any operand's buffer.
  [[nodiscard]] std::int64_t reach() const;

  void swap_axes(std::size_t a, std::size_t b);

 private:
  void drop_single_axes();
  void merge_axes();
  void move_axis(std::size_t from, std::size_t to);

  const ArrayData& result_;
  std::span<const ArrayData* const> inputs_;
  std::size_t rank_;
  Strides sizes_ = {};
  std::array<Strides, max_operands> strides_;  // Only the operands' rows are set: most runs have two or three.
};

}  // namespace giz::tensor
