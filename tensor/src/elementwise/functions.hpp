// Elementwise functions that the kernel language lacks. They take any float that devices compute in.
#pragma once

#include <giz/kernel.hpp>

namespace giz::tensor {

[[nodiscard]] Value has_sign_bit(const Value& x);
/// `sign` may be of another float dtype.
[[nodiscard]] Value with_sign_bit_of(const Value& magnitude, const Value& sign);
/// C's nextafter.
[[nodiscard]] Value next_toward(const Value& from, const Value& to);
[[nodiscard]] Value log_add_exp(const Value& a, const Value& b);

// For integers. A count outside the width shifts all bits out, as in NumPy.
[[nodiscard]] Value shifted_left(const Value& x, const Value& count);
[[nodiscard]] Value shifted_right(const Value& x, const Value& count);

}  // namespace giz::tensor
