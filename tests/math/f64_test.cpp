// The math library in f64, in the interpreter, beside the host's long double functions.
#include <cfloat>
#include <iostream>
#include <map>
#include <random>
#include <span>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/module.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tests/support/effort.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/math_accuracy.hpp"

namespace giz::test::in_f64 {
namespace {

using Doubles = std::vector<double>;
using Long = long double;

Long sigmoid_of(Long x) { return 1 / (1 + std::exp(-x)); }
Long gated(Long x, Long gate) { return gate == 0 ? -0.0L : x * gate; }
/// sqrt(x^2 - 1), with no cancellation.
Long leg(Long x) { return std::sqrt((std::abs(x) - 1) * (std::abs(x) + 1)); }

// clang-format off
#define GIZ_EXACT(name, formula) {#name, [](Long x, [[maybe_unused]] Long y) -> Long { return formula; }}
#define GIZ_STANDARD(name) GIZ_EXACT(name, std::name(x))
const std::map<std::string_view, Long (*)(Long, Long)> exact_functions = {
    GIZ_STANDARD(exp), GIZ_STANDARD(exp2), GIZ_STANDARD(expm1), GIZ_STANDARD(log), GIZ_STANDARD(log1p),
    GIZ_STANDARD(log2), GIZ_STANDARD(log10), GIZ_STANDARD(cbrt), GIZ_STANDARD(sin), GIZ_STANDARD(cos), GIZ_STANDARD(tan),
    GIZ_STANDARD(asin), GIZ_STANDARD(acos), GIZ_STANDARD(atan), GIZ_STANDARD(sinh), GIZ_STANDARD(cosh),
    GIZ_STANDARD(tanh), GIZ_STANDARD(asinh), GIZ_STANDARD(acosh), GIZ_STANDARD(atanh), GIZ_STANDARD(erf),
    GIZ_STANDARD(erfc),
    GIZ_EXACT(rsqrt, 1 / std::sqrt(x)),
    GIZ_EXACT(cot, 1 / std::tan(x)),
    GIZ_EXACT(sec, 1 / std::cos(x)),
    GIZ_EXACT(csc, 1 / std::sin(x)),
    GIZ_EXACT(acot, std::atan(1 / x)),
    GIZ_EXACT(asec, std::atan2(leg(x), std::copysign(1.0L, x))),
    GIZ_EXACT(acsc, std::atan2(std::copysign(1.0L, x), leg(x))),
    GIZ_EXACT(coth, 1 / std::tanh(x)),
    GIZ_EXACT(sech, 1 / std::cosh(x)),
    GIZ_EXACT(csch, 1 / std::sinh(x)),
    GIZ_EXACT(acoth, std::copysign(std::log1p(2 / (std::abs(x) - 1)) / 2, x)),
    GIZ_EXACT(asech, std::log1p((1 - x + std::sqrt((1 - x) * (1 + x))) / x)),
    GIZ_EXACT(acsch, std::asinh(1 / x)),
    GIZ_EXACT(sigmoid, sigmoid_of(x)),
    GIZ_EXACT(silu, gated(x, sigmoid_of(x))),
    GIZ_EXACT(gelu, gated(x, std::erfc(-x / std::numbers::sqrt2_v<Long>) / 2)),
    GIZ_EXACT(gelu_tanh, gated(x, sigmoid_of(std::sqrt(8 / std::numbers::pi_v<Long>) * (x + 0.044715L * x * x * x)))),
    GIZ_EXACT(pow, std::pow(x, y)),
    GIZ_EXACT(atan2, std::atan2(x, y)),
    GIZ_EXACT(hypot, std::hypot(x, y)),
};
#undef GIZ_STANDARD
#undef GIZ_EXACT
// clang-format on

Doubles computed(Value (*formula)(Value, Value), Doubles x, Doubles y) {
  constexpr int threads = 128, elements = 4;
  const std::size_t count = x.size();
  x.resize(round_up<std::size_t>(count, threads * elements));
  y.resize(x.size());
  Builder k("math", threads);
  const Memory first = k.output(DType::f64), second = k.input(DType::f64);
  const Value at = k.global_index() * elements, a = first.load_vector(at, elements);
  first.store(at, formula(a, second.load_vector(at, elements)));
  const Program program = k.finish();
  const std::span<std::byte> buffers[] = {std::as_writable_bytes(std::span(x)), std::as_writable_bytes(std::span(y))};
  ir::interpret(ir::module_of(program).view(), {.blocks = std::ssize(x) / threads / elements, .buffers = buffers});
  x.resize(count);
  return x;
}

/// As error_in_ulp, for f64.
double ulps_off(double got, Long want) {
  if (std::isnan(want) || std::isnan(got)) return std::isnan(want) && std::isnan(got) ? 0 : HUGE_VAL;
  if (std::signbit(want) != std::signbit(got)) return HUGE_VAL;
  if (want == 0 || std::isinf(want)) return got == want ? 0 : HUGE_VAL;
  const Long overflow = 0x1p1024L, size = std::min(std::abs(want), overflow);
  const Long found = std::min<Long>(std::abs(got), overflow);
  if (size < DBL_MIN && found <= DBL_MIN) return 0;
  return static_cast<double>(std::ldexp(std::abs(found - size), 52 - std::clamp(std::ilogb(size), -1022, 1023)));
}

Doubles specials() {
  Doubles numbers;
  for (const double number : {0.0, DBL_TRUE_MIN, 1e-310, DBL_MIN, 0.5, 1 - 0x1p-53, 1.0, 2.0, 2.5, 3.0, 0x1p53 - 1,
                              0x1p53, 1e300, DBL_MAX, HUGE_VAL, std::nan("")})
    numbers.insert(numbers.end(), {number, -number});
  return numbers;
}

struct Arguments {
  Doubles x, y;
};

Arguments arguments_for(const MathFunction& function) {
  std::mt19937_64 random(64);  // NOLINT(cert-msc51-cpp): each run is to be the same.
  const auto noise = [&] { return static_cast<double>(static_cast<std::int64_t>(random())) * 0x1p-63; };
  Arguments all;
  for (std::int64_t round = rounds(2000, 100'000); round > 0; --round) {
    // Any bits, where the functions bend, near 1, and out to where exponentials overflow.
    const double sign = std::copysign(1, noise());
    all.x.insert(all.x.end(), {std::bit_cast<double>(random()), sign * std::exp2(6 * noise()), 2 * noise(),
                               sign * (1 + std::ldexp(noise(), -static_cast<int>(random() % 52))),
                               (round % 2 == 0 ? 40 : 760) * noise()});
  }
  // Where a formula gives way to another or a result leaves the normal range; then the nearest to multiples of pi / 2.
  for (const double edge : {DBL_MIN,
                            0x1p-900,
                            0x1p-54,
                            0.5,
                            1.0,
                            2.0,
                            20.0,
                            26.5432,
                            37.5,
                            708.3964185322641,
                            709.782712893384,
                            710.4758600739439,
                            1022.0,
                            1024.0,
                            0x1p30,
                            0x1p40,
                            0x1p60,
                            std::numbers::pi / 2,
                            std::numbers::pi,
                            0x1.6c6cbc45dc8dep5,
                            0x1.b951f1572eba5p23,
                            0x1.6ac5b262ca1ffp849}) {
    for (int step = -4; step <= 4; ++step) {
      const auto number = std::bit_cast<double>(std::bit_cast<std::int64_t>(edge) + step);
      all.x.insert(all.x.end(), {number, -number});
    }
  }
  for (const double x : all.x) {
    // Powers span the whole range and a little more. A neighbour is mostly of the size of x.
    const double spread = noise(), exponent = spread * 1085 / std::log2(std::abs(x));
    all.y.push_back(function.name != "pow" ? x * spread * spread * spread * 8
                    : x < 0                ? std::round(exponent)
                                           : exponent);
  }
  for (const double x : specials()) {
    for (const double y : function.partner != nullptr ? specials() : Doubles{0}) {
      all.x.push_back(x);
      all.y.push_back(y);
    }
  }
  return all;
}

TEST(MathInF64, EachFunctionIsWithinItsLimit) {
  if (LDBL_MANT_DIG < 64) GTEST_SKIP() << "long double is no wider than double";
  for (const MathFunction& function : math_functions) {
    if (function.name.starts_with("fast_")) continue;
    const auto [x, y] = arguments_for(function);
    const Doubles found = computed(function.build, x, y);
    const auto exact = exact_functions.at(function.name);
    double worst = 0;
    std::size_t worst_at = 0;
    for (std::size_t at = 0; at < x.size(); ++at) {
      const Long want = exact(x[at], y[at]);
      const double error = ulps_off(found[at], want);
      if (error > worst) std::tie(worst, worst_at) = std::pair(error, at);
      if ((x[at] == 0 || std::isinf(x[at])) && !std::isnan(want)) {
        EXPECT_EQ(found[at], static_cast<double>(want)) << function.name << " of " << x[at] << ", " << y[at];
      }
    }
    const std::string report = formatted("{}: {:.2f} ulp at {}, {}", function.name, worst, x[worst_at], y[worst_at]);
    EXPECT_LE(worst, function.limit) << report;
    std::cout << report << '\n';
  }
}

TEST(MathInF64, ResultsThatPeopleKnowAreExact) {
  EXPECT_EQ(computed([](Value x, Value) { return exp2(x); }, {-1074, 10, 1023}, {}),
            Doubles({0x1p-1074, 1024, 0x1p1023}));
  EXPECT_EQ(computed([](Value x, Value) { return log2(x); }, {0x1p-1074, 1024}, {}), Doubles({-1074, 10}));
  EXPECT_EQ(computed([](Value x, Value) { return log10(x); }, {10, 1e3, 1e15, 1e22}, {}), Doubles({1, 3, 15, 22}));
  EXPECT_EQ(computed([](Value x, Value) { return cbrt(x); }, {27, -1000, 0x1p-1074}, {}), Doubles({3, -10, 0x1p-358}));
  EXPECT_EQ(computed([](Value x, Value y) { return hypot(x, y); }, {3, 5}, {-4, 12}), Doubles({5, 13}));

  Doubles bases, exponents, powers;
  for (double base = -100; base <= 100; ++base) {  // NOLINT(cert-flp30-c): these are whole.
    double power = 1;
    for (int exponent = 0; exponent < 53 && std::abs(power) < 0x1p53; ++exponent, power *= base) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(power);
    }
  }
  const Doubles found = computed([](Value x, Value y) { return pow(x, y); }, bases, exponents);
  for (std::size_t at = 0; at < found.size(); ++at)
    EXPECT_EQ(found[at], powers[at]) << bases[at] << '^' << exponents[at];
}

TEST(MathInF64, TheFastFormsRefuseIt) {
  Builder k("wide", 1);
  const Value x = k.scalar(DType::f64);
  EXPECT_TRUE(throws(Kind::usage, {"fast_gelu", "does not take f64"}, [&] { return fast_gelu(x); }));
  EXPECT_TRUE(throws(Kind::usage, {"fast_exp2", "does not take f64"}, [&] { return fast_exp2(x); }));
}

TEST(MathInF64, TheMeasureOfErrorSeesEachKindOfMistake) {
  EXPECT_EQ(ulps_off(1 + 0x1p-50, 1), 4);
  EXPECT_EQ(ulps_off(0, DBL_MIN), 0x1p52);
  for (const auto& [got, want] : {std::pair{0.0, -0.0}, {NAN, 1}, {1, NAN}, {DBL_TRUE_MIN, 0}, {DBL_MAX, HUGE_VAL}})
    EXPECT_EQ(ulps_off(got, want), HUGE_VAL) << got << " for " << want;
}

}  // namespace
}  // namespace giz::test::in_f64
