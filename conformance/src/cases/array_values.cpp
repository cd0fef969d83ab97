// What each elementwise operation of an array computes, in each dtype that it takes.
#include <cfloat>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/inexact.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/harness/samples.hpp"
#include "conformance/src/reference/elementwise.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

constexpr DType device_dtypes[] = {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64};
constexpr double nan = NAN, inf = INFINITY;

Array array_of(const Trial& trial, DType dtype, List<double> numbers) {
  return to_array(trial.gpu(), Data::of(dtype, numbers));
}

void expect_numbers(Trial& trial, std::string_view what, const Array& got, DType dtype, List<double> want) {
  trial.expect_bits(what, got.to_tensor(), Data::of(dtype, want));
}

void expect_operation(Trial& trial, const ReferenceOperation& operation, const Data& a, const Data& b) {
  const DType dtype = a.dtype();
  const Tensor got = operation.run(to_array(trial.gpu(), a), to_array(trial.gpu(), b)).to_tensor();
  if (!is_float(dtype) || operation.ulps == 0)
    return expect_computed(trial, operation.name, got, reference_result(operation, a, b));

  std::vector<double> want = a.numbers();
  for (std::int64_t at = 0; double& number : want) number = operation.real(number, b.number(at++));
  // No bound is promised below the normal numbers. Where those count as zero, a step that scales down loses a few more.
  const double smallest = dtype == f64 ? DBL_MIN : trial.target().exact_f32 ? FLT_MIN : 0x1p-119;
  trial.expect_close(
      operation.name, got, want,
      Tolerance::ulps(dtype, size_of(dtype) >= 4 ? operation.ulps : 1) + Tolerance{.absolute = smallest});
}

void arithmetic(Trial& trial, const ReferenceOperation& operation, DType dtype) {
  const std::int64_t count = operation.of_two != nullptr ? 2503 : 503;  // Room for every pair of edge values.
  Data a = sample_operands(trial, dtype, count, 0), b = sample_operands(trial, dtype, count, 1);
  if (is_float(dtype) && !trial.target().exact_f32 &&
      (operation.name == "remainder" || operation.name == "floor_divide")) {
    // What such small numbers leave may be subnormal, and as a zero would change the result by a whole step.
    for (std::int64_t at = 0; at < count; ++at)
      if (std::fabs(b.number(at)) < FLT_MIN / FLT_EPSILON || std::fabs(a.number(at)) < FLT_MIN / FLT_EPSILON)
        b.set_number(at, 1);
  }
  expect_operation(trial, operation, a, b);
}

void function(Trial& trial, const ReferenceOperation& operation, DType dtype) {
  Data x = sample_values(trial.random(), dtype, 503);
  if (size_of(dtype) < 4 || !trial.target().exact_f32) {  // These may take a subnormal operand for zero.
    for (std::int64_t at = 0; at < x.size(); ++at)
      if (std::fabs(x.number(at)) < FLT_MIN) x.set_number(at, 0);
  }
  expect_operation(trial, operation, x, x);
}

void casts(Trial& trial, DType from) {
  const Data data = sample_values(trial.random(), from, 503);
  const Array x = to_array(trial.gpu(), data);
  for (const DType to : device_dtypes) {
    if (!trial.gpu().supports(to) || (!trial.thorough() && to != bf16 && to != i32)) continue;
    const Data want = reference_cast(data, to);
    trial.expect_bits(formatted("to {}", name_of(to)), x.cast(to).to_tensor(), want);
    trial.expect_bits(formatted("to {} on the host", name_of(to)), x.to_tensor().cast(to), want);
  }
}

