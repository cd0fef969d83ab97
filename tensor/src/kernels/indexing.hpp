// Index arithmetic whose sizes are parameters of the kernel.
#pragma once

#include <giz/kernel.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace giz::tensor {

/// i32 if it can count to `reach` and a generous tile beyond, else i64.
[[nodiscard]] constexpr DType index_dtype(std::int64_t reach) {
  return reach <= INT32_MAX - (1 << 20) ? DType::i32 : DType::i64;
}

/// A divisor that is given for each run. Devices divide slowly, so for i32 the host works out a multiplier and a shift.
class Divisor {
 public:
  /// Declares its scalar parameters.
  Divisor(Builder& k, DType index) : size_(k.scalar(index)) {
    if (index != DType::i32) return;
    multiplier_ = k.scalar(DType::u32);
    shift_ = k.scalar(DType::u32);
  }

  Divisor() = default;
  /// For i32, from parameters that the caller has declared.
  Divisor(Value size, Value multiplier, Value shift)
      : size_(std::move(size)), multiplier_(std::move(multiplier)), shift_(std::move(shift)) {}

  /// Appends their arguments, for a positive `size`, to a container of Scalars.
  template <class Scalars>
  static void append_arguments(Scalars& scalars, DType index, std::int64_t size) {
    scalars.emplace_back(size);
    if (index != DType::i32) return;
    // The multiplier is 2^(32 + shift) / size, rounded up, less the 2^32 that `quotient` adds back.
    const auto divisor = static_cast<std::uint64_t>(size);
    const auto shift = std::bit_width(divisor - 1);
    scalars.emplace_back((((std::uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
    scalars.emplace_back(shift);
  }

  [[nodiscard]] const Value& size() const { return size_; }
  /// For a `number` that is not negative.
  [[nodiscard]] Value quotient(const Value& number) const {
    if (size_.dtype() != DType::i32) return number / size_;
    const Value bits = cast(number, DType::u32);
    return cast((mul_high(bits, multiplier_) + bits) >> shift_, DType::i32);
  }

 private:
  Value size_, multiplier_, shift_;
};

/// The coordinates of a place in a row-major grid, from the sizes of every axis but the first.
[[nodiscard]] inline std::vector<Value> coordinates_of(const Value& place, const std::vector<Divisor>& sizes) {
  std::vector<Value> coordinates(sizes.size() + 1, place);
  for (std::size_t axis = sizes.size(); axis > 0; --axis) {
    coordinates[axis - 1] = sizes[axis - 1].quotient(coordinates[axis]);
    coordinates[axis] = coordinates[axis] - coordinates[axis - 1] * sizes[axis - 1].size();
  }
  return coordinates;
}

/// The workgroups to run for `tiles` pieces of work. Where a device has fewer, for_each_tile gives each several.
[[nodiscard]] inline std::int64_t blocks_for(const Target& target, std::int64_t tiles) {
  return std::min({tiles, target.max_blocks, std::int64_t{1} << 30});
}

/// Runs `body(tile)` for this workgroup's share of the tiles, which are counted in the dtype of `tiles`.
template <class F>
void for_each_tile(Builder& k, const Value& tiles, F body) {
  const Value first = cast(k.block(), tiles.dtype());
  k.loop(first, tiles, cast(k.blocks(), tiles.dtype()), body);
}

}  // namespace giz::tensor
