// The speed of products, beside the vendor's library on a GPU and OpenBLAS on a processor.
#include <cmath>

#include "codegen/src/support/system.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/activations.hpp"
#include "conformance/src/reference/product.hpp"
#include "core/src/system/shared_objects.hpp"

namespace giz::conformance {
namespace {

struct SpeedCase {
  DType dtype;
  std::int64_t m, n, k;

  [[nodiscard]] double flops() const { return 2.0 * static_cast<double>(m * n * k); }
  [[nodiscard]] double bytes() const { return static_cast<double>((m * k + n * k + m * n) * size_of(dtype)); }
  [[nodiscard]] std::string sizes() const { return formatted("{}x{}x{}", m, n, k); }
};

std::vector<SpeedCase> linear_cases() {
  std::vector<SpeedCase> cases = {{DType::f32, 256, 256, 256},    {DType::f32, 1024, 1024, 1024},
                                  {DType::f32, 4096, 4096, 4096}, {DType::f32, 1, 4096, 4096},
                                  {DType::f32, 16, 4096, 4096},   {DType::f32, 1000, 3001, 777}};
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const std::int64_t side : {1024, 2048, 4096, 8192}) cases.push_back({dtype, side, side, side});
    // The weights of a language model of 8 billion parameters.
    for (const std::int64_t m : {1, 16, 128, 2048})
      cases.insert(cases.end(), {{dtype, m, 4096, 4096}, {dtype, m, 14336, 4096}, {dtype, m, 4096, 14336}});
    cases.push_back({dtype, 1000, 3001, 777});
  }
  return cases;
}

/// Some hundreds of outputs of x [m, k] times w [n, k], from rows and columns that are spread over the whole result.
struct Sample {
  static constexpr std::int64_t side = 16;

  Sample(const Array& x, const Array& w, const Array& product) : got(x.dtype(), side * side) {
    const auto row_of = [](const Array& array, std::int64_t row) { return array.slice({row}, {row + 1}).to_tensor(); };
    std::vector<std::vector<float>> rights;
    for (std::int64_t across = 0; across < side; ++across) {
      columns.push_back(across * (w.shape()[0] - 1) / (side - 1));
      rights.push_back(row_of(w, columns.back()).floats());
    }
    for (std::int64_t down = 0; down < side; ++down) {
      const std::int64_t row = down * (x.shape()[0] - 1) / (side - 1);
      const Data outputs = row_of(product, row);
      const std::vector<float> left = row_of(x, row).floats();
      for (std::int64_t across = 0; across < side; ++across) {
        got.set_bits(std::ssize(dots), outputs.bits(columns[across]));
        dots.push_back(dot(left, rights[across]));
      }
    }
  }

  Data got;
  std::vector<Dot> dots;
  std::vector<std::int64_t> columns;
};

void check_sample(Trial& trial, const Array& x, const Array& w, const Array& product) {
  const Sample sample(x, w, product);
  expect_product(trial, sample.got, sample.dots);
}

/// While it is the peer's turn the vendor's library is on; in ours the tuner must not pick it.
void allow_vendor(const Gpu& gpu, bool allowed) {
  if (gpu.vendor_blas() != allowed) gpu.use_vendor_blas(allowed);
}

bool has_vendor_library(const Gpu& gpu) {
  gpu.use_vendor_blas(true);
  const bool loaded = gpu.vendor_blas();
  gpu.use_vendor_blas(false);
  return loaded;
}

/// `left` and `right` are dense, and `layout` has a 't' for each that is stored transposed.
void add_vendor_peer(Benchmark& benchmark, const SpeedCase& c, const Array& left, const Array& right,
                     std::string_view layout) {
  const Gpu gpu = left.gpu();
  if (!has_vendor_library(gpu)) return;
  benchmark.peer_name = "vendor BLAS";
  benchmark.peer = [=, out = gpu.bytes(c.m * c.n * size_of(c.dtype)), a = left.buffer(), b = right.buffer()] {
    allow_vendor(gpu, true);
    gpu.vendor_matmul(out, a, b, c.dtype, c.dtype, c.m, c.k, c.n, layout[0] == 't', layout[1] == 't');
  };
}

Benchmark benchmark_of(const Gpu& gpu, const SpeedCase& c, const std::function<Array()>& product) {
  return {.work =
              [=] {
                allow_vendor(gpu, false);
                product().dispose();
              },
          .flops = c.flops(),
          .bytes = c.bytes(),
          .dtype = c.dtype};
}

/// The name tells which kernels OpenBLAS took: on a processor newer than itself they are several times too slow.
void add_openblas_peer(Benchmark& benchmark, const SpeedCase& c, const Array& x, const Array& w) {
  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  constexpr int row_major = 101, plain = 111, transposed = 112;
  std::string failure;
  void* const library = core::load_global_library(on_windows ? "libopenblas.dll" : "libopenblas.so.0", failure);
  const auto symbol = [&](const char* name) { return library != nullptr ? core::symbol_in(library, name) : nullptr; };
  auto* const sgemm = reinterpret_cast<Sgemm*>(symbol("cblas_sgemm"));
  auto* const core_name = reinterpret_cast<char* (*)()>(symbol("openblas_get_corename"));
  if (sgemm == nullptr || core_name == nullptr) {
    benchmark.peer_name = "OpenBLAS is not installed";
    return;
  }
  benchmark.peer_name = formatted("OpenBLAS ({})", core_name());
  const int m = static_cast<int>(c.m), n = static_cast<int>(c.n), k = static_cast<int>(c.k);
  benchmark.peer = [=, left = x.to_tensor().floats(), right = w.to_tensor().floats(),
                    out = std::vector<float>(static_cast<std::size_t>(c.m * c.n))]() mutable {
    sgemm(row_major, plain, transposed, m, n, k, 1, left.data(), k, right.data(), k, 0, out.data(), n);
  };
}

