// Dividing by a parameter.
#pragma once

#include <giz/kernel.hpp>

#include <bit>

namespace giz::tiles {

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

  /// 2^(32 + shift) / size, rounded up, less the 2^32 that `quotient` adds back.
  [[nodiscard]] static std::uint64_t multiplier_for(std::int64_t size) {
    const auto divisor = static_cast<std::uint64_t>(size);
    return (((std::uint64_t{1} << shift_for(size)) - divisor) << 32) / divisor + 1;
  }
  [[nodiscard]] static int shift_for(std::int64_t size) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size) - 1));
  }

  /// Appends their arguments, for a positive `size`, to a container of Scalars.
  template <class Scalars>
  static void append_arguments(Scalars& scalars, DType index, std::int64_t size) {
    scalars.emplace_back(size);
    if (index != DType::i32) return;
    scalars.emplace_back(multiplier_for(size));
    scalars.emplace_back(shift_for(size));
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

}  // namespace giz::tiles
