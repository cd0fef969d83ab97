// The left operand of a convolution as a product (implicit GEMM).
#pragma once

#include <giz/tile/source.hpp>

namespace giz::tiles {

/// Along one spatial axis, tap t of output i meets the input at origin + i * stride + t * step. All are i32.
struct WindowAxis {
  Value inputs, outputs, taps, origin, stride, step;
};

/// Dense images, with their channels last.
struct Images {
  Memory memory;
  /// i32: the outputs of all images, and the channels of a group and of a pixel.
  Value rows, channels, pitch;
  /// Outermost first.
  std::vector<WindowAxis> axes;
  /// Each group of a pixel is whole runs of so many bytes, as for a Matrix.
  int alignment = widest_alignment;
};

/// A row is the window of one output: each tap in turn, with the channels of the group that the batch numbers. What
/// lies outside the image is zeros.
class Im2colSource final : public AddressedSource {
 public:
  explicit Im2colSource(Images images);

  /// Its `more` is the window's corner.
  [[nodiscard]] Row locate(const Value& batch, const Value& row) const override;
  [[nodiscard]] Address address(const Row& row, const Value& k_index, int count) const override;

  /// Some `length` of a row's elements, which are zeros but for those from `first` up to `end`. Those lie side by side,
  /// so far after the i64 `index`.
  struct Stretch {
    Value index, first, end, length;
  };
  /// The longest from `k_index` on: to the end of a tap, or of a line of taps that are adjacent in memory.
  [[nodiscard]] Stretch stretch(const Row& row, const Value& k_index) const;

 private:
  Images images_;
};

}  // namespace giz::tiles
