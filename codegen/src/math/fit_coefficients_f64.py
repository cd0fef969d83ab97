#!/usr/bin/env python3
"""Prints coefficients_f64.hpp, the polynomials and the long constants of the math library in f64. Needs mpmath.

python3 fit_coefficients_f64.py | clang-format --assume-filename=coefficients_f64.hpp > coefficients_f64.hpp
"""
import mpmath as mp

mp.mp.prec = 200
SAMPLES = 400


def show(name, numbers):
    print(f"inline constexpr std::array {name} = {{{', '.join(repr(float(number)) for number in numbers)}}};")


def polynomial(name, meaning, terms, low, high, target, weight):
    """Interpolates at Chebyshev points. `weight` turns the polynomial's error into the relative error of the result."""
    points = [(low + high) / 2 + (high - low) / 2 * mp.cospi((at + mp.mpf(0.5)) / terms) for at in range(terms)]
    powers = mp.matrix([[x**power for power in range(terms)] for x in points])
    coefficients = [float(c) for c in mp.lu_solve(powers, [target(x) for x in points])]
    samples = [low + (high - low) * (at + mp.mpf(0.5)) / SAMPLES for at in range(SAMPLES)]
    error = max(abs((sum(c * x**power for power, c in enumerate(coefficients)) - target(x)) * weight(x)) for x in samples)
    print(f"\n/// {meaning}. Error {float(error):.1e}.")
    show(name, coefficients)


def odd(name, function, formula, terms, limit):
    polynomial(name, f"{formula} = x + x^3 P(x^2) for |x| <= {limit}", terms, 0, mp.mpf(limit) ** 2,
               lambda s: (function(mp.sqrt(s)) / mp.sqrt(s) - 1) / s, lambda s: s**1.5 / function(mp.sqrt(s)))


def in_parts(name, meaning, number, count, first=None):
    parts = [] if first is None else [first]
    while len(parts) < count:
        parts.append(float(number - mp.fsum(parts)))
    print(f"\n/// {meaning}, as a sum.")
    show(name, parts)


def erfc_divisor(q):
    a = 4 * q / (1 - q)
    return mp.exp(-a * a) / mp.erfc(a), a


def erfc_rest(t):
    divisor, a = erfc_divisor((t + 1) / 2)
    return (divisor - 1 - mp.sqrt(mp.pi) * a) / ((t + 1) / 2)


print("// Polynomials P for f64, lowest power first, and the relative errors that they cause. Then constants that need more")
print("// than 53 bits. Written by fit_coefficients_f64.py.")
print("#pragma once\n\n#include <array>\n#include <cstdint>\n\nnamespace giz::math::coefficients_f64 {")

polynomial("expm1", "expm1(r) = r + r^2 P(r) for |r| <= ln(2) / 2", 12, mp.mpf(-0.3467), mp.mpf(0.3467),
           lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r))
polynomial("exp2", "2^r = 1 + r P(r) for |r| <= 1 / 2", 12, mp.mpf(-0.5), mp.mpf(0.5), lambda r: (2**r - 1) / r,
           lambda r: r / 2**r)
polynomial("log1p", "log1p(f) = f + f^2 P(f) for 1 + f within a factor sqrt(2) of 1", 21, mp.sqrt(0.5) - 1, mp.sqrt(2) - 1,
           lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f))
polynomial("log_ratio", "log((2 + x) / (2 - x)) = x + x^3 / 12 + x^5 P(x^2) for |x| <= 0.3432", 8, 0, mp.mpf(0.3432) ** 2,
           lambda s: (2 * mp.atanh(mp.sqrt(s) / 2) / mp.sqrt(s) - 1 - s / 12) / s**2, lambda s: s**2)
odd("sinh", mp.sinh, "sinh(x)", 7, 1)
odd("asin", mp.asin, "asin(x)", 13, 0.5)
odd("atan", mp.atan, "atan(x)", 22, 1)
odd("sin", mp.sin, "sin(x)", 7, 0.79)
polynomial("cos", "cos(x) = 1 + x^2 P(x^2) for |x| <= 0.79", 7, 0, mp.mpf(0.79) ** 2,
           lambda s: (mp.cos(mp.sqrt(s)) - 1) / s, lambda s: s / mp.cos(mp.sqrt(s)))
polynomial("erf", "erf(x) = x + x P(x^2) for |x| <= 1", 13, 0, mp.mpf(1), lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1,
           lambda s: mp.sqrt(s) / mp.erf(mp.sqrt(s)))
polynomial("erfc", "erfc(a) = exp(-a^2) / (1 + sqrt(pi) a + q P(2 q - 1)) with q = a / (a + 4), for 0 <= a <= 28", 26, -1,
           mp.mpf(0.75), erfc_rest, lambda t: (t + 1) / 2 / erfc_divisor((t + 1) / 2)[0])

linear = mp.sqrt(8 / mp.pi)
in_parts("ln2", "ln(2), whose first part has 42 bits", mp.ln2, 2, float(mp.floor(mp.ln2 * 2**42) / 2**42))
in_parts("log10_2", "log10(2)", mp.log10(2), 2)
in_parts("half_pi", "pi / 2", mp.pi / 2, 3)
in_parts("gelu_linear", "sqrt(8 / pi), whose first part has 10 bits", linear, 2, float.fromhex("0x1.988p0"))
in_parts("gelu_cubic", "0.044715 sqrt(8 / pi)", mp.mpf("0.044715") * linear, 2)

WORDS, ZEROS = 19, 14
with mp.workprec(64 * WORDS + 64):
    digits = f"{int(mp.floor(mp.ldexp(2 / mp.pi, 64 * WORDS - ZEROS))):0{16 * WORDS}X}"
print(f"\n/// The bits of 2 / pi, after {ZEROS} zeros.")
words = ", ".join("0x" + digits[at : at + 16] for at in range(0, len(digits), 16))
print(f"inline constexpr std::uint64_t two_over_pi[] = {{{words}}};")
print("\n}  // namespace giz::math::coefficients_f64")
