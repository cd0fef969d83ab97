// The rule that fixes a product's cuts of K, and the schedules that it leaves to the tuner.
#pragma once

#include "tensor/src/product/cost_model.hpp"

namespace giz::tensor::product {

/// The products that share their schedules. Both sizes are rounded.
struct ProductClass {
  const Family* family = nullptr;
  KernelSpec spec = {};
  /// `by_shape` are those that the operands would have if they were dense, and decide the cuts of K.
  Sizes sizes = {}, by_shape = {};
  /// Stream-K's cuts follow its tiles. So no stride may change those, and the shape must let TMA load them.
  bool may_stream = false;
  Straddling straddling = {};
  /// The cuts must then follow from N and K alone.
  bool batch_invariant = false;
  auto operator<=>(const ProductClass&) const = default;
};

/// Schedules that all give the same bits.
struct Shortlist {
  /// At least one, the likeliest first.
  std::vector<Schedule> schedules;
  /// How many are worth timing.
  std::size_t promising = 1;
};

[[nodiscard]] Shortlist shortlist(const Target& target, const ProductClass& kind);

}  // namespace giz::tensor::product