/// Every code, and each tie between two with its neighbours in f32.
void float8(Trial& trial, DType dtype) {
  Data codes(dtype, 256);
  for (std::int64_t at = 0; at < codes.size(); ++at) codes.set_bits(at, static_cast<std::uint64_t>(at));
  const Array x = to_array(trial.gpu(), codes);
  trial.expect_bits("widened", x.cast(f32).to_tensor(), reference_cast(codes, f32));

  const auto expect_bytes = [&](std::string_view what, const Array& got, const Data& want) {
    trial.expect_bits(what, Data(u8, got.to_tensor().bytes()), Data(u8, want.bytes()));
  };
  std::vector<float> singles = {NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN};
  for (std::int64_t at = 0; at + 1 < codes.size(); ++at) {
    const auto tie = static_cast<float>((codes.number(at) + codes.number(at + 1)) / 2);
    singles.insert(singles.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
  }
  expect_bytes("narrowed", to_array(trial.gpu(), singles).cast(dtype), reference_cast(singles, dtype));
  expect_bytes("chosen", where(array_of(trial, boolean, {1}), x, 0), codes);
  expect_bytes("full", Array::full(trial.gpu(), dtype, {1}, -1e9), Data::of(dtype, {traits_of(dtype).lowest}));
}

void logic(Trial& trial) {
  // Any byte but 0 is true.
  const Array p = to_array(trial.gpu(), Data(boolean, Data::of(u8, {0, 0, 1, 2}).bytes()));
  const Array q = to_array(trial.gpu(), Data(boolean, Data::of(u8, {0, 255, 0, 1}).bytes()));
  expect_numbers(trial, "and", p.logical_and(q), boolean, {0, 0, 0, 1});
  expect_numbers(trial, "or", p.logical_or(q), boolean, {0, 1, 1, 1});
  expect_numbers(trial, "not", p.logical_not(), boolean, {1, 1, 0, 0});
  expect_numbers(trial, "and true", p.logical_and(true), boolean, {0, 0, 1, 1});
  expect_numbers(trial, "equal", p.equal(q), boolean, {1, 0, 0, 1});
  expect_numbers(trial, "less", p.less(q), boolean, {0, 1, 0, 0});
}

void choices(Trial& trial) {
  const Array rows = array_of(trial, boolean, {1, 0}).reshape({2, 1}), x = array_of(trial, bf16, {1, nan, -3});
  expect_numbers(trial, "two arrays", where(rows, x, array_of(trial, bf16, {7})), bf16, {1, nan, -3, 7, 7, 7});
  expect_numbers(trial, "a number first", where(rows, -inf, x), bf16, {-inf, -inf, -inf, 1, nan, -3});
  expect_numbers(trial, "two whole numbers", where(rows, 4, -5), i32, {4, -5});
  expect_numbers(trial, "two numbers", where(rows, 4, 0.5), f32, {4, 0.5});
}

void numbers_as_operands(Trial& trial) {
  const Array x = array_of(trial, f32, {1, 2, 4});
  expect_numbers(trial, "x - 1", x - 1, f32, {0, 1, 3});
  expect_numbers(trial, "1 - x", 1 - x, f32, {0, -1, -3});
  expect_numbers(trial, "i64", array_of(trial, i64, {1}) + (std::int64_t{1} << 40), i64, {0x1p40 + 1});
  expect_numbers(trial, "u64", array_of(trial, u64, {2048}) + (std::uint64_t{1} << 63), u64, {0x1p63 + 2048});
  expect_numbers(trial, "i8 wraps", array_of(trial, i8, {100, -100}) + -128, i8, {-28, 28});
  // As an f16, 2^17 would be infinite; as a bf16, 0.1 is not the f32 0.1.
  expect_numbers(trial, "carried in f32", array_of(trial, f16, {0.25}) * 0x1p17, f16, {32768});
  expect_numbers(trial, "rounded to compare", array_of(trial, bf16, {0.1, 0.2}).equal(0.1), boolean, {1, 0});
}

void creation(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  for (const DType dtype : device_dtypes) {
    if (!gpu.supports(dtype) || (!trial.thorough() && dtype != u8 && dtype != f32)) continue;
    const double value = dtype == boolean ? 1 : 101;
    expect_numbers(trial, formatted("full of {}", name_of(dtype)), Array::full(gpu, dtype, {3, 401}, value), dtype,
                   std::vector(1203, value));
    std::vector<double> counted(dtype == boolean ? 2 : size_of(dtype) == 1 ? 128 : 20011);
    for (std::size_t i = 0; i < counted.size(); ++i) counted[i] = static_cast<double>(i);
    expect_numbers(trial, formatted("arange of {}", name_of(dtype)), Array::arange(gpu, dtype, std::ssize(counted)),
                   dtype, counted);
  }
  // By way of f32 it would be a tie, and go down.
  expect_numbers(trial, "rounded once", Array::full(gpu, bf16, {}, 1 + 0x1p-8 + 0x1p-40), bf16, {1 + 0x1p-7});
  expect_numbers(trial, "no elements", Array::arange(gpu, f32, 0), f32, {});
}

/// Values that other libraries have got wrong.
void known_traps(Trial& trial) {
  const auto reals = [&](List<double> numbers) { return array_of(trial, f32, numbers); };
  const auto wholes = [&](List<double> numbers) { return array_of(trial, i32, numbers); };
  const Tolerance close = {.absolute = 1e-5};
  trial.expect_close("tanh", reals({44, 50, -1000}).tanh().to_tensor(), {1, 1, -1}, close);
  trial.expect_close("gelu", reals({11, 20}).gelu().to_tensor(), {11, 20}, close);
  trial.expect_close("pow", reals({-2, -2, -2}).pow(reals({2, 3, 0.5})).to_tensor(), {4, -8, nan}, close);

  const Array odd = reals({nan, inf, 1});
  expect_numbers(trial, "x != x", odd.not_equal(odd), boolean, {1, 0, 0});
  expect_numbers(trial, "abs(x) == inf", odd.abs().equal(inf), boolean, {0, 1, 0});
  for (const double c : {nan, -inf})
    expect_numbers(trial, "a fused constant", fuse([c](Array x) { return where(x.greater(0), x, c); })(reals({1, -1})),
                   f32, {1, c});

  const Array a = wholes({-7, 7, -7, 7, INT32_MIN, 1}), b = wholes({2, -2, -2, 2, -1, 0});
  expect_numbers(trial, "floor_divide", a.floor_divide(b), i32, {-4, -4, 3, 3, INT32_MIN, 0});
  expect_numbers(trial, "remainder", a.remainder(b), i32, {1, -1, -1, 1, 0, 0});
  // 1 / 0.1f rounds up to 10, though 0.1f is more than a tenth.
  expect_numbers(trial, "floor_divide of floats", reals({1, -1}).floor_divide(reals({0.1, 0.1})), f32, {9, -10});

  Data singles = Data::of(f32, {3.14, 1.00390625, 1.01171875, 0});
  singles.set_bits(3, 0x7F800001);
  expect_numbers(trial, "to bf16", to_array(trial.gpu(), singles).cast(bf16), bf16, {3.140625, 1, 1.015625, nan});
}

}  // namespace

