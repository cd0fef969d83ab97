// Fused expressions: where they round, how they split, and random ones against single operations and the host.
#include <algorithm>
#include <numeric>
#include <optional>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/inexact.hpp"
#include "conformance/src/reference/elementwise.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

void rounding(Trial& trial) {
  // bf16 has no 257, and i8 no 200.
  const Array x = Array::full(trial.gpu(), bf16, {1}, 256);
  const auto expect = [&](std::string_view what, const Array& got, DType dtype, double want) {
    trial.expect_bits(what, got.to_tensor(), Data::of(dtype, {want}));
  };
  expect("single operations round", x + 1 - x, bf16, 0);
  expect("fused ones do not", fuse([](Array p) { return p + 1 - p; })(x), bf16, 1);
  expect("nor does widening", fuse([](Array p) { return (p + 1).cast(f32); })(x), f32, 257);
  expect("a narrowing cast does", fuse([](Array p) { return (p + 1).cast(f32).cast(bf16) - p; })(x), bf16, 0);
  expect("integers wrap at each step",
         fuse([](Array p) { return (p * 2).floor_divide(-2); })(Array::full(trial.gpu(), i8, {1}, 100)), i8, 28);
}

void inputs_of_all_kinds(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Array keep = to_array(gpu, Data::of(boolean, {1, 0}), {2, 1}), counts = to_array(gpu, Data::of(i64, {1, 2, 3}));
  const Fused halve = fuse([](Array x) { return x / 2; });
  const Fused mixed = fuse([halve](Array mask, Array n, Array fill) { return where(mask, halve(n.cast(f16)), fill); });
  trial.expect_bits("three dtypes", mixed(keep, counts, Array::full(gpu, f16, {}, -1)).to_tensor(),
                    Data::of(f16, {0.5, 1, 1.5, -1, -1, -1}));
  trial.expect_bits("an unused input still broadcasts",
                    fuse([](Array, Array n) { return n; })(keep, counts).to_tensor(),
                    Data::of(i64, {1, 2, 3, 1, 2, 3}));
}

std::vector<Array> numbered_arrays(const Gpu& gpu, DType dtype, int count) {
  std::vector<Array> arrays;
  for (int i = 1; i <= count; ++i) arrays.push_back(Array::full(gpu, dtype, {i == 2 ? 3 : 1, 16}, i));
  return arrays;
}

Array sum_of(std::span<const Array> terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0], [](Array a, Array b) { return a + b; });
}

void many_inputs(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const auto expect = [&](std::string_view what, const Array& got, DType dtype, double want) {
    trial.expect_bits(what, got.to_tensor(), Data::of(dtype, std::vector(48, want)));
  };
  expect("40 inputs", fuse(sum_of)(numbered_arrays(gpu, f32, 40)), f32, 820);
  // More than any kernel takes. Both sums are used twice, and neither is a bf16: 3001 + 2049 is 5050.
  const Fused shared_sums = fuse([](std::span<const Array> x) {
    const Array first = sum_of(x.first(77)) - 2, second = sum_of(x.subspan(77)) + 2;
    return (first + second - 5050) * 1000 + (first - second - 900);
  });
  expect("100 inputs", shared_sums(numbered_arrays(gpu, bf16, 100)), bf16, 52);
}

/// One operation on earlier values, which start with the inputs. A comparison chooses between its own operands.
struct Step {
  const ReferenceOperation* operation;
  std::size_t first, second;
  /// Stands in place of the second operand.
  std::optional<double> number;
};

class RandomExpression {
 public:
  RandomExpression(Random& random, DType dtype, std::size_t inputs) {
    // Only what is correctly rounded, so that every result can be held to its bits.
    std::vector<const ReferenceOperation*> pool;
    for (const ReferenceOperation& operation : reference_arithmetic())
      if (is_float(dtype) ? operation.ulps == 0 : operation.whole != nullptr)
        pool.insert(pool.end(), operation.of_two != nullptr && !operation.gives_boolean ? 3 : 1, &operation);
    for (std::size_t values = inputs, end = 2 * inputs + random.next() % 3; values < end; ++values) {
      // A chain through each input in turn, and then through any value.
      const std::size_t step = values - inputs;
      const auto below = [&](std::size_t count) { return static_cast<std::size_t>(random.next() % count); };
      steps_.push_back({pool[below(pool.size())], values - 1, step < inputs ? step : below(values), {}});
      if (random.next() % 4 == 0) steps_.back().number = static_cast<double>(random.next() % 7);
    }
  }

