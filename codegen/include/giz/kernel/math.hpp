// Elementary functions of floats. They are written in the kernel language, so they give the same bits on every device.
//
// Each takes one element or a vector of f64, f32, f16 or bf16; the 16-bit types are computed in f32 and rounded once.
// An f32 or f64 result is within 4 ulp of the true value wherever that is a normal number, unless a comment says
// otherwise. Zeros, infinities and NaN give C's results.
#pragma once

#include <giz/kernel/value.hpp>

namespace giz {

// Exponentials and logarithms. expm1 is exp(x) - 1 and log1p is log(1 + x), both accurate near 0.
[[nodiscard]] Value exp(Operand x);
[[nodiscard]] Value exp2(Operand x);
[[nodiscard]] Value expm1(Operand x);
[[nodiscard]] Value log(Operand x);
[[nodiscard]] Value log1p(Operand x);
[[nodiscard]] Value log2(Operand x);
[[nodiscard]] Value log10(Operand x);

/// Within 16 ulp.
[[nodiscard]] Value pow(Operand base, Operand exponent);
// 1 / sqrt(x), the cube root, and sqrt(x * x + y * y).
[[nodiscard]] Value rsqrt(Operand x);
[[nodiscard]] Value cbrt(Operand x);
[[nodiscard]] Value hypot(Operand x, Operand y);

// In radians, of any size.
[[nodiscard]] Value sin(Operand x);
[[nodiscard]] Value cos(Operand x);
[[nodiscard]] Value tan(Operand x);
[[nodiscard]] Value cot(Operand x);
[[nodiscard]] Value sec(Operand x);
[[nodiscard]] Value csc(Operand x);

// Their inverses. atan2 is the angle of the point (x, y).
[[nodiscard]] Value asin(Operand x);
[[nodiscard]] Value acos(Operand x);
[[nodiscard]] Value atan(Operand x);
[[nodiscard]] Value atan2(Operand y, Operand x);
// atan, acos and asin of 1 / x.
[[nodiscard]] Value acot(Operand x);
[[nodiscard]] Value asec(Operand x);
[[nodiscard]] Value acsc(Operand x);

// The hyperbolic functions.
[[nodiscard]] Value sinh(Operand x);
[[nodiscard]] Value cosh(Operand x);
[[nodiscard]] Value tanh(Operand x);
[[nodiscard]] Value coth(Operand x);
[[nodiscard]] Value sech(Operand x);
[[nodiscard]] Value csch(Operand x);

// Their inverses.
[[nodiscard]] Value asinh(Operand x);
[[nodiscard]] Value acosh(Operand x);
[[nodiscard]] Value atanh(Operand x);
// atanh, acosh and asinh of 1 / x.
[[nodiscard]] Value acoth(Operand x);
[[nodiscard]] Value asech(Operand x);
[[nodiscard]] Value acsch(Operand x);

// The error function, and 1 - erf(x).
[[nodiscard]] Value erf(Operand x);
[[nodiscard]] Value erfc(Operand x);

/// 1 / (1 + exp(-x)).
[[nodiscard]] Value sigmoid(Operand x);
/// x * sigmoid(x), within 16 ulp. Like the two gelu forms, it is -0 at minus infinity.
[[nodiscard]] Value silu(Operand x);
/// x * (1 + erf(x / sqrt(2))) / 2, within 16 ulp.
[[nodiscard]] Value gelu(Operand x);
/// x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2, within 16 ulp.
[[nodiscard]] Value gelu_tanh(Operand x);

// Short forms on the hardware's approximations, for results that end in 16 bits: their error is a small part of one
// rounding to f16 or bf16. Their bits differ between devices, and numbers below 2^-126 may count as zero. None
// takes f64.
[[nodiscard]] Value fast_exp(Operand x);
[[nodiscard]] Value fast_log(Operand x);
[[nodiscard]] Value fast_sigmoid(Operand x);
[[nodiscard]] Value fast_silu(Operand x);
[[nodiscard]] Value fast_gelu(Operand x);
[[nodiscard]] Value fast_gelu_tanh(Operand x);

}  // namespace giz
