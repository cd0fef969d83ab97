// Operands of 8 bits: their rounding, and products with them.
#include <algorithm>
#include <cmath>
#include <limits>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/reference/gguf_blocks.hpp"
#include "conformance/src/reference/product.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

/// Rows and runs of 128 columns differ in size, so that a scale from the wrong place shows.
Data uneven_numbers(Trial& trial, DType dtype, const Shape& shape, double low = -1) {
  Data numbers = trial.random().uniform(dtype, shape.elements(), low, 1);
  for (std::int64_t at = 0; at < numbers.size(); ++at) {
    const std::int64_t row = at / shape.back(), run = at % shape.back() / 128;
    numbers.set_number(
        at, std::ldexp(numbers.number(at), static_cast<int>((row + row / 128 + 2 * run) % 3 - row / 128 % 4)));
  }
  return numbers;
}

Scaled uneven_operand(Trial& trial, DType dtype, const Shape& shape, ScaleBlock block, double low = -1) {
  return Scaled::from(to_array(trial.gpu(), uneven_numbers(trial, DType::f32, shape, low), shape), dtype, block);
}

void check_rounding(Trial& trial, DType from, DType dtype, const Shape& shape, ScaleBlock block) {
  const std::int64_t columns = shape.back(), rows = shape.size() > 1 ? shape[shape.size() - 2] : 1;
  const std::int64_t height = block.rows == 0 ? rows : block.rows, width = block.columns == 0 ? columns : block.columns;
  const auto block_of = [&](std::int64_t at) {
    const std::int64_t line = at / columns, down = line / rows * ceil_div(rows, height) + line % rows / height;
    return down * ceil_div(columns, width) + at % columns / width;
  };
  const Data x = uneven_numbers(trial, from, shape);
  std::vector<double> greatest(static_cast<std::size_t>(block_of(x.size() - 1) + 1));
  for (std::int64_t at = 0; at < x.size(); ++at)
    greatest[block_of(at)] = std::max(greatest[block_of(at)], std::fabs(x.number(at)));
  for (double& magnitude : greatest) magnitude /= traits_of(dtype).highest;

  const Scaled scaled = Scaled::from(to_array(trial.gpu(), x, shape), dtype, block);
  const Data scales = scaled.scales().to_tensor(), values = scaled.values().to_tensor();
  trial.expect_close("the scales", scales, greatest, Tolerance::ulps(DType::f32, trial.target().exact_f32 ? 0.5 : 3));
  Data nearest(dtype, x.size()), products(DType::f32, x.size());
  for (std::int64_t at = 0; at < x.size() && !trial.dry(); ++at) {
    const auto scale = static_cast<float>(scales.number(block_of(at)));
    const float level = static_cast<float>(x.number(at)) / scale;
    nearest.set_number(at, is_float(dtype) ? level : std::nearbyint(level));
    products.set_number(at, static_cast<float>(values.number(at)) * scale);
  }
  if (trial.target().exact_f32) trial.expect_bits("the values", values, nearest);
  trial.expect_bits("dequantize", scaled.dequantize().to_tensor(), products);
  trial.expect_bits("the same from its parts", Scaled(scaled.values(), scaled.scales(), block).dequantize().to_tensor(),
                    products);
}

void check_extremes(Trial& trial, DType dtype) {
  constexpr double highest = std::numeric_limits<float>::max(), infinity = std::numeric_limits<double>::infinity();
  const Data x = Data::of(DType::f32, {0, 0, highest, -highest, infinity, 1, std::nan(""), 1});
  const Data back = Scaled::from(to_array(trial.gpu(), x, {4, 2}), dtype).dequantize().to_tensor();
  trial.expect_close("zeros, and the highest", back.slice(0, 4), {0, 0, highest, -highest}, {.relative = 1e-6});
  if (!trial.target().exact_f32) return;
  trial.expect_close("blocks that are not finite", back.slice(4, 4), std::vector(4, std::nan("")), {});
}

struct ScaledCase {
  std::string_view name;
  DType left, right;
  ScaleBlock left_block, right_block;
  std::int64_t n, k;
  Level level = Level::full;
};