void time_product(Trial& trial, const SpeedCase& c) {
  const Gpu& gpu = trial.gpu();
  need_speed(trial, c.flops() < 2e10);
  const Array x = random_array(trial, c.dtype, {c.m, c.k}), w = random_array(trial, c.dtype, {c.n, c.k});
  check_sample(trial, x, w, linear(x, w));
  Benchmark benchmark = benchmark_of(gpu, c, [&] { return linear(x, w); });
  if (trial.target().is_processor() && c.dtype == DType::f32) {
    add_openblas_peer(benchmark, c, x, w);
  } else if (!trial.target().is_processor()) {
    add_vendor_peer(benchmark, c, x, w, "nt");
  }
  trial.measure(benchmark);
}

constexpr SpeedCase cube = {DType::bf16, 4096, 4096, 4096};

void time_layout(Trial& trial, std::string_view layout) {
  need_speed(trial);
  const Array left = random_array(trial, cube.dtype, {cube.m, cube.k});
  const Array right = random_array(trial, cube.dtype, {cube.k, cube.n});
  const Array a = layout[0] == 't' ? left.transpose() : left, b = layout[1] == 't' ? right.transpose() : right;
  check_sample(trial, a, b.transpose(), a.matmul(b));
  Benchmark benchmark = benchmark_of(trial.gpu(), cube, [&] { return a.matmul(b); });
  add_vendor_peer(benchmark, cube, left, right, layout);
  trial.measure(benchmark);
}

void time_batches(Trial& trial) {
  need_speed(trial);
  constexpr std::int64_t batches = 64, side = 1024;
  constexpr SpeedCase one = {DType::bf16, side, side, side};
  const Array a = random_array(trial, one.dtype, {batches, side, side}), b = random_array(trial, one.dtype, a.shape());
  const Array product = a.matmul(b);
  for (const std::int64_t batch : {std::int64_t{0}, batches - 1}) {
    const auto matrix = [&](const Array& all) { return all.slice({batch}, {batch + 1}).reshape({side, side}); };
    check_sample(trial, matrix(a), matrix(b).transpose(), matrix(product));
  }
  trial.measure({.work = [&] { a.matmul(b).dispose(); },
                 .flops = batches * one.flops(),
                 .bytes = batches * one.bytes(),
                 .dtype = one.dtype});
}

void time_bias_and_gelu(Trial& trial) {
  need_speed(trial);
  // The sums are of the size at which gelu bends.
  const Array x = random_array(trial, cube.dtype, {cube.m, cube.k}) * 0.05;
  const Array w = random_array(trial, cube.dtype, {cube.n, cube.k});
  const Linear options = {.bias = random_array(trial, cube.dtype, {cube.n}),
                          .then = fuse([](Array y) { return y.gelu(); })};
  const Sample sample(x, w, linear(x, w, options));
  const std::vector<float> bias = options.bias->to_tensor().floats();
  std::vector<double> want;
  for (const Dot& each : sample.dots) {
    const double sum = each.exact + bias[sample.columns[std::ssize(want) % Sample::side]];
    want.push_back(reference_gelu(sum));
  }
  trial.expect_close("linear", sample.got, want, Tolerance::ulps(cube.dtype, 0.75) + Tolerance{.absolute = 1e-4});
  trial.measure(benchmark_of(trial.gpu(), cube, [&] { return linear(x, w, options); }));
}

void time_quantized(Trial& trial, int bits, std::int64_t m) {
  constexpr std::int64_t n = 14336, k = 4096;
  need_speed(trial, m == 1);
  const Array x = random_array(trial, DType::bf16, {m, k});
  // These scales and biases give values that need no rounding, which a kernel is free to skip.
  const Quantized fitted = Quantized::from(random_array(trial, DType::bf16, {n, k}), {.bits = bits});
  const auto all = [&](double value) { return Array::full(trial.gpu(), DType::bf16, fitted.scales().shape(), value); };
  const Quantized packed({n, k}, {.bits = bits}, fitted.words(), all(2.0 / (1 << bits)), all(-1));
  const Array w = packed.dequantize();
  check_sample(trial, x, w, linear(x, packed));
  trial.measure({.work = [&] { linear(x, packed).dispose(); },
                 .flops = 2.0 * static_cast<double>(m * n * k),
                 .bytes = static_cast<double>(packed.words().buffer().bytes() + 2 * packed.scales().buffer().bytes()),
                 .dtype = DType::bf16,
                 .peer_name = "our own bf16",
                 .peer = [&] { linear(x, w).dispose(); }});
}

}  // namespace

void add_product_speed_cases(Suite& suite) {
  const auto add_quantized = [&](int bits, std::int64_t m) {
    suite.add(formatted("linear/q{}/{}x14336x4096", bits, m), Level::bench,
              [=](Trial& trial) { time_quantized(trial, bits, m); });
  };
  add_quantized(4, 1);
  add_quantized(8, 1);
  add_quantized(4, 128);
  for (const SpeedCase& c : linear_cases())
    suite.add(formatted("linear/{}/{}", name_of(c.dtype), c.sizes()), Level::bench,
              [c](Trial& trial) { time_product(trial, c); });
  for (const std::string_view layout : {"nn", "tn", "tt"})
    suite.add(formatted("matmul/bf16/{}/{}", layout, cube.sizes()), Level::bench,
              [=](Trial& trial) { time_layout(trial, layout); });
  suite.add("matmul/bf16/batched/64x1024x1024x1024", Level::bench, time_batches);
  suite.add(formatted("linear_bias_gelu/bf16/{}", cube.sizes()), Level::bench, time_bias_and_gelu);
}

}  // namespace giz::conformance
