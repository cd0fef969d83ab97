// Operations on values: each in every dtype that the table of operations gives it, alone and in vectors.
#include <giz/ir/ops.hpp>

#include <cmath>
#include <limits>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/inexact.hpp"
#include "conformance/src/harness/probe.hpp"
#include "conformance/src/harness/samples.hpp"

namespace giz::conformance {
namespace {

using enum DType;
using ir::Op;

constexpr int threads = 64;
constexpr DType dtypes[] = {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f8_e4m3, f8_e5m2, f16, bf16, f32, f64};

/// How an author writes an operation.
template <class... Operands>
struct Spelling {
  Op op;
  Value (*apply)(Operands...);
};

// clang-format off
constexpr Spelling<Operand> unary_ops[] = {
    {Op::neg, giz::operator-}, {Op::abs, giz::abs}, {Op::sqrt, giz::sqrt},
    {Op::floor, giz::floor}, {Op::ceil, giz::ceil}, {Op::trunc, giz::trunc}, {Op::round, giz::round},
    {Op::bit_not, giz::operator~}, {Op::leading_zeros, giz::leading_zeros}, {Op::popcount, giz::popcount},
};

constexpr Spelling<Operand, Operand> binary_ops[] = {
    {Op::add, giz::operator+}, {Op::sub, giz::operator-}, {Op::mul, giz::operator*}, {Op::div, giz::operator/},
    {Op::rem, giz::operator%}, {Op::mul_high, giz::mul_high}, {Op::min, giz::min}, {Op::max, giz::max},
    {Op::bit_and, giz::operator&}, {Op::bit_or, giz::operator|}, {Op::bit_xor, giz::operator^},
    {Op::shift_left, giz::operator<<}, {Op::shift_right, giz::operator>>},
    {Op::equal, giz::operator==}, {Op::not_equal, giz::operator!=},
    {Op::less, giz::operator<}, {Op::less_equal, giz::operator<=},
};
// clang-format on

bool takes(Op op, DType dtype) { return ir::info_of(op).dtypes.has(dtype); }
std::string name_of(Op op) { return std::string(ir::info_of(op).name); }

/// A probe with enough threads for every pair of edge values.
class Operations : public Probe {
 public:
  Operations(Trial& trial, int elements)
      : Probe(trial, threads, (trial.thorough() ? 8192 : 2048) / (threads * elements) + 1),
        trial_(trial),
        count_(all_threads() * elements) {}

  [[nodiscard]] Value next_operand(DType dtype) {
    return operand(sample_values(trial_.random(), dtype, count_, position_++));
  }

  /// For arithmetic, where `next_operand` is for moves and conversions.
  [[nodiscard]] Value next_number(DType dtype) { return operand(sample_operands(trial_, dtype, count_, position_++)); }

  /// Some dtypes share the buffer of another, since a run takes few. The NaN of an 8-bit float is so held to its bits.
  void keep(std::string name, const Value& value) {
    const DType dtype = value.dtype();
    if (is_float8(dtype)) return result(std::move(name), bitcast(value, u8));
    if (dtype == u64) return result(std::move(name), bitcast(value, i64));
    result(std::move(name), dtype == i16 || dtype == u16 ? cast(value, u32) : value);
  }