constexpr DType e4m3 = DType::f8_e4m3, e5m2 = DType::f8_e5m2;
constexpr ScaledCase scaled_cases[] = {
    {"f8_e4m3/rows", e4m3, e4m3, {1, 0}, {1, 0}, 38, 300, Level::quick},
    {"f8_e4m3/blocks", e4m3, e4m3, {1, 128}, {128, 128}, 200, 272, Level::quick},
    {"i8/rows", DType::i8, DType::i8, {1, 0}, {1, 0}, 72, 161, Level::quick},
    {"f8_e4m3/tensors", e4m3, e4m3, {0, 0}, {0, 0}, 64, 2048},
    {"f8_e4m3/gated_blocks", e4m3, e4m3, {1, 128}, {128, 128}, 256, 384},
    {"f8_e4m3/groups", e4m3, e4m3, {1, 256}, {1, 128}, 70, 640},
    {"f8_e4m3/short_blocks", e4m3, e4m3, {1, 32}, {3, 48}, 22, 288},
    {"f8_e5m2/with_e4m3", e5m2, e4m3, {2, 0}, {128, 128}, 136, 256},
    {"f8_e5m2/rows", e5m2, e5m2, {1, 128}, {5, 0}, 34, 260},
    {"i8/blocks", DType::i8, DType::i8, {1, 128}, {128, 128}, 136, 400},
    {"i8/short_blocks", DType::i8, DType::i8, {2, 32}, {3, 48}, 38, 288},
    {"i8/whole_spans", DType::i8, DType::i8, {1, 64}, {1, 0}, 38, 1056},
    {"i8/with_e4m3", DType::i8, e4m3, {1, 0}, {1, 0}, 20, 96},
};

/// What docs/numerics.md promises.
double share_for(const Trial& trial, const ScaledCase& c) {
  const auto cuts_sums = [&](const MatrixUnit& unit) { return unit.input == c.left && unit.sum_fraction_bits != 0; };
  return std::ranges::any_of(trial.target().matrix_units, cuts_sums) ? 0x1p-10 : 0x1p-20;
}

void check_scaled_products(Trial& trial, const ScaledCase& c) {
  const Scaled w = uneven_operand(trial, c.right, {c.n, c.k}, c.right_block);
  const Tensor weights = w.dequantize().to_tensor();
  for (const std::int64_t m :
       trial.thorough() ? std::vector<std::int64_t>{1, 21, 150} : std::vector<std::int64_t>{21}) {
    const Scaled x = uneven_operand(trial, c.left, {m, c.k}, c.left_block);
    const std::vector<Dot> dots = all_dots(x.dequantize().to_tensor(), weights);
    const auto in_f32 = [&] { return Data(linear(x, w, {.dtype = DType::f32}).to_tensor()); };
    expect_within(trial, "in f32", trial.thorough() ? trial.with_every_candidate(in_f32) : in_f32(), dots,
                  share_for(trial, c));
    if (m == 1) continue;

    // The second half, less the first.
    static const Fused difference = fuse([](Array first, Array second) { return second - first; });
    const Array bias = random_array(trial, DType::f32, {c.n});
    const std::vector<float> biases = bias.to_tensor().floats();
    std::vector<Dot> gated;
    for (std::int64_t at = 0; at < m * c.n / 2; ++at) {
      const std::int64_t column = at % (c.n / 2), first = at / (c.n / 2) * c.n + column, second = first + c.n / 2;
      gated.push_back({dots[second].exact - dots[first].exact + biases[column + c.n / 2] - biases[column],
                       dots[second].magnitude + dots[first].magnitude});
    }
    const Data got = linear(x, w, {.bias = bias, .then = difference, .gated = true}).to_tensor();
    trial.expect(got.dtype() == DType::bf16, "the result is bf16 by default");
    expect_within(trial, "gated, in bf16", got, gated, 0x1p-9);
  }
}

/// A unit that cuts bits off its running sum loses most where all terms have one sign.
void check_long_sums(Trial& trial) {
  const ScaledCase c = {"", e4m3, e4m3, {}, {}, 8, 8192};
  const Scaled x = uneven_operand(trial, e4m3, {2, c.k}, {}, 0.5), w = uneven_operand(trial, e4m3, {c.n, c.k}, {}, 0.5);
  trial.gpu().set_batch_invariant(true);  // Or cuts of K would keep the sums short.
  expect_within(trial, "long sums", linear(x, w, {.dtype = DType::f32}).to_tensor(),
                all_dots(x.dequantize().to_tensor(), w.dequantize().to_tensor()), share_for(trial, c));
}

void check_sums_past_i32(Trial& trial) {
  constexpr std::int64_t k = 1 << 17;
  const Array values = Array::full(trial.gpu(), DType::i8, {1, k}, -128);
  const Scaled x(values, Array::full(trial.gpu(), DType::f32, {1}, 0.5), {});
  trial.gpu().set_batch_invariant(true);
  trial.expect_close("the sum", linear(x, x, {.dtype = DType::f32}).to_tensor(), {64.0 * 64 * k}, {});
}

