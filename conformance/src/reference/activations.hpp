// Activation functions in float64, straight from their definitions.
#pragma once

#include <cmath>
#include <numbers>

namespace giz::conformance {

/// x times a gate that is 0 at minus infinity, where the product would be NaN.
[[nodiscard]] inline double times_gate(double x, double gate) { return gate == 0 ? -0.0 : x * gate; }

[[nodiscard]] inline double reference_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
[[nodiscard]] inline double reference_silu(double x) { return times_gate(x, reference_sigmoid(x)); }
[[nodiscard]] inline double reference_gelu(double x) { return times_gate(x, std::erfc(-x / std::numbers::sqrt2) / 2); }

[[nodiscard]] inline double reference_gelu_tanh(double x) {
  return times_gate(x, reference_sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace giz::conformance
