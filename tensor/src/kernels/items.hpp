// Kernels that do one small, independent job at each place of a grid.
#pragma once

#include <vector>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/data.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor {

/// The places of a row-major grid whose sizes are parameters. A GPU's thread takes one, and a processor's a long run.
class Items {
 public:
  [[nodiscard]] static int threads(const Target& target) { return target.is_processor() ? 1 : in_tile; }

  /// Declares its scalar parameters.
  Items(Builder& k, const Target& target, DType index, std::size_t rank)
      : k_(k), threads_(threads(target)), count_(k.scalar(index)) {
    for (std::size_t axis = 1; axis < rank; ++axis) sizes_.emplace_back(k, index);
  }

  /// Appends their arguments, for positive sizes, and gives the number of workgroups to run with batches of `depth`.
  [[nodiscard]] static std::int64_t append_arguments(std::vector<Scalar>& scalars, const Target& target, DType index,
                                                     const Shape& sizes, int depth = 1) {
    scalars.emplace_back(sizes.elements());
    for (std::size_t axis = 1; axis < sizes.size(); ++axis) Divisor::append_arguments(scalars, index, sizes[axis]);
    return blocks_for(target, ceil_div(sizes.elements(), in_tile * depth));
  }

  /// Runs `body(place)` with one coordinate for each axis.
  template <class F>
  void for_each(F body) const {
    for_each_batch(1, [&](const std::vector<Item>& batch) { body(batch[0].place); });
  }

  struct Item {
    std::vector<Value> place;
    Value exists;
  };
  /// Runs `body(items)` with `depth` at a time, whose loads can then be under way together.
  template <class F>
  void for_each_batch(int depth, F body) const {
    for_each_tile(k_, (count_ - 1) / (in_tile * depth) + 1, [&](const Value& tile) {
      const Value first = tile * (in_tile * depth), end = min(first + in_tile, count_);
      k_.loop(first + cast(k_.thread(), count_.dtype()), end, threads_, [&](const Value& item) {
        std::vector<Item> batch = {{coordinates_of(item, sizes_), k_.constant(DType::boolean, true)}};
        for (int ahead = in_tile; ahead < in_tile * depth; ahead += in_tile)
          batch.push_back({coordinates_of(item + ahead, sizes_), item + ahead < count_});
        body(batch);
      });
    });
  }

 private:
  static constexpr int in_tile = 256;

  Builder& k_;
  int threads_;
  Value count_;
  std::vector<Divisor> sizes_;  // Of every axis but the first.
};

/// The sum of each coordinate times its stride.
[[nodiscard]] inline Value offset_of(List<Value> place, List<Value> strides) {
  Value offset = place[0] * strides[0];
  for (std::size_t axis = 1; axis < place.size(); ++axis) offset = offset + place[axis] * strides[axis];
  return offset;
}

/// Whether the last axis can be read as whole vectors of `width`, a power of two, with Alignment::vector.
[[nodiscard]] inline bool lies_in_vectors(const ArrayData& array, int width) {
  const std::int64_t element = size_of(array.dtype);
  std::int64_t starts = array.alignment();
  for (int axis = 0; axis + 1 < array.rank(); ++axis)
    if (array.size(axis) > 1) starts |= array.stride(axis) * element;
  return array.stride(-1) == 1 && array.size(-1) % width == 0 &&
         starts % std::min<std::int64_t>(width * element, widest_access) == 0;
}

}  // namespace giz::tensor
