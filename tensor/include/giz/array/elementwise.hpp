// The elementwise functions of the Python array API standard, under its names, and their operators. All work inside
// `fuse`. Of two operands either may be a number. Those with no comment are Array's methods.
#pragma once

#include <giz/array/array.hpp>

namespace giz {

// For floats and integers.
[[nodiscard]] Array add(const Term& a, const Term& b);
[[nodiscard]] Array subtract(const Term& a, const Term& b);
[[nodiscard]] Array multiply(const Term& a, const Term& b);
[[nodiscard]] Array pow(const Term& a, const Term& b);
[[nodiscard]] Array floor_divide(const Term& a, const Term& b);
[[nodiscard]] Array remainder(const Term& a, const Term& b);
[[nodiscard]] Array maximum(const Term& a, const Term& b);
[[nodiscard]] Array minimum(const Term& a, const Term& b);
[[nodiscard]] Array negative(const Array& x);
[[nodiscard]] Array abs(const Array& x);
[[nodiscard]] Array sign(const Array& x);
[[nodiscard]] Array floor(const Array& x);
[[nodiscard]] Array ceil(const Array& x);
[[nodiscard]] Array trunc(const Array& x);
[[nodiscard]] Array round(const Array& x);
/// A copy.
[[nodiscard]] Array positive(const Array& x);
[[nodiscard]] Array square(const Array& x);
/// Raised to `low`, and then lowered to `high`. NaN wins.
[[nodiscard]] Array clip(const Array& x, const std::optional<Term>& low, const std::optional<Term>& high);

// For floats.
[[nodiscard]] Array divide(const Term& a, const Term& b);
[[nodiscard]] Array atan2(const Term& a, const Term& b);
[[nodiscard]] Array hypot(const Term& a, const Term& b);
[[nodiscard]] Array reciprocal(const Array& x);
[[nodiscard]] Array sqrt(const Array& x);
[[nodiscard]] Array exp(const Array& x);
[[nodiscard]] Array expm1(const Array& x);
[[nodiscard]] Array log(const Array& x);
[[nodiscard]] Array log1p(const Array& x);
[[nodiscard]] Array log2(const Array& x);
[[nodiscard]] Array log10(const Array& x);
[[nodiscard]] Array sin(const Array& x);
[[nodiscard]] Array cos(const Array& x);
[[nodiscard]] Array tan(const Array& x);
[[nodiscard]] Array asin(const Array& x);
[[nodiscard]] Array acos(const Array& x);
[[nodiscard]] Array atan(const Array& x);
[[nodiscard]] Array sinh(const Array& x);
[[nodiscard]] Array cosh(const Array& x);
[[nodiscard]] Array tanh(const Array& x);
[[nodiscard]] Array asinh(const Array& x);
[[nodiscard]] Array acosh(const Array& x);
[[nodiscard]] Array atanh(const Array& x);
/// log(exp(a) + exp(b)), within 4 ulp of the result or of the larger operand, whichever is further from 0.
[[nodiscard]] Array logaddexp(const Term& a, const Term& b);
/// The size of `a` with the sign of `b`.
[[nodiscard]] Array copysign(const Term& a, const Term& b);
/// The neighbour of `a`, in its own dtype, that lies toward `b`.
[[nodiscard]] Array nextafter(const Term& a, const Term& b);
/// A boolean: whether the sign is set, as it is for -0.
[[nodiscard]] Array signbit(const Array& x);

// For any dtype, giving booleans.
[[nodiscard]] Array equal(const Term& a, const Term& b);
[[nodiscard]] Array not_equal(const Term& a, const Term& b);
[[nodiscard]] Array less(const Term& a, const Term& b);
[[nodiscard]] Array less_equal(const Term& a, const Term& b);
[[nodiscard]] Array greater(const Term& a, const Term& b);
[[nodiscard]] Array greater_equal(const Term& a, const Term& b);
[[nodiscard]] Array isnan(const Array& x);
[[nodiscard]] Array isinf(const Array& x);
[[nodiscard]] Array isfinite(const Array& x);

// For booleans.
[[nodiscard]] Array logical_and(const Term& a, const Term& b);
[[nodiscard]] Array logical_or(const Term& a, const Term& b);
[[nodiscard]] Array logical_xor(const Term& a, const Term& b);
[[nodiscard]] Array logical_not(const Array& x);

// For integers and booleans.
[[nodiscard]] Array bitwise_and(const Term& a, const Term& b);
[[nodiscard]] Array bitwise_or(const Term& a, const Term& b);
[[nodiscard]] Array bitwise_xor(const Term& a, const Term& b);
[[nodiscard]] Array bitwise_invert(const Array& x);

// For integers. A count that is negative, or the width or more, shifts all bits out. Signed values shift their sign in.
[[nodiscard]] Array bitwise_left_shift(const Term& a, const Term& b);
[[nodiscard]] Array bitwise_right_shift(const Term& a, const Term& b);

// Comparisons. `<` and its kin refuse booleans, so that `0 < x < 1` is an error: write `(0 < x) & (x < 1)`.
[[nodiscard]] Array operator==(const Term& a, const Term& b);
[[nodiscard]] Array operator!=(const Term& a, const Term& b);
[[nodiscard]] Array operator<(const Term& a, const Term& b);
[[nodiscard]] Array operator<=(const Term& a, const Term& b);
[[nodiscard]] Array operator>(const Term& a, const Term& b);
[[nodiscard]] Array operator>=(const Term& a, const Term& b);

// The bitwise functions, which are also the logic of masks.
[[nodiscard]] Array operator&(const Term& a, const Term& b);
[[nodiscard]] Array operator|(const Term& a, const Term& b);
[[nodiscard]] Array operator^(const Term& a, const Term& b);
[[nodiscard]] Array operator<<(const Term& a, const Term& b);
[[nodiscard]] Array operator>>(const Term& a, const Term& b);
[[nodiscard]] Array operator~(const Array& x);

/// `remainder`, which has the divisor's sign, as in Python.
[[nodiscard]] Array operator%(const Term& a, const Term& b);

}  // namespace giz
