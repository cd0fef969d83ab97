// Products whose dtypes differ, those in f64, and the modes that change a product's bits.
#include <algorithm>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/reference/product.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

void check_dense_weight(Trial& trial, DType activations, DType stored) {
  constexpr std::int64_t n = 24, k = 264;
  const Array w = random_array(trial, stored, {n, k});
  for (const std::int64_t m : {2, 21}) {
    const Array x = random_array(trial, activations, {m, k});
    const std::vector<Dot> dots = all_dots(x.to_tensor(), w.to_tensor().cast(activations));
    expect_product(trial, linear(x, w).to_tensor(), dots);
    if (!trial.thorough()) continue;
    expect_product(trial, linear(x, w.transpose().contiguous().transpose()).to_tensor(), dots);
    expect_within(trial, "in f32", linear(x, w, {.dtype = DType::f32}).to_tensor(), dots, 0x1p-20);
  }
}

void check_quantized_weight(Trial& trial, DType activations, DType scales) {
  const Quantized w = Quantized::from(random_array(trial, scales, {24, 320}));
  const Tensor values = w.dequantize().to_tensor();
  for (const std::int64_t m : {2, 21}) {
    const Array x = random_array(trial, activations, {m, 320});
    const std::vector<Dot> dots = all_dots(x.to_tensor(), values.cast(activations));
    // Either rounding of a weight may be left out.
    activations == DType::f32 ? expect_product(trial, linear(x, w).to_tensor(), dots)
                              : expect_within(trial, "the product", linear(x, w).to_tensor(), dots, 0x1p-9);
  }
}

/// [m, k] x [k, n] in each layout. `check` takes the result and the operands, both as [rows, K].
void for_each_layout(Trial& trial, DType dtype, std::int64_t m, std::int64_t n, std::int64_t k,
                     const std::function<void(const Data&, const Tensor&, const Tensor&)>& check) {
  const Array a = random_array(trial, dtype, {m, k}), b = random_array(trial, dtype, {n, k});
  const Data first = a.matmul(b.transpose()).to_tensor();
  check(first, a.to_tensor(), b.to_tensor());
  const auto turned = [](const Array& matrix) { return matrix.transpose().contiguous().transpose(); };
  for (int layout = trial.thorough() ? 1 : 3; layout < 4; ++layout) {
    const Array left = (layout & 1) != 0 ? turned(a) : a, right = (layout & 2) != 0 ? turned(b) : b;
    const auto run = [&] { return Data(left.matmul(right.transpose()).to_tensor()); };
    trial.expect_bits("another layout", trial.thorough() ? trial.with_every_candidate(run) : run(), first);
  }
}

void check_tf32(Trial& trial) {
  const std::vector<MatrixUnit>& units = trial.target().matrix_units;
  const bool has_unit = std::ranges::count(units, DType::f32, &MatrixUnit::input) > 0;
  const auto check = [&](const Data& got, const Tensor& left, const Tensor& right) {
    const std::vector<Dot> dots = all_dots(left, right);
    if (!has_unit || trial.gpu().exact()) return expect_product(trial, got, dots);
    expect_within(trial, "the product", got, dots, 0x1p-9);
    trial.expect(trial.dry() || got.number(0) != dots[0].ordered, "the unit is used");
  };
  trial.gpu().set_tf32(true);
  for_each_layout(trial, DType::f32, 36, 40, 100, check);
  if (!trial.thorough()) return;
  for_each_layout(trial, DType::f32, 133, 71, 1031, check);
  trial.gpu().set_exact(true);
  for_each_layout(trial, DType::f32, 36, 40, 100, check);
}

