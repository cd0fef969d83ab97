// Small integer helpers.
#pragma once

#include <concepts>
#include <type_traits>

namespace giz {

/// For a >= 0 and b > 0.
template <std::integral T>
[[nodiscard]] constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

template <std::integral T>
[[nodiscard]] constexpr T round_up(T a, std::type_identity_t<T> multiple) {
  return ceil_div(a, multiple) * multiple;
}

template <std::integral T>
[[nodiscard]] constexpr bool is_power_of_two(T a) {
  return a > 0 && (a & (a - 1)) == 0;
}

}  // namespace giz
