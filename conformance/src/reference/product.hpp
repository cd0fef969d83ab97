// Products on the host, to hold a device's against.
#pragma once

#include <giz/array.hpp>
#include <span>
#include <vector>

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

/// An array of seeded numbers from -1 to 1.
[[nodiscard]] Array random_array(Trial& trial, DType dtype, const Shape& shape);

/// One output of a product, before any bias.
struct Dot {
  /// In float64.
  double exact = 0;
  /// The sum of the terms' magnitudes, which bounds the error of any order of additions.
  double magnitude = 0;
  /// In f32, in the reference order.
  float ordered = 0;

  /// How far a sum in f32, in any order and with any rounding, may lie from `exact`.
  [[nodiscard]] double slack() const { return magnitude * 0x1p-20; }
};

[[nodiscard]] Dot dot(std::span<const float> left, std::span<const float> right);

/// Every output of [..., m, k] x [..., n, k] transposed, for operands with the same batch axes.
[[nodiscard]] std::vector<Dot> all_dots(const Tensor& left, const Tensor& right);

/// Holds `got` to the float64 sums, and to the bits of the reference order where the device promises those.
void expect_product(Trial& trial, const Data& got, const std::vector<Dot>& dots);
/// A kernel may round the f32 `weight` to the dtype of `x` or not. It is held as tightly to either.
void expect_quantized_product(Trial& trial, const Data& got, const Tensor& x, const Tensor& weight);

/// Holds `got` to the float64 sums alone, within one rounding and that share of each one's `magnitude`.
void expect_within(Trial& trial, std::string_view what, const Data& got, const std::vector<Dot>& dots, double share);

}  // namespace giz::conformance
