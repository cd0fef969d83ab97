// A product's schedule, and the rule that chooses its family.
#pragma once

#include <optional>

#include "tensor/src/product/family.hpp"

namespace giz::tensor::product {

/// The operands that are first copied to an aligned layout, with its major axis. A quantized one is dequantized, and
/// gathered rows are put in order.
struct Copies {
  std::optional<Major> left = {}, right = {};
  bool operator==(const Copies&) const = default;
};

struct Schedule {
  const Family* family = nullptr;
  Tiling tiling;
  Decomposition decomposition = Decomposition::data_parallel;
  /// For split-K and serial-K: the length of each range, a multiple of `k_chunk`, and how many ranges' sums the
  /// workspace holds.
  std::int64_t k_range = 0, ranges_in_workspace = INT64_MAX;
  Copies copies = {};

  /// That of its main kernel, from that of the whole product.
  [[nodiscard]] KernelSpec spec_for(const KernelSpec& whole) const;
  /// What the tuner knows it by. It is not 0, and tells the schedules for one product apart.
  [[nodiscard]] std::int64_t number() const;
};

/// The right operand: of `matmul`, or of `linear`.
enum class RightKind : std::uint8_t { matrix, weight };

/// Those of the device.
struct Modes {
  bool exact = false, tf32 = false, batch_invariant = false;
};

/// The first family that suits. It follows from shapes and never from strides, since families differ in their bits.
[[nodiscard]] const Family& choose_family(const Target& target, const KernelSpec& spec, Modes modes, RightKind right,
                                          const Sizes& sizes);

/// Sizes that are so near that they share their schedules, as the largest of them.
[[nodiscard]] Sizes rounded_for(const Target& target, const Sizes& sizes);
/// Each size as the next of 1, 2, 3, 4, 6, 8, 12, 16, 24, ...
[[nodiscard]] Sizes buckets_of(const Sizes& sizes);

}  // namespace giz::tensor::product
