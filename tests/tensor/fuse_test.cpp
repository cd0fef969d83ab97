// Fusion: when a body is traced, what it may do, and what a run costs.
#include <clocale>
#include <locale>

#include "tensor/src/elementwise/expression.hpp"
#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using enum DType;
using Fusion = OnCheckDevice;

TEST_F(Fusion, TakesOneLaunchAndOneAllocation) {
  const Array x = counting({4, 8}).on(gpu), row = counting({8}).on(gpu);
  const Fused f = fuse([](Array a, Array b) { return (a * b + 1).maximum(a).neg(); });
  gpu.reset_peak();
  const std::int64_t launches = gpu.stats().launches, used = gpu.used();
  const Array y = f(x, row);
  EXPECT_EQ(gpu.stats().launches, launches + 1);
  EXPECT_EQ(gpu.peak(), used + 4 * 8 * 4);
  EXPECT_EQ(floats(y).back(), -(31 * 7 + 1));
}

TEST_F(Fusion, TracesABodyThatCapturesNothingOnceForEachSetOfDtypes) {
  static std::vector<DType> traced;
  traced.clear();
  const Fused f = fuse([](const Array& x) {
    traced.push_back(x.dtype());
    return x * 2;
  });
  const Fused copy = f;  // NOLINT(performance-unnecessary-copy-initialization): the copy is what is tested.
  EXPECT_EQ(floats(f(counting({2}).on(gpu))), Floats({0, 2}));
  EXPECT_EQ(floats(copy(counting({3}).on(open_device("cpu")))), Floats({0, 2, 4}));
  EXPECT_EQ(f(counting({2}, i32).on(gpu)).dtype(), i32);
  EXPECT_EQ(traced, std::vector({f32, i32}));
}

TEST_F(Fusion, TakesEveryFormOfBody) {
  const Array x = counting({2}).on(gpu);
  EXPECT_EQ(floats(fuse([](auto a, const auto& b) { return a + b; })(x, x)), Floats({0, 2}));
  const Fused eight = fuse([](Array a, Array, Array, Array, Array, Array, Array, Array h) { return a - h; });
  EXPECT_EQ(floats(eight(x, x, x, x, x, x, x, x + 1)), Floats({-1, -1}));
  const Fused counted = fuse([](std::span<const Array> all) { return all.back() + all.size(); });
  EXPECT_EQ(floats(counted(x)), Floats({1, 2}));
  EXPECT_EQ(floats(counted(std::vector(3, x))), Floats({3, 4}));
}

TEST_F(Fusion, RefusesWhatIsNotElementwise) {
  const Array x = counting({2, 2}).on(gpu);
  EXPECT_USAGE(("transpose", "traced by fuse"), fuse([](Array a) { return a.transpose(); })(x));
  EXPECT_USAGE(("shape", "traced by fuse"), fuse([](Array a) { return a * a.shape()[0]; })(x));
  EXPECT_USAGE(("to_tensor", "traced by fuse"), fuse([](Array a) { return a * floats(a)[0]; })(x));
  EXPECT_USAGE(("concat", "traced by fuse"), fuse([](Array a) { return concat({a, a}, 0); })(x));
  EXPECT_USAGE(("exp", "is i32"), fuse([](Array a) { return a.cast(i32).exp(); })(x));
}

TEST_F(Fusion, RefusesArraysThatCrossItsBody) {
  const Array x = counting({2}).on(gpu);
  EXPECT_USAGE(("add", "`b`", "captured"), fuse([x](Array a) { return a + x; })(x));
  EXPECT_USAGE(("`result`", "captured"), fuse([captured = Array(x)](Array) { return captured; })(x));
  EXPECT_USAGE(("`result`", "empty"), fuse([](Array) { return Array(); })(x));
  EXPECT_USAGE(("captured"), fuse([x](Array a) { return fuse([a](Array b) { return a + b; })(x); })(x));

  Array kept;
  EXPECT_EQ(floats(fuse([&](Array a) { return kept = a + 1; })(x)), Floats({1, 2}));
  EXPECT_USAGE(("neg", "has returned"), -kept);
  EXPECT_USAGE(("add", "has returned"), fuse([&](Array a) { return a + kept; })(x));
}

TEST_F(Fusion, ChecksItsInputs) {
  const Array x = counting({2}).on(gpu);
  const Fused sum = fuse([](Array a, Array b) { return a + b; });
  EXPECT_USAGE(("given 1 inputs", "takes 2"), sum(x));
  EXPECT_USAGE(("no inputs"), sum());
  EXPECT_USAGE(("Fused is empty"), Fused()(x));
  EXPECT_USAGE(("`inputs[1]`", "empty"), sum(x, Array()));
  EXPECT_USAGE(("`inputs[1]`", "[3]", "[2]"), sum(x, counting({3}).on(gpu)));
  EXPECT_USAGE(("add", "i32", "f32"), sum(x, x.cast(i32)));
  EXPECT_EQ(floats(sum(x, x)), Floats({0, 2}));  // A trace that failed left nothing behind.
}

