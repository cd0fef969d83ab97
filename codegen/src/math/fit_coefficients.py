#!/usr/bin/env python3
"""Prints coefficients.hpp, the near-minimax polynomials of the math library. Needs NumPy.

python3 fit_coefficients.py | clang-format --assume-filename=coefficients.hpp > coefficients.hpp
"""
import math

import numpy as np

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def nodes(low, high):
    """Chebyshev points. They leave out both ends and the middle, where the quotients below are 0 / 0."""
    return (low + high) / 2 - (high - low) / 2 * np.cos(np.pi * (np.arange(1000) + 0.5) / 1000)


def minimax(columns, target):
    """Lawson's iteration: least squares, weighted again and again by the error that is left."""
    emphasis, norms = np.ones(len(target)), np.linalg.norm(columns, axis=0)
    for _ in range(150):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(columns / norms * root[:, None], target * root, rcond=None)[0] / norms
        emphasis *= np.abs(columns @ solution - target)
        emphasis /= emphasis.sum()
    return solution


def minimax_in_f32(columns, target):
    """Rounds one coefficient at a time, so that the later ones make up for it."""
    rounded = []
    for first in range(columns.shape[1]):
        rounded.append(float(np.float32(minimax(columns[:, first:], target)[0])))
        target = target - rounded[-1] * columns[:, first]
    return np.array(rounded)


def show(name, coefficients):
    print(f"inline constexpr std::array {name} = {{{', '.join(str(np.float32(c)) + 'F' for c in coefficients)}}};")


def polynomial(name, meaning, terms, variable, target, weight):
    """`weight` turns the polynomial's error into the relative error of the result."""
    columns = np.vander(variable, terms, increasing=True) * weight[:, None]
    coefficients = minimax_in_f32(columns, target * weight)
    print(f"\n/// {meaning}. Error {np.abs(columns @ coefficients - target * weight).max():.1e}.")
    show(name, coefficients)


def rational(name, meaning, terms, variable, target):
    """P / Q with Q(0) = 1 and one more term in Q. Solves P - target * Q = 0, weighted by the last round's Q."""
    powers, q = np.vander(variable, terms + 1, increasing=True), np.ones(len(target))
    for solve in [minimax] * 6 + [minimax_in_f32]:
        solution = solve(np.hstack([powers[:, :-1] / target[:, None], -powers[:, 1:]]) / q[:, None], 1 / q)
        numerator, denominator = solution[:terms], np.append(1, solution[terms:])
        q = powers @ denominator
    print(f"\n/// {meaning}. Error {np.abs(powers[:, :-1] @ numerator / q / target - 1).max():.1e}.")
    show(name + "_numerator", numerator)
    show(name + "_denominator", denominator)


print("// Polynomials P, lowest power first, and the relative errors that they cause. Written by fit_coefficients.py.")
print("#pragma once\n\n#include <array>\n\nnamespace giz::math::coefficients {")

r = nodes(-0.3467, 0.3467)
polynomial("expm1", "expm1(r) = r + r^2 P(r) for |r| <= ln(2) / 2", 5, r, (np.expm1(r) - r) / r**2, r**2 / np.expm1(r))
r = nodes(-0.5, 0.5)
polynomial("exp2", "2^r = 1 + r P(r) for |r| <= 1 / 2", 6, r, (2**r - 1) / r, r / 2**r)
f = nodes(0.5**0.5 - 1, 2**0.5 - 1)
polynomial("log1p", "log1p(f) = f + f^2 P(f) for 1 + f within a factor sqrt(2) of 1", 8, f, (np.log1p(f) - f) / f**2,
           f**2 / np.log1p(f))


def odd(name, function, formula, terms, limit):
    x = nodes(0, limit)
    polynomial(name, f"{formula} = x + x^3 P(x^2) for |x| <= {limit}", terms, x**2, (function(x) - x) / x**3,
               x**3 / function(x))


odd("log_ratio", lambda x: 2 * np.arctanh(x / 2), "log((2 + x) / (2 - x))", 3, 0.3432)
odd("sinh", np.sinh, "sinh(x)", 4, 1)
odd("asin", np.arcsin, "asin(x)", 5, 0.5)
odd("atan", np.arctan, "atan(x)", 8, 1)
odd("sin", np.sin, "sin(x)", 3, 0.83)
x = nodes(0, 0.83)
polynomial("cos", "cos(x) = 1 + x^2 P(x^2) for |x| <= 0.83", 4, x**2, (np.cos(x) - 1) / x**2, x**2 / np.cos(x))

a = nodes(0, 4)
polynomial("erf", "erf(a) = -expm1(a P(a) - a) for 0 <= a <= 4", 8, a, np.log(erfc(a)) / a + 1, a * erfc(a) / erf(a))
a = nodes(0, 10.1)
q, divisor = a / (a + 2), np.exp(-a * a) / erfc(a)
polynomial("erfc", "erfc(a) = exp(-a^2) / (1 + sqrt(pi) a + q P(q)) with q = a / (a + 2), for 0 <= a <= 10.1", 9, q,
           (divisor - 1 - float(np.float32(np.pi**0.5)) * a) / q, q / divisor)

a = nodes(0, 13.3)
tail = erfc(a / 2**0.5) / 2
rational("normal_tail", "Phi(-a) = exp(-a^2 / 2) P(a) / Q(a) for 0 <= a <= 13.3", 4, a, tail * np.exp(a * a / 2))
# Where gelu(-a) is too small for f16, only bf16 is left, and it has three bits fewer.
slack = np.clip(2.0**-14 / (a * tail), 1, 8) ** (a > 1)
polynomial("fast_normal_tail", "16 Phi(-a) = 2^P(a / 16) for 0 <= a <= 13.3; 8 times the error past f16's range", 9,
           a / 16, np.log2(16 * tail), math.log(2) / slack)

print("\n}  // namespace giz::math::coefficients")
