// The host's fused multiply-add, with a processor's bits.
#pragma once

#include <cmath>

namespace giz {

[[nodiscard]] inline float fused_multiply_add(float a, float b, float c) { return std::fma(a, b, c); }

/// The fma of musl and of Wine gives +0 for a negative product that underflows, if +0 is added to it.
[[nodiscard]] inline double fused_multiply_add(double a, double b, double c) {
  return c == 0 && a != 0 && b != 0 ? a * b : std::fma(a, b, c);
}

}  // namespace giz