void check_f64(Trial& trial) {
  trial.need(trial.gpu().supports(DType::f64), "f64 (Gpu::supports)");
  const auto check = [&](const Data& got, const Tensor& left, const Tensor& right) {
    constexpr std::int64_t chunk = 256;
    const std::vector<double> rows = Data(left).numbers(), columns = Data(right).numbers();
    const std::int64_t n = right.shape()[0], k = right.shape()[1];
    std::vector<double> ordered(static_cast<std::size_t>(got.size()));
    for (std::int64_t at = 0; double& total : ordered) {
      for (std::int64_t first = 0; first < k; first += chunk) {
        double chain = 0;
        for (std::int64_t term = first; term < std::min(first + chunk, k); ++term)
          chain = std::fma(rows[at / n * k + term], columns[at % n * k + term], chain);
        total += chain;
      }
      ++at;
    }
    trial.expect_close("the product", got, ordered, {.absolute = static_cast<double>(k) * 0x1p-50});
    if (trial.gpu().exact()) trial.expect_bits("the reference order", got, Data::of(DType::f64, ordered));
  };
  for (const bool exact : {false, true}) {
    trial.gpu().set_exact(exact);
    for_each_layout(trial, DType::f64, 22, 18, 270, check);
    if (!trial.thorough()) continue;
    for_each_layout(trial, DType::f64, 1, 37, 1300, check);
    for_each_layout(trial, DType::f64, 133, 71, 531, check);
  }
}

/// The first row alone, and among more.
void expect_invariant(Trial& trial, std::string_view what, const Array& x, List<std::int64_t> counts,
                      const std::function<Array(const Array&)>& operation) {
  trial.gpu().set_batch_invariant(true);
  const auto first_row = [&](std::int64_t rows) {
    return Data(operation(x.slice({0}, {rows})).slice({0}, {1}).to_tensor());
  };
  const Data alone = first_row(1);
  for (const std::int64_t rows : counts) {
    const auto run = [&] { return first_row(rows); };
    trial.expect_bits(formatted("{}, among {} rows", what, rows),
                      trial.thorough() ? trial.with_every_candidate(run) : run(), alone);
  }
}

void check_invariance(Trial& trial) {
  constexpr std::int64_t k = 2048;
  const Linear unrounded = {.dtype = DType::f32};
  const Array x = random_array(trial, DType::bf16, {70, k}), w = random_array(trial, DType::bf16, {16, k});
  expect_invariant(trial, "linear", x, {20}, [&](const Array& rows) { return linear(rows, w, unrounded); });
  if (!trial.thorough()) return;
  const Quantized packed = Quantized::from(w);
  expect_invariant(trial, "4 bits", x, {5, 70}, [&](const Array& rows) { return linear(rows, packed, unrounded); });
  const Scaled scaled = Scaled::from(w, DType::f8_e4m3);
  expect_invariant(trial, "8-bit floats", x, {70},
                   [&](const Array& rows) { return linear(Scaled::from(rows, DType::f8_e4m3), scaled, unrounded); });
  const Array long_rows = random_array(trial, DType::f32, {40, 70000});
  expect_invariant(trial, "rms_norm", long_rows, {40}, [](const Array& rows) { return rows.rms_norm(); });
  expect_invariant(trial, "sum", long_rows, {40}, [](const Array& rows) { return rows.sum(1); });
}

}  // namespace

void add_mixed_product_cases(Suite& suite) {
  using enum DType;
  for (const DType activations : {f32, f16, bf16}) {
    for (const DType stored : {f32, f16, bf16}) {
      if (stored == activations) continue;
      const std::string name = formatted("product/mixed/{}_{}", name_of(activations), name_of(stored));
      suite.add(name, activations == bf16 && stored == f16 ? Level::quick : Level::full, [=](Trial& trial) {
        check_dense_weight(trial, activations, stored);
        if (trial.thorough()) check_quantized_weight(trial, activations, stored);
      });
    }
  }
  suite.add("product/tf32", Level::quick, check_tf32);
  suite.add("product/f64", Level::quick, check_f64);
  suite.add("product/batch_invariant", Level::quick, check_invariance);
}

}  // namespace giz::conformance
