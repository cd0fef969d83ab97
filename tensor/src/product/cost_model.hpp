// The cost model: how long a schedule takes on a GPU.
#pragma once

#include "tensor/src/product/schedule.hpp"

namespace giz::tensor::product {

/// Whose lines start at no multiple of so many bytes. Reading those costs the cache over twice as much.
struct Straddling {
  static constexpr int bytes = 64;
  bool left = false, right = false;
  auto operator<=>(const Straddling&) const = default;
};

/// `spec` is that of the whole product, split or not. The schedule's family must have a `cost`.
[[nodiscard]] double estimate_nanoseconds(const Target& target, const KernelSpec& spec, const Sizes& sizes,
                                          const Schedule& schedule, Straddling straddling = {});

/// A cost for aligned operands, with what it adds that threads bring the others in narrow runs.
[[nodiscard]] TileCost with_narrow_loads(TileCost cost, const KernelSpec& spec, const Tiling& tiling);

/// An element's size over that of the 16-bit floats for which tilings and costs are given. A unit takes as long for
/// so many bytes of K, whatever they hold.
[[nodiscard]] inline double relative_width(const KernelSpec& spec) {
  return static_cast<double>(size_of(spec.dtype)) / 2;
}

/// What a workgroup reads of both operands for each element of K.
[[nodiscard]] double bytes_per_k(const KernelSpec& spec, double rows, double columns);

}  // namespace giz::tensor::product