TEST_F(Fusion, SeesTheNumbersThatItCapturesAsTheyAreNowAndCompilesNothingForThem) {
  const Array x = counting({1, 8}).on(gpu), weight = Array::full(gpu, f32, {1, 8}, 1);
  float rate = 1;
  const Fused scale = fuse([&](Array a) { return a * rate + 1; });
  static Fused inner;
  inner = scale;
  const Fused outer = fuse([](Array a) { return inner(a); });
  std::int64_t compiles = 0;
  for (const float next : {2.0F, 1.0F, 0.25F}) {
    rate = next;
    for (const Array& result :
         {scale(x), scale(x.cast(f16)), outer(x), fuse([next](Array a) { return a * next + 1; })(x)})
      EXPECT_EQ(floats(result).back(), 7 * rate + 1);
    EXPECT_EQ(floats(linear(x, weight, {.then = scale})), Floats{28 * rate + 1});
    if (compiles == 0) compiles = gpu.stats().compiles;
  }
  inner = {};
  EXPECT_EQ(gpu.stats().compiles, compiles);
}

TEST_F(Fusion, TakesAnyCountOfNumbers) {
  const Fused many = fuse([](std::span<const Array> inputs) {
    Array sum = inputs[0];
    for (std::size_t at = 1; at < 200; ++at) sum = sum + inputs[at % inputs.size()] * at;
    return sum;
  });
  EXPECT_EQ(floats(many(std::vector(60, Array::full(gpu, i32, {1}, 1)))), Floats{1 + 199 * 100});
}

std::string key_of(const Fused& fused, List<DType> inputs) {
  return tensor::expression_of("test", fused, inputs).expression->key();
}

// Tunings are stored under these keys.
TEST(Expression, KeysAreStableAndTellExpressionsApart) {
  const auto scaled = [](double factor) {
    return fuse([factor](Array a, Array b) { return -(a.pow(factor) - b).gelu(); });
  };
  EXPECT_EQ(key_of(fuse([](Array a, Array b) { return b - a; }), {f32, f32}), "sub.f32(x1,x0)/f32,f32/f32");
  EXPECT_EQ(key_of(scaled(4), {bf16, bf16}), "fused.e4877eb321a2c3919111cf155b2cb983");
  EXPECT_EQ(key_of(scaled(0.7), {bf16, bf16}), key_of(scaled(0.8), {bf16, bf16}));
  EXPECT_NE(key_of(scaled(0.0), {bf16, bf16}), key_of(scaled(-0.0), {bf16, bf16}));
  EXPECT_NE(key_of(scaled(2), {bf16, bf16}), key_of(scaled(2), {f16, f16}));
}

TEST(Expression, DropsUnusedAndRepeatedSteps) {
  const Fused wasteful = fuse([](Array a) {
    const Array unused = a.sin();
    return a.exp() * a.exp();
  });
  EXPECT_EQ(key_of(wasteful, {f32}), "exp.f32(x0);mul.f32(t0,t0)/f32/f32");
}

TEST_F(Fusion, OnlyHalfResultsOutsideExactModeAreApproximated) {
  const Array x = counting({4}, bf16).on(gpu);
  const auto uses_fast_form = [&](const Array& input) {
    gpu.start_profile();
    static_cast<void>(input.gelu());
    return gpu.profile().at(0).key.ends_with(".fast");
  };
  EXPECT_TRUE(uses_fast_form(x));
  EXPECT_FALSE(uses_fast_form(x.cast(f32)));
  gpu.set_exact(true);
  EXPECT_FALSE(uses_fast_form(x));
  gpu.set_exact(false);
}

TEST(Expression, EqualOnesAreOneObjectThatGoesWithItsLastUser) {
  const auto traced = [] {
    return tensor::expression_of("test", fuse([](Array x) { return x.remainder(9973); }), {DType::i32}).expression;
  };
  tensor::SharedExpression held = traced();
  EXPECT_EQ(held, traced());
  const std::string key = held->key();
  const std::weak_ptr<const tensor::Expression> watched = std::exchange(held, nullptr);
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(traced()->key(), key);
}

TEST(Expression, NumbersIgnoreTheLocale) {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const auto source = [] {
    const Fused scale = fuse([](Array x) { return x / 0.25; });
    const tensor::Expression& expression = *tensor::expression_of("test", scale, {f32}).expression;
    Builder k("scale", 1);
    const Memory x = k.output(f32);
    x.store(0, expression.evaluate(k, {x.load(0)}, tensor::Accuracy::exact));
    return expression.key() + emit(k.finish(), "cuda:sm_90");
  };
  const std::string plain = source();
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  // The C locale changes too, where one with a decimal comma is installed.
  std::setlocale(LC_NUMERIC, "de_DE.UTF-8");
  const std::string with_comma = source();
  const Floats result = floats(fuse([](Array x) { return x * 1.5; })(Tensor::from({2}).on(open_device("cpu"))));
  std::locale::global(before);
  EXPECT_EQ(with_comma, plain);
  EXPECT_EQ(result, Floats{3});
}

}  // namespace
}  // namespace giz::test
