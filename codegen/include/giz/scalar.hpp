// A host number on its way to a kernel.
#pragma once

#include <giz/dtype.hpp>

#include <cstdint>
#include <string>
#include <type_traits>

namespace giz {

/// Any C++ number, kept exactly until its dtype is known.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T number) {
    if constexpr (std::is_floating_point_v<T>) {
      real_ = static_cast<double>(number);
      is_real_ = true;
    } else if constexpr (std::is_signed_v<T>) {
      negative_ = number < 0;
      magnitude_ = negative_ ? static_cast<std::uint64_t>(-(number + 1)) + 1 : static_cast<std::uint64_t>(number);
    } else {
      magnitude_ = number;
    }
  }

  /// Whether it was given as a floating-point number.
  [[nodiscard]] bool is_real() const { return is_real_; }
  /// Floats hold every number, by rounding; an integer dtype holds the whole numbers in its range.
  [[nodiscard]] bool fits(DType dtype) const;
  /// Its bits as `dtype`, with zeros above them. A usage error unless it fits. Floats round to nearest even.
  [[nodiscard]] std::uint64_t bits(DType dtype) const;
  /// The nearest double.
  [[nodiscard]] double to_double() const;
  /// The number in decimal, for messages.
  [[nodiscard]] std::string to_string() const;

 private:
  double real_ = 0;
  std::uint64_t magnitude_ = 0;
  bool is_real_ = false, negative_ = false;
};

}  // namespace giz