  /// Fused, if the inputs are being traced.
  Array operator()(std::span<const Array> inputs) const {
    std::vector<Array> values(inputs.begin(), inputs.end());
    for (const Step& step : steps_) {
      const Array a = values[step.first];
      const Term b = step.number ? Term(*step.number) : Term(values[step.second]);
      const Array result = step.operation->run(a, b);
      values.push_back(step.operation->gives_boolean ? where(result, a, b) : result);
    }
    return values.back();
  }

  /// Each step is rounded to the dtype of `values`.
  [[nodiscard]] Data on_host(std::vector<Data> values) const {
    for (const Step& step : steps_) {
      const Data a = values[step.first];
      Data b = step.number ? Data::of(a.dtype(), std::vector(static_cast<std::size_t>(a.size()), *step.number))
                           : values[step.second];
      const Data result = reference_result(*step.operation, a, b);
      for (std::int64_t at = 0; at < a.size() && step.operation->gives_boolean; ++at)
        if (result.bits(at) != 0) b.set_bits(at, a.bits(at));
      values.push_back(step.operation->gives_boolean ? b : result);
    }
    return values.back();
  }

 private:
  std::vector<Step> steps_;
};

/// A view of `shape`: cut from a larger array, with its axes in another order, and broadcast along some.
TrackedView random_view(Trial& trial, DType dtype, const Shape& shape) {
  Random& random = trial.random();
  const std::size_t rank = shape.size();
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (random.next() % 2 == 0)
    for (std::size_t axis = 1; axis < rank; ++axis) std::swap(order[axis], order[random.next() % (axis + 1)]);

  std::vector<std::int64_t> whole(rank), begin(rank), end(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto stored = static_cast<std::size_t>(order[axis]);
    constexpr std::int64_t margins[] = {0, 0, 0, 0, 1, 8};
    begin[stored] = margins[random.next() % std::size(margins)];
    end[stored] = begin[stored] + (random.next() % 5 == 0 ? 1 : shape[axis]);
    whole[stored] = end[stored] + begin[stored] / 8 * 8;
  }
  const std::int64_t count = Shape(whole).elements();
  const Data data = is_float(dtype) ? random.uniform(dtype, count, -4, 4) : random.integers(dtype, count, -100, 100);
  return TrackedView(trial.gpu(), data, whole).slice(begin, end).transpose(order).broadcast_to(shape);
}

void random_expression(Trial& trial, DType dtype) {
  Random& random = trial.random();
  constexpr std::int64_t sizes[] = {1, 2, 3, 8, 13, 16, 24, 33};
  Shape shape;
  for (std::size_t rank = 1 + random.next() % 3; rank > 0; --rank)
    shape.push_back(sizes[random.next() % std::size(sizes)]);

  std::vector<Array> arrays;
  std::vector<Data> stored, carried;
  for (std::size_t inputs = 2 + random.next() % 2; inputs > 0; --inputs) {
    const TrackedView view = random_view(trial, dtype, shape);
    arrays.push_back(view.array());
    stored.push_back(view.elements());
    carried.push_back(reference_cast(stored.back(), is_float(dtype) ? f32 : dtype));
  }
  const RandomExpression expression(random, dtype, arrays.size());
  expect_computed(trial, "single operations", expression(arrays).to_tensor(), expression.on_host(stored));
  expect_computed(trial, "fused", fuse(expression)(arrays).to_tensor(),
                  reference_cast(expression.on_host(carried), dtype));
}

}  // namespace

void add_array_fusion_cases(Suite& suite) {
  suite.add("array/fuse/rounding", Level::quick, rounding);
  suite.add("array/fuse/inputs_of_all_kinds", Level::quick, inputs_of_all_kinds);
  suite.add("array/fuse/many_inputs", Level::quick, many_inputs);
  for (const DType dtype : {f32, bf16, i32, i8})
    for (int seed = 0; seed < 6; ++seed)  // A case's name is its seed.
      suite.add(formatted("array/fuse/random/{}/{}", name_of(dtype), seed), seed == 0 ? Level::quick : Level::full,
                [dtype](Trial& trial) { random_expression(trial, dtype); });
}

}  // namespace giz::conformance
