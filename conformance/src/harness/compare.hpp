// Finding the first wrong element of a result.
#pragma once

#include <optional>
#include <string>

#include "conformance/src/harness/data.hpp"

namespace giz::conformance {

/// A result may be off by `absolute` plus `relative` times the reference's magnitude.
struct Tolerance {
  double absolute = 0, relative = 0;

  /// At most that many steps of a float dtype, subnormal ones included.
  [[nodiscard]] static Tolerance ulps(DType dtype, double count);
  [[nodiscard]] Tolerance operator+(const Tolerance& other) const {
    return {absolute + other.absolute, relative + other.relative};
  }
};

struct Mismatch {
  /// The first wrong element, or -1 where the sizes or dtypes differ.
  std::int64_t at = -1;
  std::string text;
};

/// Any NaN equals any other.
[[nodiscard]] std::optional<Mismatch> compare_bits(const Data& got, const Data& want);
/// A NaN needs a NaN, and an infinity needs a reference that rounds to it.
[[nodiscard]] std::optional<Mismatch> compare_close(const Data& got, List<double> want, Tolerance tolerance);

}  // namespace giz::conformance
