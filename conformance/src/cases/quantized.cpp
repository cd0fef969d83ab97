// Quantized weights: their packing, and products and lookups with them.
#include <algorithm>
#include <cmath>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/reference/gguf_blocks.hpp"
#include "conformance/src/reference/product.hpp"
#include "conformance/src/reference/views.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz::conformance {
namespace {

struct QuantizedCase {
  DType dtype;
  Quantization quantization;
  std::int64_t rows, columns;
  Level level;
};

constexpr QuantizedCase quantized_cases[] = {
    {DType::bf16, {4, 64, true}, 40, 288, Level::quick},  // The last group is short.
    {DType::f32, {8, 12, false}, 14, 268, Level::quick},  // No row is aligned, and a group ends inside a run.
    {DType::f16, {8, 32, true}, 136, 2304, Level::full}, {DType::bf16, {4, 16, false}, 66, 264, Level::full},
    {DType::f16, {4, 32, false}, 18, 1128, Level::full}, {DType::bf16, {4, 128, true}, 20, 8448, Level::full},
    {DType::f32, {4, 128, true}, 72, 512, Level::full},
};

/// What a quantized weight stands for, worked out on the host: in its dtype, and in f32 before that rounding.
struct HostWeight {
  Tensor rounded, unrounded;
};

std::pair<Quantized, HostWeight> random_weight(Trial& trial, const QuantizedCase& c) {
  const auto [bits, group, affine] = c.quantization;
  const Shape groups = {c.rows, ceil_div(c.columns, group)}, shape = {c.rows, c.columns};
  const Data words = trial.random().bits(DType::u32, shape.elements() * bits / 32);
  const Data scales = trial.random().uniform(c.dtype, groups.elements(), -2.0 / (1 << bits), 2.0 / (1 << bits));
  const Data biases = trial.random().uniform(c.dtype, groups.elements());
  Data weight(DType::f32, shape.elements());
  for (std::int64_t at = 0; at < weight.size(); ++at) {
    const std::int64_t own = at / c.columns * groups[1] + at % c.columns / group;
    const auto field = static_cast<int>(words.bits(at * bits / 32) >> (at * bits % 32) & ((1U << bits) - 1));
    const int q = !affine && field >= 1 << (bits - 1) ? field - (1 << bits) : field;
    weight.set_number(at, std::fma(static_cast<float>(q), static_cast<float>(scales.number(own)),
                                   affine ? static_cast<float>(biases.number(own)) : 0.0F));
  }
  const Tensor unrounded(DType::f32, shape, weight.bytes());
  return {Quantized(shape, c.quantization, to_array(trial.gpu(), words, {c.rows, c.columns * bits / 32}),
                    to_array(trial.gpu(), scales, groups),
                    affine ? std::optional(to_array(trial.gpu(), biases, groups)) : std::nullopt),
          {unrounded.cast(c.dtype), unrounded}};
}

void check_unpacking(Trial& trial, const QuantizedCase& c) {
  const auto [packed, weight] = random_weight(trial, c);
  const Data all = weight.rounded;
  trial.expect_bits("dequantize", packed.dequantize().to_tensor(), all);

  const auto last = static_cast<std::int32_t>(c.rows - 1);
  const auto look_up = [&, &table = packed](List<std::int32_t> ids) {
    return embedding(table, Tensor::from_ints(ids).on(trial.gpu()));
  };
  const Data rows = look_up({last, 2}).to_tensor();
  trial.expect_bits("the last row", rows.slice(0, c.columns), all.slice(last * c.columns, c.columns));
  trial.expect_bits("row 2", rows.slice(c.columns, c.columns), all.slice(2 * c.columns, c.columns));
  for (const std::int32_t bad : {-1, last + 1}) {
    const Array zeros = look_up({bad});
    trial.expect_error(GpuError::Kind::fault, "embedding", [&] { trial.gpu().sync(); });
    trial.expect_bits("a bad id's row", zeros.to_tensor(), Data(c.dtype, c.columns));
  }
}

void check_products(Trial& trial, const QuantizedCase& c) {
  const auto [packed, weight] = random_weight(trial, c);
  for (const std::int64_t m : {1, 3, 21, 66}) {
    const Array x = random_array(trial, c.dtype, {m, c.columns});
    const auto run = [&, &w = packed] { return Data(linear(x, w).to_tensor()); };
    expect_quantized_product(trial, trial.thorough() ? trial.with_every_candidate(run) : run(), x.to_tensor(),
                             weight.unrounded);
  }
  const Array rows = random_array(trial, c.dtype, {12, c.columns}), words = packed.words();
  const std::int64_t count = words.shape().elements();
  const Array shifted =
      Array::empty(trial.gpu(), DType::u32, {count + 1}).slice({1}, {count + 1}).reshape(words.shape());
  shifted.assign(words);
  const Quantized elsewhere(packed.shape(), c.quantization, shifted, packed.scales(), packed.biases());
  trial.expect_bits("words that are not aligned", linear(rows, elsewhere).to_tensor(),
                    linear(rows, packed).to_tensor());

  const Array row = random_array(trial, c.dtype, {1, c.columns});
  for (const int half : {0, 1}) {
    const Fused pick = fuse([half](Array first, Array second) { return (half == 0 ? first : second) * 1; });
    const Data got = linear(row, packed, {.then = pick, .gated = true}).to_tensor();
    trial.expect_close("half of a gated product", got,
                       Data(linear(row, packed).to_tensor()).slice(half * c.rows / 2, c.rows / 2).numbers(),
                       Tolerance::ulps(c.dtype, 1) + Tolerance{.absolute = 1e-4});
  }
  // In the reference order a quantized weight is its dequantized value, bit for bit.
  trial.gpu().set_exact(true);
  const Linear gated = {.bias = random_array(trial, c.dtype, {c.rows}),
                        .then = fuse([](Array gate, Array up) { return gate.relu() * up; }),
                        .gated = true};
  const Array x = random_array(trial, c.dtype, {2, c.columns});
  trial.expect_bits("a gated product", linear(x, packed, gated).to_tensor(),
                    linear(x, weight.rounded.on(trial.gpu()), gated).to_tensor());
}

/// Many outputs, or a short K, take the family that goes through workgroup memory.
void check_short_rows(Trial& trial, const QuantizedCase& c) {
  const auto [packed, weight] = random_weight(trial, {c.dtype, c.quantization, 37, 40, c.level});
  const Array x = random_array(trial, c.dtype, {3, 40});
  expect_quantized_product(trial, linear(x, packed).to_tensor(), x.to_tensor(), weight.unrounded);
}

void check_packing(Trial& trial, const QuantizedCase& c) {
  // Row 0 is zeros and row 1 is one repeated value, so their groups have no span to divide by.
  Data values = trial.random().uniform(c.dtype, c.rows * c.columns);
  for (std::int64_t at = 0; at < 2 * c.columns; ++at) values.set_number(at, at < c.columns ? 0 : 0.75);
  const Data back =
      Quantized::from(to_array(trial.gpu(), values, {c.rows, c.columns}), c.quantization).dequantize().to_tensor();
  trial.expect_bits("a row of zeros", back.slice(0, c.columns), Data(c.dtype, c.columns));
  // Half a step of a span of 2, and the roundings of the scale and of the result.
  const Tolerance half_step = {.absolute = 1.0 / ((1 << c.quantization.bits) - 2)};
  trial.expect_close("a weight packed and unpacked", back, values.numbers(), half_step + Tolerance::ulps(c.dtype, 2));
}

/// Groups of 64: tiny, huge, and narrow beside their distance from zero.
Data extreme_groups(Trial& trial, DType dtype) {
  const double largest = dtype == DType::f16 ? 65504 : dtype == DType::bf16 ? 0x1.FEp127 : 0x1.FFFFFEp127;
  const auto [least, precision] = Tolerance::ulps(dtype, 1);
  // A target that is not exact may take a subnormal f32 for zero.
  const double tiny = dtype == DType::f16 || trial.target().exact_f32 ? least : 0x1p-120;
  const std::pair<double, double> ranges[] = {
      {-32 * tiny, 31 * tiny}, {0, tiny},     {0, 370 * tiny},
      {-largest, largest},     {0, largest},  {-largest, -1},
      {largest / 2, largest},  {-1, 2.71828}, {1000, 1000 * (1 + 9 * precision)}};
  std::vector<double> numbers;
  for (const auto& [low, high] : ranges) {
    const double unit = high < 1e-3 && high > 0 ? tiny : 0;
    for (int at = 0; at < 64; ++at) {
      const double number = std::lerp(low, high, at / 63.0);
      numbers.push_back(unit == 0 ? number : std::round(number / unit) * unit);
    }
  }
  return Data::of(dtype, numbers);
}

void check_extreme_groups(Trial& trial, DType dtype, const Quantization& quantization) {
  const Data values = extreme_groups(trial, dtype);
  const Quantized packed = Quantized::from(to_array(trial.gpu(), values, {values.size() / 64, 64}), quantization);
  const Data scales = packed.scales().to_tensor(), back = packed.dequantize().to_tensor();
  const double levels = (1 << (quantization.bits - (quantization.affine ? 0 : 1))) - 1;
  const double least_scale = trial.target().exact_f32 ? 0 : 0x1p-126;
  for (std::int64_t group = 0; group < scales.size(); ++group) {
    const std::vector<double> want = values.slice(64 * group, 64).numbers();
    const double low = want.front(), high = want.back(), scale = scales.number(group);
    const double span = quantization.affine ? high - low : std::max(-low, high);
    const std::string name = formatted("the group from {} to {}, with the scale {}", low, high, scale);
    const Tolerance rounding = Tolerance::ulps(dtype, 1);
    const double most = span / (levels - 1) * (1 + 2 * rounding.relative) + rounding.absolute + least_scale;
    trial.expect(scale * levels >= span - 0x1p-23 * std::abs(high) && scale <= most, name + ", is just spanned");
    trial.expect_close(name, back.slice(64 * group, 64), want, Tolerance{.absolute = scale * 0.501} + rounding);
  }
}

/// A scale that is applied to a sum of levels comes too late for these, and must not be seen to.
void check_extreme_products(Trial& trial, int bits) {
  constexpr std::int64_t rows = 6, columns = 128, group = 32;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto filled = [&](DType dtype, const Shape& shape, double number) {
    return Array::full(trial.gpu(), dtype, shape, number);
  };
  const auto expect = [&](std::string_view what, double x, double scale, double bias, double want) {
    const std::uint32_t threes = bits == 4 ? 0x33333333 : 0x03030303;
    const Shape groups = {rows, columns / group};
    const Quantized weight({rows, columns}, {bits, group, true},
                           filled(DType::u32, {rows, columns * bits / 32}, threes), filled(DType::bf16, groups, scale),
                           filled(DType::bf16, groups, bias));
    for (const std::int64_t m : {1, 3, 40}) {
      const auto run = [&] { return Data(linear(filled(DType::bf16, {m, columns}, x), weight).to_tensor()); };
      trial.expect_bits(formatted("{}, {} rows", what, m), run(), Data::of(DType::bf16, std::vector(m * rows, want)));
    }
  };
  expect("a huge x and tiny weights", 0x1p123, 0x1p-40, 0x1p-40, 0x1p92);
  expect("an infinite x", infinity, 1, -1, infinity);
  expect("infinite weights", 1, infinity, 0, infinity);
}

struct GgufCase {
  std::string_view type;
  /// Of the activations.
  DType dtype;
  std::int64_t rows, columns;
  Level level = Level::full;
};

/// An odd number of blocks of 32 ends inside a thread's run.
constexpr GgufCase gguf_cases[] = {{"Q4_K", DType::bf16, 1, 512, Level::quick},
                                   {"Q4_K", DType::f16, 66, 512},
                                   {"Q6_K", DType::f16, 3, 512},
                                   {"Q6_K", DType::bf16, 66, 512},
                                   {"Q4_0", DType::f16, 1, 288},
                                   {"Q4_0", DType::bf16, 21, 288},
                                   {"Q5_K", DType::bf16, 21, 512},
                                   {"MXFP4", DType::f16, 21, 288},
                                   {"Q5_0", DType::bf16, 2, 288},
                                   {"Q4_1", DType::bf16, 66, 512},
                                   {"Q5_1", DType::f16, 1, 288},
                                   {"Q8_0", DType::bf16, 1, 288},
                                   {"Q5_K", DType::f32, 1, 768},
                                   {"MXFP4", DType::bf16, 1, 288}};

void check_gguf_blocks(Trial& trial, const GgufCase& c) {
  const auto [packed, values] = random_gguf_weight(trial, c.type, {22, c.columns});
  trial.expect_bits("dequantize", packed.dequantize().to_tensor(), values);
  const Array x = random_array(trial, c.dtype, {c.rows, c.columns});
  expect_quantized_product(trial, linear(x, packed).to_tensor(), x.to_tensor(), values);
}

/// The format that GPTQ's and AWQ's weights are read into.
void check_zero_points(Trial& trial, DType dtype, int bits) {
  constexpr std::int64_t rows = 22, columns = 384, group = 128, groups = columns / group;
  const Data words = trial.random().bits(DType::u32, rows * columns * bits / 32);
  const Data scales = trial.random().uniform(DType::f16, rows * groups, 0, 2.0 / (1 << bits));
  const Data zeros = trial.random().integers(DType::u8, rows * groups, 0, (1 << bits) - 1);
  Data weights(DType::f32, rows * columns);
  for (std::int64_t at = 0; at < weights.size(); ++at) {
    const auto level = static_cast<double>(words.bits(at * bits / 32) >> (at * bits % 32) & ((1U << bits) - 1));
    weights.set_number(at, (level - zeros.number(at / group)) * scales.number(at / group));
  }
  const Gpu& gpu = trial.gpu();
  const Quantized packed =
      tensor::QuantizedData{{rows, columns},
                            tiles::find_block_format(formatted("uint{}", bits), group).value_or(tiles::BlockFormat()),
                            to_array(gpu, words, {rows, columns * bits / 32}),
                            to_array(gpu, Data::of(DType::f32, scales.numbers()), {rows, groups}),
                            to_array(gpu, zeros, {rows, groups})}
          .to_handle();
  trial.expect_close("dequantize", packed.dequantize().to_tensor(), weights.numbers(), {});
  const Tensor values(DType::f32, {rows, columns}, weights.bytes());
  for (const std::int64_t m : {1, 21}) {
    const Array x = random_array(trial, dtype, {m, columns});
    expect_quantized_product(trial, linear(x, packed).to_tensor(), x.to_tensor(), values);
  }
}

}  // namespace

