// The math library, in the interpreter. bench/accuracy makes the same comparison for every f32, on a device.
#include <functional>
#include <span>
#include <vector>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/ir/module.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/math_accuracy.hpp"

namespace giz::test {

// GoogleTest prints a parameter with this.
void PrintTo(const MathFunction& function, std::ostream* out) { *out << function.name; }

namespace {

using Floats = std::vector<float>;
using Formula = std::function<Value(Value, Value)>;
constexpr float infinity = std::numeric_limits<float>::infinity();

/// formula(x, y) for each pair, `elements` at a time in each thread.
Floats evaluate(const Formula& formula, Floats x, Floats y = {}, int elements = 4) {
  constexpr int threads = 128;
  const std::size_t count = x.size(), padded = round_up<std::size_t>(count, threads * elements);
  x.resize(padded);
  y.resize(padded);
  Builder k("math", threads);
  const Memory first = k.output(DType::f32), second = k.input(DType::f32);
  const Value at = k.global_index() * elements, a = first.load_vector(at, elements, Alignment::element);
  first.store_vector(at, formula(a, second.load_vector(at, elements, Alignment::element)), Alignment::element);
  const Program program = k.finish();
  const std::span<std::byte> buffers[] = {std::as_writable_bytes(std::span(x)), std::as_writable_bytes(std::span(y))};
  ir::interpret(ir::module_of(program).view(), {.blocks = std::ssize(x) / threads / elements, .buffers = buffers});
  x.resize(count);
  return x;
}

Floats evaluate(Value (*function)(Operand), Floats x) {
  return evaluate([&](Value a, Value) { return function(a); }, std::move(x));
}

testing::AssertionResult same_bits(const Floats& found, const Floats& expected) {
  for (std::size_t at = 0; at < expected.size(); ++at) {
    const bool both_nan = std::isnan(found.at(at)) && std::isnan(expected[at]);
    if (!both_nan && std::bit_cast<std::uint32_t>(found[at]) != std::bit_cast<std::uint32_t>(expected[at]))
      return testing::AssertionFailure() << formatted("element {} is {}, not {}", at, found[at], expected[at]);
  }
  return testing::AssertionSuccess();
}

Floats with_both_signs(Floats numbers) {
  for (std::size_t at = 0, count = numbers.size(); at < count; ++at) numbers.push_back(-numbers[at]);
  return numbers;
}

const Floats& special_values() {
  static const Floats values = with_both_signs({0, 0x1p-149F, 1e-40F, 0x1p-126F, 0.5F, 0x1.fffffep-1F, 1, 2, 2.5F, 3,
                                                0x1p24F - 1, 0x1p24F, 1e30F, 0x1.fffffep127F, infinity, NAN});
  return values;
}

const Floats& samples() {
  static const Floats values = [] {
    Floats numbers;
    // A stride through all bit patterns, and a finer one where the functions bend.
    for (std::uint32_t bits = 0; bits < 0x80000000; bits += 131101) numbers.push_back(std::bit_cast<float>(bits));
    for (std::uint32_t bits = 0x3C000000; bits < 0x43000000; bits += 5003)
      numbers.push_back(std::bit_cast<float>(bits));
    // Where a formula gives way to another or a result leaves the normal range; then floats near multiples of pi / 2.
    for (const float edge :
         {0x1p-126F, 0x1p-100F, 0x1p-25F,   0.5F,       0.96875F,   1.0F,       1.03125F,       2.0F,          4.0F,
          9.1945F,   10.0F,     13.146F,    87.33654F,  88.72284F,  89.41599F,  91.85677F,      126.0F,        128.0F,
          0x1p20F,   0x1p30F,   1.5707964F, 3.1415927F, 252.89821F, 505.79642F, 21999384576.0F, 0x1.f37c8ap95F}) {
      for (int step = -8; step <= 8; ++step) numbers.push_back(std::bit_cast<float>(std::bit_cast<int>(edge) + step));
    }
    numbers = with_both_signs(numbers);
    numbers.insert(numbers.end(), special_values().begin(), special_values().end());
    return numbers;
  }();
  return values;
}

void expect_accurate(const MathFunction& function, const Floats& x, const Floats& y) {
  const Floats found = evaluate(function.build, x, y);
  for (std::size_t at = 0; at < x.size(); ++at) {
    const double want = function.exact(x[at], y[at]);
    ASSERT_LE(error_in_ulp(function.ulp, x[at], found[at], want), function.limit)
        << formatted("{} of {}, {} is {}, not {}", function.name, x[at], y[at], found[at], want);
  }
}

class EachFunction : public testing::TestWithParam<MathFunction> {};
INSTANTIATE_TEST_SUITE_P(Math, EachFunction, testing::ValuesIn(math_functions), testing::PrintToStringParamName());

TEST_P(EachFunction, IsWithinItsLimit) {
  const MathFunction& function = GetParam();
  expect_accurate(function, samples(), evaluate([&](Value x, Value) { return partner_of(function, x); }, samples()));
  if (function.partner == nullptr) return;
  for (const float y : special_values())
    expect_accurate(function, special_values(), Floats(special_values().size(), y));
}

TEST_P(EachFunction, IsCorrectlyRoundedAtZerosAndInfinities) {
  const MathFunction& function = GetParam();
  const Floats limits = with_both_signs({0, infinity});
  Floats x, y, expected;
  for (const float limit : limits) {
    for (const float other : function.partner != nullptr ? special_values() : limits) {
      x.insert(x.end(), {limit, other});
      y.insert(y.end(), {other, limit});
    }
  }
  for (std::size_t at = 0; at < x.size(); ++at) expected.push_back(static_cast<float>(function.exact(x[at], y[at])));
  EXPECT_TRUE(same_bits(evaluate(function.build, x, y), expected));
}

TEST_P(EachFunction, GivesTheSameBitsAloneAndInVectors) {
  const Floats &x = special_values(), y(x.rbegin(), x.rend()), alone = evaluate(GetParam().build, x, y, 1);
  for (const int elements : {3, 8}) EXPECT_TRUE(same_bits(evaluate(GetParam().build, x, y, elements), alone));
}

TEST_P(EachFunction, RoundsHalfFloatsOnce) {
  Floats x, y;
  for (int step = -250; step < 250; ++step) {
    x.push_back(static_cast<float>(step) / 64);  // Exact in both types.
    y.push_back(static_cast<float>(step % 7) / 2);
  }
  const auto build = GetParam().build;
  for (const DType half : {DType::f16, DType::bf16}) {
    const auto in_half = [&](Value a, Value b) {
      const Value result = build(cast(a, half), cast(b, half));
      EXPECT_EQ(result.dtype(), half);
      return cast(result, DType::f32);
    };
    const auto rounded = [&](Value a, Value b) { return cast(cast(build(a, b), half), DType::f32); };
    EXPECT_TRUE(same_bits(evaluate(in_half, x, y), evaluate(rounded, x, y)));
  }
}

TEST_P(EachFunction, RefusesIntegersAndBooleans) {
  Builder k("wrong", 1);
  const std::string problem = formatted(" {}: it takes floats", GetParam().name);
  for (const Value& x : {k.thread(), k.thread() == 0})
    EXPECT_TRUE(throws(Kind::usage, {problem, "Cast to f32"}, [&] { return GetParam().build(x, x); }));
}

TEST(Math, TheCallersLineIsOnErrorsAndOnEveryOperation) {
  Builder k("lines", 1);
  const Value whole = k.thread(), real = k.scalar(DType::f32), half = k.scalar(DType::f16);
  EXPECT_TRUE(throws(Kind::usage, {formatted("math_test.cpp:{}", __LINE__)}, [&] { return exp(whole); }));
  EXPECT_TRUE(throws(Kind::usage, {"pow", "mixes f32 and f16"}, [&] { return pow(real, half); }));
  EXPECT_TRUE(throws(Kind::usage, {"hypot", "numbers alone"}, [&] { return hypot(3.0, 4.0); }));
  k.output(DType::f32).store(0, pow(2, sin(real)));
  const Program program = k.finish();
  for (const ir::SourceLine& line : ir::module_of(program).lines)
    EXPECT_TRUE(std::string_view(line.file).ends_with("math_test.cpp")) << line.file;
}

TEST(Math, OnlyTheFastFormsUseApproximateOperations) {
  for (const MathFunction& function : math_functions) {
    Builder k("operations", 1);
    const Value x = k.scalar(DType::f32);
    k.output(DType::f32).store(0, function.build(x, x));
    const Program program = k.finish();
    const auto is_plain = [](const ir::Instruction& row) { return ir::info_of(row.op).tier == ir::Tier::plain; };
    EXPECT_EQ(std::ranges::all_of(ir::module_of(program).instructions, is_plain), !function.name.starts_with("fast_"))
        << function.name;
  }
}

TEST(Math, ResultsThatPeopleKnowAreExact) {
  EXPECT_TRUE(same_bits(evaluate(tanh, {44, 50, -1000}), {1, 1, -1}));
  EXPECT_TRUE(same_bits(evaluate(gelu, {11, 20}), {11, 20}));
  EXPECT_TRUE(same_bits(evaluate(exp, {0, -200}), {1, 0}));
  EXPECT_TRUE(same_bits(evaluate(exp2, {-149, -1, 10, 127}), {0x1p-149F, 0.5F, 1024, 0x1p127F}));
  EXPECT_TRUE(same_bits(evaluate(log2, {0x1p-149F, 0.5F, 1024}), {-149, -1, 10}));
  EXPECT_TRUE(same_bits(evaluate(log10, {10, 100, 1000, 1e4F, 1e5F, 1e6F, 1e9F}), {1, 2, 3, 4, 5, 6, 9}));
  EXPECT_TRUE(same_bits(evaluate(cbrt, {27, -1000, 0.125F}), {3, -10, 0.5F}));
  EXPECT_TRUE(same_bits(evaluate(atan, {1}), {0.78539819F}));
  EXPECT_TRUE(same_bits(evaluate([](Value x, Value y) { return hypot(x, y); }, {3, 5}, {-4, 12}), {5, 13}));
}

TEST(Math, WholePowersThatFitAreExact) {
  Floats bases = {-2}, exponents = {0.5F}, powers = {NAN};
  for (int base = -100; base <= 100; ++base) {
    for (int exponent = 0; exponent < 24 && std::pow(std::abs(base), exponent) < 1 << 24; ++exponent) {
      bases.push_back(static_cast<float>(base));
      exponents.push_back(static_cast<float>(exponent));
      powers.push_back(static_cast<float>(std::pow(base, exponent)));
    }
  }
  EXPECT_TRUE(same_bits(evaluate([](Value x, Value y) { return pow(x, y); }, bases, exponents), powers));
}

TEST(Math, ARotaryEmbeddingAtALatePosition) {
  EXPECT_NEAR(evaluate(cos, {131071})[0], -0.817983, 1e-6);
  EXPECT_NEAR(evaluate(sin, {131071})[0], -0.575242, 1e-6);
}

TEST(Math, TheMeasureOfErrorSeesEachKindOfMistake) {
  EXPECT_EQ(error_in_ulp(Ulp::f32, 1, 1 + 0x1p-21F, 1), 4);
  EXPECT_EQ(error_in_ulp(Ulp::half, 1, 1 + 0x1p-10F, 1), 1);
  EXPECT_EQ(error_in_ulp(Ulp::half, 1, 0x1.02p-100F, 0x1p-100), 1);
  EXPECT_EQ(error_in_ulp(Ulp::f32, 1, 0, 0x1p-126), 0x1p23);
  for (const auto& [got, want] : {std::pair{0.0F, -0.0}, {NAN, 1.0}, {1.0F, NAN}, {1e-45F, 0.0}, {3e38F, HUGE_VAL}})
    EXPECT_EQ(error_in_ulp(Ulp::f32, 1, got, want), HUGE_VAL) << got << " for " << want;
}

}  // namespace
}  // namespace giz::test
