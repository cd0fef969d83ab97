// Each elementwise method of Array beside what it should give, worked out on the host in 64 bits.
#pragma once

#include <giz/array.hpp>

#include "conformance/src/harness/data.hpp"

namespace giz::conformance {

/// It holds every i64 and every u64.
__extension__ using Whole = __int128;

struct ReferenceOperation {
  std::string_view name;
  Array (Array::*of_one)() const = nullptr;
  Array (Array::*of_two)(const Term&) const = nullptr;
  /// Null where it does not take that kind of dtype. With one operand, the second is ignored.
  double (*real)(double, double) = nullptr;
  Whole (*whole)(Whole, Whole) = nullptr;
  /// The error that an f32 result may have. 0 is the nearest value.
  double ulps = 0;
  bool gives_boolean = false;

  [[nodiscard]] Array run(const Array& a, const Term& b) const {
    return of_one != nullptr ? (a.*of_one)() : (a.*of_two)(b);
  }
};

/// exp, sin and the like, of one float.
[[nodiscard]] const std::vector<ReferenceOperation>& reference_functions();
/// All others that take floats.
[[nodiscard]] const std::vector<ReferenceOperation>& reference_arithmetic();

/// Element by element, rounded or wrapped to the operands' dtype.
[[nodiscard]] Data reference_result(const ReferenceOperation& operation, const Data& a, const Data& b);
[[nodiscard]] Data reference_cast(const Data& data, DType dtype);

}  // namespace giz::conformance
