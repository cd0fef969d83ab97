// The math library beside the host's double-precision functions, for the tests and for bench/accuracy.
#pragma once

#include <giz/kernel.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string_view>

namespace giz::test {

/// Whose spacing an error is counted in. `half` is f16 or bf16, whichever is finer at the true value.
enum class Ulp : std::uint8_t { f32, half };
enum class Parity : std::uint8_t { none, even, odd };

/// A function of x, or of x and y.
struct MathFunction {
  std::string_view name;
  Value (*build)(Value x, Value y);
  double (*exact)(double x, double y);
  Parity parity = Parity::none;
  double limit = 4;
  Ulp ulp = Ulp::f32;
  /// Only for functions of two: a y that is hard for this x, from noise in [-1, 1].
  Value (*partner)(Value x, Value noise) = nullptr;
};

namespace exact {

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double gated(double x, double gate) { return gate == 0 ? -0.0 : x * gate; }
inline double silu(double x) { return gated(x, sigmoid(x)); }
inline double gelu(double x) { return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2); }
inline double gelu_tanh(double x) {
  return gated(x, sigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

}  // namespace exact

/// Spreads powers over the whole range of f32, and a little past it. A negative base gets a whole exponent.
inline Value exponent_for(Value x, Value noise) {
  const Value exponent = noise * 135 / log2(abs(x));
  return select(x < 0, round(exponent), exponent);
}

/// Mostly of the size of x, so that both matter.
inline Value neighbour_of(Value x, Value noise) { return x * noise * noise * noise * 8; }

// Going through 1 / x loses up to 12 bits near 1, which a double can spare.
// clang-format off
#define GIZ_MATH_ROW(name, formula, ...)                                                \
  MathFunction{#name, [](Value x, Value) { return name(x); },                           \
               [](double x, double) -> double { return formula; }, __VA_ARGS__}
#define GIZ_MATH_ROW_OF_TWO(name, limit, partner)                                       \
  MathFunction{#name, [](Value x, Value y) { return name(x, y); },                      \
               [](double x, double y) { return std::name(x, y); }, Parity::none, limit, Ulp::f32, partner}
inline constexpr MathFunction math_functions[] = {
    GIZ_MATH_ROW(exp,            std::exp(x),         Parity::none),
    GIZ_MATH_ROW(exp2,           std::exp2(x),        Parity::none),
    GIZ_MATH_ROW(expm1,          std::expm1(x),       Parity::none),
    GIZ_MATH_ROW(log,            std::log(x),         Parity::none),
    GIZ_MATH_ROW(log1p,          std::log1p(x),       Parity::none),
    GIZ_MATH_ROW(log2,           std::log2(x),        Parity::none),
    GIZ_MATH_ROW(log10,          std::log10(x),       Parity::none),
    GIZ_MATH_ROW(rsqrt,          1 / std::sqrt(x),    Parity::none),
    GIZ_MATH_ROW(cbrt,           std::cbrt(x),        Parity::odd),
    GIZ_MATH_ROW(sin,            std::sin(x),         Parity::odd),
    GIZ_MATH_ROW(cos,            std::cos(x),         Parity::even),
    GIZ_MATH_ROW(tan,            std::tan(x),         Parity::odd),
    GIZ_MATH_ROW(cot,            1 / std::tan(x),     Parity::odd),
    GIZ_MATH_ROW(sec,            1 / std::cos(x),     Parity::even),
    GIZ_MATH_ROW(csc,            1 / std::sin(x),     Parity::odd),
    GIZ_MATH_ROW(asin,           std::asin(x),        Parity::odd),
    GIZ_MATH_ROW(acos,           std::acos(x),        Parity::none),
    GIZ_MATH_ROW(atan,           std::atan(x),        Parity::odd),
    GIZ_MATH_ROW(acot,           std::atan(1 / x),    Parity::odd),
    GIZ_MATH_ROW(asec,           std::acos(1 / x),    Parity::none),
    GIZ_MATH_ROW(acsc,           std::asin(1 / x),    Parity::odd),
    GIZ_MATH_ROW(sinh,           std::sinh(x),        Parity::odd),
    GIZ_MATH_ROW(cosh,           std::cosh(x),        Parity::even),
    GIZ_MATH_ROW(tanh,           std::tanh(x),        Parity::odd),
    GIZ_MATH_ROW(coth,           1 / std::tanh(x),    Parity::odd),
    GIZ_MATH_ROW(sech,           1 / std::cosh(x),    Parity::even),
    GIZ_MATH_ROW(csch,           1 / std::sinh(x),    Parity::odd),
    GIZ_MATH_ROW(asinh,          std::asinh(x),       Parity::odd),
    GIZ_MATH_ROW(acosh,          std::acosh(x),       Parity::none),
    GIZ_MATH_ROW(atanh,          std::atanh(x),       Parity::odd),
    GIZ_MATH_ROW(acoth,          std::atanh(1 / x),   Parity::odd),
    GIZ_MATH_ROW(asech,          std::acosh(1 / x),   Parity::none),
    GIZ_MATH_ROW(acsch,          std::asinh(1 / x),   Parity::odd),
    GIZ_MATH_ROW(erf,            std::erf(x),         Parity::odd),
    GIZ_MATH_ROW(erfc,           std::erfc(x),        Parity::none),
    GIZ_MATH_ROW(sigmoid,        exact::sigmoid(x),   Parity::none),
    GIZ_MATH_ROW(silu,           exact::silu(x),      Parity::none, 16),
    GIZ_MATH_ROW(gelu,           exact::gelu(x),      Parity::none, 16),
    GIZ_MATH_ROW(gelu_tanh,      exact::gelu_tanh(x), Parity::none, 16),
    GIZ_MATH_ROW_OF_TWO(pow,   16, exponent_for),
    GIZ_MATH_ROW_OF_TWO(atan2, 4,  neighbour_of),
    GIZ_MATH_ROW_OF_TWO(hypot, 4,  neighbour_of),
    GIZ_MATH_ROW(fast_exp,       std::exp(x),         Parity::none, 0.125, Ulp::half),
    GIZ_MATH_ROW(fast_log,       std::log(x),         Parity::none, 0.125, Ulp::half),
    GIZ_MATH_ROW(fast_sigmoid,   exact::sigmoid(x),   Parity::none, 0.125, Ulp::half),
    GIZ_MATH_ROW(fast_silu,      exact::silu(x),      Parity::none, 0.125, Ulp::half),
    GIZ_MATH_ROW(fast_gelu,      exact::gelu(x),      Parity::none, 0.125, Ulp::half),
    GIZ_MATH_ROW(fast_gelu_tanh, exact::gelu_tanh(x), Parity::none, 0.125, Ulp::half),
};
#undef GIZ_MATH_ROW
#undef GIZ_MATH_ROW_OF_TWO
// clang-format on

/// The y that a sweep pairs with x: a function of x's bits alone.
inline Value partner_of(const MathFunction& function, Value x) {
  if (function.partner == nullptr) return x;
  const Value stirred = bitcast(x, DType::u32) * 0x9E3779B1, noise = (stirred ^ stirred >> 15) * 0x85EBCA6B;
  return function.partner(x, cast(bitcast(noise, DType::i32), DType::f32) * 0x1p-31);
}

/// The error of f(x) = `got` in ulp. It is infinite for a wrong sign, a wrong NaN, or a missed zero or infinity. Where
/// the true value is subnormal, any result that is subnormal too has none.
inline double error_in_ulp(Ulp ulp, float x, float got, double want) {
  constexpr double wrong = std::numeric_limits<double>::infinity(), smallest_normal = 0x1p-126, overflow = 0x1p128;
  if (ulp == Ulp::half && x != 0 && std::abs(x) < smallest_normal) return 0;  // The hardware may take it for zero.
  if (std::isnan(want) || std::isnan(got)) return std::isnan(want) && std::isnan(got) ? 0 : wrong;
  if (std::signbit(want) != std::signbit(got)) return wrong;
  if (want == 0 || std::isinf(want)) return got == want ? 0 : wrong;
  const double size = std::min(std::abs(want), overflow), found = std::min<double>(std::abs(got), overflow);
  if (size < smallest_normal && found <= smallest_normal) return 0;

  const auto power_below = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) & 0x7FF0000000000000);
  const double binade = std::clamp(power_below, smallest_normal, overflow / 2);
  if (ulp == Ulp::f32) return std::abs(found - size) / (binade * 0x1p-23);
  const double in_f16 = binade < 0x1p16 ? std::max(binade, 0x1p-14) * 0x1p-10 : wrong;
  return std::abs(found - size) / std::min(in_f16, binade * 0x1p-7);
}

}  // namespace giz::test