void add_array_value_cases(Suite& suite) {
  const auto add = [&](const ReferenceOperation& operation, DType dtype, bool quick, auto body) {
    suite.add(formatted("array/{}/{}", operation.name, name_of(dtype)), quick ? Level::quick : Level::full,
              in_dtype(dtype, [&operation, dtype, body](Trial& trial) { body(trial, operation, dtype); }));
  };
  for (const ReferenceOperation& operation : reference_functions())
    for (const DType dtype : {f32, f16, bf16}) add(operation, dtype, dtype == f32, function);
  // The host's doubles are a reference only where it has the function itself.
  for (const ReferenceOperation& operation : reference_functions())
    for (const std::string_view name : {"exp", "log", "sin", "atan", "tanh", "erf"})
      if (operation.name == name) add(operation, f64, false, function);
  for (const ReferenceOperation& operation : reference_arithmetic())
    for (const DType dtype : device_dtypes)
      if (is_float(dtype) || (is_integer(dtype) && operation.whole != nullptr))
        add(operation, dtype, dtype == f32 || (dtype == i32 && operation.of_two != nullptr && !operation.gives_boolean),
            arithmetic);
  for (const DType from : device_dtypes)
    suite.add(formatted("array/cast/{}", name_of(from)), Level::quick,
              in_dtype(from, [from](Trial& trial) { casts(trial, from); }));
  for (const DType dtype : {f8_e4m3, f8_e5m2})
    suite.add(formatted("array/cast/{}", name_of(dtype)), Level::quick, [=](Trial& trial) { float8(trial, dtype); });
  suite.add("array/logic", Level::quick, logic);
  suite.add("array/where", Level::quick, choices);
  suite.add("array/numbers_as_operands", Level::quick, numbers_as_operands);
  suite.add("array/creation", Level::quick, creation);
  suite.add("array/known_traps", Level::quick, known_traps);
}

}  // namespace giz::conformance