 private:
  Trial& trial_;
  std::int64_t count_;
  int position_ = 0;
};

/// A product that overflows is then infinite, though the sum need not be.
Value is_rounded_at_most_twice(const Value& a, const Value& b, const Value& c) {
  using Limits = std::numeric_limits<float>;
  const Value product = a * b, apart = product + c, fused = fma(a, b, c);
  const Value bound = abs(product) * Limits::epsilon() + abs(apart) * Limits::epsilon() + 2 * Limits::min();
  const Value is_finite = abs(apart) < Limits::infinity();
  return (!is_finite) | (abs(fused - apart) <= bound);
}

void arithmetic(Trial& trial, DType dtype, int elements) {
  Operations probe(trial, elements);
  const Value a = probe.next_number(dtype), b = probe.next_number(dtype), c = probe.next_number(dtype);
  for (const auto& [op, apply] : unary_ops)
    if (takes(op, dtype)) probe.keep(name_of(op), apply(a));
  for (const auto& [op, apply] : binary_ops)
    if (takes(op, dtype)) probe.keep(name_of(op), apply(a, b));
  if (takes(Op::fma, dtype)) {
    if (trial.target().has_fused_fma) {
      probe.keep("fma", fma(a, b, c));
      probe.keep("the error of a product", fma(a, b, -(a * b)));
    } else {
      probe.keep("whether fma is within two roundings", is_rounded_at_most_twice(a, b, c));
    }
    probe.keep("a product and a sum, rounded apart", b * c + a);
    probe.keep("a sum in the order written", (a + c) - a);
  }
  if (takes(Op::permute_bytes, dtype)) probe.keep("permute_bytes", permute_bytes(a, b, c));
  if (takes(Op::dot_bytes, dtype)) probe.keep("dot_bytes", dot_bytes(a, b, c));
  probe.check(leeway(trial, dtype, operation_ulps));
}

/// A processor may add these in 16 bits for as long as that is safe.
void chains_of_dots(Trial& trial) {
  Operations probe(trial, 1);
  const Value a = probe.next_operand(i32), b = probe.next_operand(i32), least = (b & 0) | ~0x7F7F7F7F;
  for (const int mask : {0x0F0F0F0F, 0x3F013F01, 0x7F7F7F7F, -1}) {
    Value sum = a, lowest = b;
    for (int turn = 0; turn < 9; ++turn) {
      sum = dot_bytes(a >> turn & mask, b, sum);
      lowest = dot_bytes((a | ~(a >> turn & 1)) & mask, least, lowest);
    }
    probe.keep("a chain", sum);
    probe.keep("one of the lowest terms", lowest);
  }
  probe.check();
}

/// As a decoder of quantized weights uses it. Each result is exact in f32, so one rounding gives what two do.
void packed_fma(Trial& trial, DType dtype, int elements) {
  Operations probe(trial, elements);
  const Value word = probe.next_operand(u32);
  const auto number = [&](int first_bit) { return cast(cast(word >> first_bit & 0xFF, f32) - 100, dtype); };
  probe.keep("fast_fma", fast_fma(number(0), number(8), number(16)));
  if (trial.target().exact_f32)
    probe.keep("fast_fma of subnormals", fast_fma(bitcast(cast(word & 0xFF, u16), dtype), 0x1p15, 0));
  probe.check();
}

/// Compilers treat constants, and values that all threads share, apart from the rest.
void known_operands(Trial& trial, DType dtype) {
  Operations probe(trial, 1);
  const Value a = probe.next_number(dtype);
  const Scalar unusual = dtype == u32 ? Scalar(0xFFFFFFFF) : is_float(dtype) ? Scalar(-0.0) : Scalar(-1);
  const Value shared_by_all = probe.scalar(dtype, unusual), zero = probe.scalar(dtype, 0);
  for (const auto& [op, apply] : binary_ops) {
    if (!takes(op, dtype)) continue;
    for (const Scalar& number : {Scalar(0), Scalar(1), Scalar(7), Scalar(32), unusual})
      probe.keep(formatted("{}(x, {})", name_of(op), number.to_string()),
                 apply(a, probe.builder().constant(dtype, number)));
    if ((op == Op::div || op == Op::rem) && is_integer(dtype))
      for (const int divisor : {2, 3, 641, 1 << 30, (1 << 30) + 1, INT32_MAX})
        probe.keep(formatted("{}(x, {})", name_of(op), divisor), apply(a, divisor));
    probe.keep(formatted("{}(100, x)", name_of(op)), apply(100, a));
    probe.keep(formatted("{}(x, a scalar)", name_of(op)), apply(a, shared_by_all));
    probe.keep(formatted("{} of two scalars", name_of(op)), apply(shared_by_all, zero));
  }
  probe.check(leeway(trial, dtype, operation_ulps));
}

/// Long kernels are slow to compile, so a carried dtype meets only those of its size and those that casts go through.
bool is_worth_converting(DType from, DType to, int elements) {
  if (!is_carried_as_another(from) && !is_carried_as_another(to)) return true;
  constexpr ir::DTypes hubs = {i32, i64, f32, f64};
  return (elements == 1 || elements == 4) && (size_of(from) == size_of(to) || hubs.has(from) || hubs.has(to));
}

void conversions(Trial& trial, DType from, int elements) {
  Operations probe(trial, elements);
  const Value a = probe.next_operand(from);
  // A cast to boolean compares with zero, which a subnormal may count as.
  const bool may_flush = (from == bf16 || from == f32) && !trial.target().exact_f32;
  const Value compared = may_flush ? select(abs(a) < std::numeric_limits<float>::min(), 0, a) : a;
  for (const DType to : dtypes) {
    if (to == from || !trial.gpu().supports(to) || !is_worth_converting(from, to, elements)) continue;
    probe.keep(formatted("cast to {}", giz::name_of(to)), cast(to == boolean ? compared : a, to));
    if (takes(Op::bitcast, from) && takes(Op::bitcast, to) && size_of(from) * elements % size_of(to) == 0)
      probe.keep(formatted("bitcast to {}", giz::name_of(to)), bitcast(a, to));
  }
  probe.check();
}

void every_half(Trial& trial, DType dtype) {
  Probe probe(trial, threads, 65536 / threads);
  Data patterns(dtype, probe.all_threads());
  for (std::int64_t at = 0; at < patterns.size(); ++at) patterns.set_bits(at, static_cast<std::uint64_t>(at));
  const Value narrow = probe.operand(patterns), wide = cast(narrow, f32);
  probe.result("widened", wide);
  const Value next = cast(bitcast(cast(cast(bitcast(narrow, u16), u32) + 1, u16), dtype), f32);
  // The smallest steps of bf16 are subnormal in f32, so its ties are not found by arithmetic.
  const Value middle = dtype == bf16 ? bitcast(bitcast(wide, u32) | 0x8000, f32) : wide + (next - wide) * 0.5F;
  // A NaN's bits differ between devices, so none may be stepped from.
  const Value tie = bitcast(select(abs(middle) < std::numeric_limits<float>::infinity(), middle, 1), i32);
  for (const int offset : {-1, 0, 1})
    probe.result(formatted("narrowed from {} past the tie above it", offset), cast(bitcast(tie + offset, f32), dtype));
  probe.check();
}

void moves(Trial& trial, DType dtype, int elements) {
  Operations probe(trial, elements);
  Builder& k = probe.builder();
  const Value a = probe.next_operand(dtype), b = probe.next_operand(dtype), which = probe.next_operand(boolean);
  const Value odd = (k.thread() & 1) == 1, last = extract(a, elements - 1);
  probe.keep("select", select(which, a, b));
  probe.keep("select by one condition", select(odd, a, b));
  probe.keep("extract", last);
  probe.keep("splat", splat(last, 4));
  probe.keep("pack", pack({extract(b, 0), a, last}));

  const Variable variable = k.variable(a);
  const Value before = variable.get();
  k.when(odd, [&] { variable.set(b); });
  probe.keep("a variable", variable.get());
  probe.keep("what it held before", before);
  probe.check();
}

void constants(Trial& trial, DType dtype) {
  Probe probe(trial, 2, 1);
  const Data edges = edge_values(dtype);
  for (std::int64_t at = 0; at < edges.size(); ++at) {
    const Scalar number = dtype == i64   ? Scalar(static_cast<std::int64_t>(edges.bits(at)))
                          : dtype == u64 ? Scalar(edges.bits(at))
                                         : Scalar(edges.number(at));
    probe.result(formatted("the constant {}", edges.describe(at)), probe.builder().constant(dtype, number));
    if (at % 3 == 0) probe.result(formatted("the scalar {}", edges.describe(at)), probe.scalar(dtype, number));
  }
  probe.check();
}

void mixed_scalars(Trial& trial) {
  Probe probe(trial, 3, 2);
  // Sizes that alternate, so that wrong padding between parameters shows.
  for (const DType dtype : {i32, i64, f32, f64, i64, u8, bf16, u32, i64, i8, f16}) {
    if (!trial.gpu().supports(dtype)) continue;
    const double number = trial.random().integers(dtype, 1, 1, 100).number(0);
    probe.result(formatted("the {} {}", giz::name_of(dtype), number), probe.scalar(dtype, number));
  }
  probe.check();
}

struct Approximation {
  Op op;
  Value (*apply)(Operand);
  double (*exact)(double);
  double low, high;
  Tolerance tolerance;
};

constexpr Approximation approximations[] = {
    {Op::fast_exp2, fast_exp2, [](double x) { return std::exp2(x); }, -120, 120, {0, 0x1p-20}},
    {Op::fast_log2, fast_log2, [](double x) { return std::log2(x); }, 1e-3, 50, {0x1p-20, 0x1p-20}},
    {Op::fast_reciprocal, fast_reciprocal, [](double x) { return 1 / x; }, -1e3, 1e3, {0, 0x1p-20}},
    {Op::fast_rsqrt, fast_rsqrt, [](double x) { return 1 / std::sqrt(x); }, 1e-3, 1e3, {0, 0x1p-20}},
    {Op::fast_tanh, fast_tanh, [](double x) { return std::tanh(x); }, -10, 10, {0, 0x1p-10}},
};

void approximate(Trial& trial, int elements) {
  Probe probe(trial, threads, 4);
  std::vector<std::vector<double>> wanted;
  for (const Approximation& row : approximations) {
    Data x = trial.random().uniform(f32, probe.all_threads() * elements, row.low, row.high);
    // Softmax relies on the limits.
    std::int64_t at = 0;
    for (const double limit : {0.0, HUGE_VAL, -HUGE_VAL, std::nan("")}) x.set_number(at++, limit);
    probe.result(name_of(row.op), row.apply(probe.operand(x)));
    for (double& number : wanted.emplace_back(x.numbers())) number = row.exact(number);
  }
  probe.run();
  auto want = wanted.begin();
  for (const Approximation& row : approximations)
    trial.expect_close(name_of(row.op), probe.got(name_of(row.op)), *want++, row.tolerance);
}

}  // namespace

void add_arithmetic_cases(Suite& suite) {
  suite.add("op/chains_of_dots", Level::quick, chains_of_dots);
  for (const DType dtype : dtypes) {
    const std::string_view name = giz::name_of(dtype);
    for (const int elements : {1, 3, 4, 16}) {
      const Level level = elements == 1 || elements == 4 ? Level::quick : Level::full;
      if (level == Level::full && (is_carried_as_another(dtype) || (dtype == f64 && elements == 16))) continue;
      const std::string type = elements == 1 ? std::string(name) : formatted("{}x{}", name, elements);
      const auto add = [&](std::string_view topic, void (*body)(Trial&, DType, int)) {
        suite.add(formatted("op/{}/{}", topic, type), level, [=](Trial& trial) { body(trial, dtype, elements); });
      };
      if (takes(Op::add, dtype) || takes(Op::bit_and, dtype)) add("arithmetic", arithmetic);
      if (elements != 16 || is_float(dtype)) add("convert", conversions);
      if (elements != 16) add("move", moves);
    }
    if (takes(Op::add, dtype) && !is_carried_as_another(dtype))
      suite.add(formatted("op/known/{}", name), Level::quick, [=](Trial& trial) { known_operands(trial, dtype); });
    suite.add(formatted("op/constants/{}", name), Level::quick, [=](Trial& trial) { constants(trial, dtype); });
    if (dtype != f16 && dtype != bf16) continue;
    suite.add(formatted("op/every_value/{}", name), Level::full, [=](Trial& trial) { every_half(trial, dtype); });
    suite.add(formatted("op/approximate/{}", name), Level::quick, [=](Trial& trial) {
      for (const int elements : {1, 3}) packed_fma(trial, dtype, elements);
    });
  }
  suite.add("op/scalars", Level::quick, mixed_scalars);
  suite.add("op/approximate/f32", Level::quick, [](Trial& trial) { approximate(trial, 1); });
  suite.add("op/approximate/f32x4", Level::quick, [](Trial& trial) { approximate(trial, 4); });
}

}  // namespace giz::conformance
