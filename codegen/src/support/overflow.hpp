// Arithmetic that tells when it overflows. `result` then means nothing.
#pragma once

#include <cstdint>

namespace giz {

[[nodiscard]] inline bool add_overflows(std::int64_t a, std::int64_t b, std::int64_t& result) {
  result = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  return ((a ^ result) & (b ^ result)) < 0;
}

[[nodiscard]] inline bool multiply_overflows(std::int64_t a, std::int64_t b, std::int64_t& result) {
#ifdef __GNUC__
  return __builtin_mul_overflow(a, b, &result);
#else
  result = static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  return a == -1 ? b == INT64_MIN : a != 0 && result / a != b;
#endif
}

}  // namespace giz
