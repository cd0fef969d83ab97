// Kernels that make each pixel of a channels-last image from a few pixels of another.
#pragma once

#include <functional>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz::tensor {

/// The spatial axes of [N, ..., C]. A usage error unless there are one to three, and none is empty.
[[nodiscard]] std::size_t spatial_axes_of(const Argument& x);

/// What such a kernel's code knows of the images. A thread makes `width` channels of one pixel.
struct PixelLayout {
  /// `reach` bounds any other number that the kernel counts to.
  PixelLayout(const ArrayData& x, const ArrayData& result, std::int64_t reach);

  DType dtype, index;
  std::size_t axes;
  int width;

  auto operator<=>(const PixelLayout&) const = default;
  [[nodiscard]] std::string key() const;
};

class PixelFrame {
 public:
  /// Declares the buffers, and its scalars, which must be the kernel's last.
  PixelFrame(Builder& k, const PixelLayout& layout, const Target& target);

  /// Runs a kernel that has this frame, with its own `scalars` first.
  static void launch(const Kernel& kernel, const PixelLayout& layout, const ArrayData& x, const ArrayData& result,
                     std::vector<Scalar> scalars);

  /// Of a spatial axis of the input.
  [[nodiscard]] const Value& size(std::size_t axis) const { return sizes_[axis]; }
  [[nodiscard]] const Value& stride(std::size_t axis) const { return strides_[axis + 1]; }
  /// The channels that start there, in the dtype that they are computed in, or `fill` unless they are `inside`.
  [[nodiscard]] Value load(const Value& at, Operand inside = true, Scalar fill = 0) const;

  /// Stores what `make(pixel, corner)` gives, from a result's spatial coordinates and where its channels start in the
  /// first pixel of its input.
  void for_each(const std::function<Value(List<Value>, const Value&)>& make) const;

 private:
  Builder& k_;
  PixelLayout layout_;
  Memory result_, x_;
  Items items_;
  std::vector<Value> sizes_, strides_, result_strides_;
};

}  // namespace giz::tensor