void add_quantized_cases(Suite& suite) {
  suite.add("quantized/f16/uint4", Level::full, [](Trial& trial) { check_zero_points(trial, DType::f16, 4); });
  suite.add("quantized/bf16/uint8", Level::full, [](Trial& trial) { check_zero_points(trial, DType::bf16, 8); });
  for (const int bits : {4, 8})
    suite.add(formatted("quantized/bf16/{}bit_extreme_products", bits), Level::full,
              [bits](Trial& trial) { check_extreme_products(trial, bits); });
  for (const GgufCase& c : gguf_cases) {
    suite.add(formatted("quantized/{}/{}", name_of(c.dtype), c.type), c.level,
              [&c](Trial& trial) { check_gguf_blocks(trial, c); });
  }
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    suite.add(formatted("quantized/{}/extreme_groups", name_of(dtype)), Level::quick, [dtype](Trial& trial) {
      for (const bool affine : {true, false}) {
        check_extreme_groups(trial, dtype, {.bits = affine ? 8 : 4, .affine = affine});
        if (trial.thorough()) check_extreme_groups(trial, dtype, {.bits = affine ? 4 : 8, .affine = affine});
      }
    });
  }
  for (const QuantizedCase& c : quantized_cases) {
    const auto add = [&](std::string_view name, void (*check)(Trial&, const QuantizedCase&)) {
      const auto [bits, group, affine] = c.quantization;
      suite.add(formatted("quantized/{}/{}bit_{}_{}/{}", name_of(c.dtype), bits, affine ? "affine" : "symmetric", group,
                          name),
                c.level, [&c, check](Trial& trial) { check(trial, c); });
    };
    add("unpack", check_unpacking);
    add("pack", check_packing);
    add("linear", check_products);
    add("short_rows", check_short_rows);
  }
}

}  // namespace giz::conformance