void check_scaled_weight(Trial& trial, DType activations, DType dtype, ScaleBlock block, std::int64_t k) {
  const Scaled w = uneven_operand(trial, dtype, {134, k}, block);
  const Tensor values = w.dequantize().to_tensor();
  for (const std::int64_t m : {1, 21}) {
    const Array x = random_array(trial, activations, {m, k});
    expect_quantized_product(trial, linear(x, w).to_tensor(), x.to_tensor(), values);
  }
  const Array rows = embedding(w, Tensor::from_ints(std::vector<std::int32_t>{130}).on(trial.gpu()));
  trial.expect_bits("embedding", rows.to_tensor(), Data(values).slice(130 * k, k));
}

/// A processor multiplies these as bytes, in one way for a single row and in another for more.
void check_with_packed(Trial& trial, const Quantized& w, ScaleBlock block) {
  const Tensor weights = w.dequantize().to_tensor();
  for (const std::int64_t m : {1, 5, 70}) {
    if (m == 70 && !trial.thorough()) break;
    const Scaled rounded = uneven_operand(trial, DType::i8, {m, w.shape()[1]}, block);
    // `from` never gives the lowest i8.
    const Scaled x(where(rounded.values() < -120, -128, rounded.values()), rounded.scales(), block);
    expect_within(trial, formatted("{} rows", m), linear(x, w, {.dtype = DType::f32}).to_tensor(),
                  all_dots(x.dequantize().to_tensor(), weights), 0x1p-20);
  }
}

void add_packed_cases(Suite& suite) {
  for (const std::string_view type : {"Q4_0", "Q4_1", "Q5_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4"}) {
    suite.add(formatted("scaled/i8/with_{}", type), type == "Q4_0" ? Level::quick : Level::full, [type](Trial& trial) {
      check_with_packed(trial, random_gguf_weight(trial, type, {38, type.ends_with('K') ? 768 : 608}).packed, {1, 32});
    });
  }
  suite.add("scaled/i8/with_groups", Level::full, [](Trial& trial) {
    const Array w = random_array(trial, DType::f32, {37, 1312});
    check_with_packed(trial, Quantized::from(w, {.bits = 4, .group = 96}), {1, 64});
    check_with_packed(trial, Quantized::from(w, {.bits = 8, .group = 128}), {1, 0});
  });
}

}  // namespace

void add_scaled_cases(Suite& suite) {
  add_packed_cases(suite);
  for (const DType dtype : {e4m3, e5m2, DType::i8}) {
    const Level level = dtype == e4m3 ? Level::quick : Level::full;
    suite.add(formatted("scaled/{}/from", name_of(dtype)), level, [dtype](Trial& trial) {
      check_rounding(trial, DType::bf16, dtype, {3, 264}, {1, 128});
      check_rounding(trial, DType::f32, dtype, {2, 7, 45}, {3, 20});
      if (!trial.thorough()) return;
      check_rounding(trial, DType::f16, dtype, {5, 4104}, {1, 0});
      check_rounding(trial, DType::bf16, dtype, {130, 256}, {128, 128});
      check_rounding(trial, DType::f32, dtype, {3, 5, 33}, {0, 0});
      check_rounding(trial, DType::f32, dtype, {77}, {0, 8});
      check_extremes(trial, dtype);
    });
  }
  for (const ScaledCase& c : scaled_cases)
    suite.add(formatted("scaled/{}", c.name), c.level, [&c](Trial& trial) { check_scaled_products(trial, c); });
  suite.add("scaled/f8_e4m3/long_sums", Level::quick, check_long_sums);
  suite.add("scaled/i8/sums_past_i32", Level::full, check_sums_past_i32);
  suite.add("scaled/f8_e4m3/weight", Level::quick,
            [](Trial& trial) { check_scaled_weight(trial, DType::bf16, e4m3, {128, 128}, 288); });
  suite.add("scaled/f8_e5m2/weight", Level::full,
            [](Trial& trial) { check_scaled_weight(trial, DType::f32, e5m2, {3, 20}, 261); });
  suite.add("scaled/i8/weight", Level::full,
            [](Trial& trial) { check_scaled_weight(trial, DType::f16, DType::i8, {1, 0}, 300); });
}

}  // namespace giz::conformance
