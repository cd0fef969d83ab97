// Polynomials P, lowest power first, and the relative errors that they cause. Written by fit_coefficients.py.
#pragma once

#include <array>

namespace giz::math::coefficients {

/// expm1(r) = r + r^2 P(r) for |r| <= ln(2) / 2. Error 1.4e-08.
inline constexpr std::array expm1 = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F, 0.0013870646F};

/// 2^r = 1 + r P(r) for |r| <= 1 / 2. Error 3.0e-09.
inline constexpr std::array exp2 = {0.6931472F, 0.24022648F, 0.0555036F, 0.009618506F, 0.0013390806F, 0.00015326461F};

/// log1p(f) = f + f^2 P(f) for 1 + f within a factor sqrt(2) of 1. Error 3.0e-08.
inline constexpr std::array log1p = {-0.4999999F,  0.33333948F, -0.25001782F, 0.19962151F,
                                     -0.16570109F, 0.14916925F, -0.1430936F,  0.087394305F};

/// log((2 + x) / (2 - x)) = x + x^3 P(x^2) for |x| <= 0.3432. Error 8.1e-10.
inline constexpr std::array log_ratio = {0.08333347F, 0.012492995F, 0.0023336585F};

/// sinh(x) = x + x^3 P(x^2) for |x| <= 1. Error 3.0e-10.
inline constexpr std::array sinh = {0.16666667F, 0.0083333105F, 0.00019842896F, 2.7822132e-06F};

/// asin(x) = x + x^3 P(x^2) for |x| <= 0.5. Error 4.9e-09.
inline constexpr std::array asin = {0.16666752F, 0.074953094F, 0.04546915F, 0.024184778F, 0.042158306F};

/// atan(x) = x + x^3 P(x^2) for |x| <= 1. Error 1.7e-08.
inline constexpr std::array atan = {-0.33333153F,  0.19993769F,  -0.14211024F, 0.10665893F,
                                    -0.075519934F, 0.043209426F, -0.01636652F, 0.0029203598F};

/// sin(x) = x + x^3 P(x^2) for |x| <= 0.83. Error 6.2e-09.
inline constexpr std::array sin = {-0.1666665F, 0.008331838F, -0.00019473334F};

/// cos(x) = 1 + x^2 P(x^2) for |x| <= 0.83. Error 2.2e-10.
inline constexpr std::array cos = {-0.5F, 0.041666638F, -0.0013886951F, 2.4392228e-05F};

/// erf(a) = -expm1(a P(a) - a) for 0 <= a <= 4. Error 3.9e-08.
inline constexpr std::array erf = {-0.12837921F,    -0.63661623F,   -0.10281739F,   0.01933354F,
                                   -0.00022703382F, -0.0012328629F, 0.00037303075F, -3.943392e-05F};

/// erfc(a) = exp(-a^2) / (1 + sqrt(pi) a + q P(q)) with q = a / (a + 2), for 0 <= a <= 10.1. Error 4.0e-08.
inline constexpr std::array erfc = {-1.2881571F, -0.19474256F, 0.34645918F, 0.43160245F, -0.3709796F,
                                    1.0986768F,  -2.4421003F,  1.9455229F,  -0.52607113F};

/// Phi(-a) = exp(-a^2 / 2) P(a) / Q(a) for 0 <= a <= 13.3. Error 3.7e-07.
inline constexpr std::array normal_tail_numerator = {0.49999982F, 0.3606305F, 0.11876351F, 0.016866177F};
inline constexpr std::array normal_tail_denominator = {1.0F, 1.519128F, 0.94975626F, 0.29748118F, 0.04228268F};

/// 16 Phi(-a) = 2^P(a / 16) for 0 <= a <= 13.3; 8 times the error past f16's range. Error 4.6e-05.
inline constexpr std::array fast_normal_tail = {2.9999335F, -18.405687F, -117.85683F, -214.78317F, 521.1273F,
                                                -876.6848F, 943.8003F,   -577.5696F,  151.725F};

}  // namespace giz::math::coefficients
