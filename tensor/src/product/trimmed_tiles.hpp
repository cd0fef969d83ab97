// Tiles that are cut down at launch, so that every core of a processor gets the same share of any shape.
#pragma once

#include "tensor/src/product/spec.hpp"

namespace giz::tensor::product {

/// How much of its tiling's tile a workgroup takes. Both are whole parts.
struct Trim {
  std::int64_t rows = 0, columns = 0;

  [[nodiscard]] std::int64_t count_tiles(const KernelSpec& spec, const Sizes& sizes) const;
};

/// Each trimmed tile with all of K. Only the SIMD mainloops follow it.
class TrimmedScheduler final : public tiles::Scheduler {
 public:
  /// `rows` and `columns` are a Trim's, in i32.
  TrimmedScheduler(Builder& k, const Tiling& tiling, tiles::Extents extents, Value rows, Value columns);

  [[nodiscard]] const Tiling& tiling() const override { return tiling_; }
  [[nodiscard]] Value count() const override;
  [[nodiscard]] tiles::Work work(const Value& index) const override;

 private:
  Builder& k_;
  Tiling tiling_;
  tiles::Extents extents_;
  Value rows_, columns_, down_, in_batch_;
};

}  // namespace giz::tensor::product
