// The speed of products, beside the vendor's library on a GPU and OpenBLAS on a processor.
#include <boost/dll/shared_library.hpp>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/reference/product.hpp"

namespace giz::conformance {
namespace {

struct SpeedCase {
  DType dtype;
  std::int64_t m, n, k;
};

constexpr SpeedCase speed_cases[] = {
    {DType::f32, 256, 256, 256},     {DType::f32, 1024, 1024, 1024},   {DType::f32, 4096, 4096, 4096},
    {DType::f32, 1, 4096, 4096},     {DType::f32, 16, 4096, 4096},     {DType::f32, 1000, 3001, 777},
    {DType::bf16, 1024, 1024, 1024}, {DType::bf16, 2048, 2048, 2048},  {DType::bf16, 4096, 4096, 4096},
    {DType::bf16, 8192, 8192, 8192}, {DType::bf16, 1, 14336, 4096},    {DType::bf16, 16, 4096, 14336},
    {DType::bf16, 128, 4096, 4096},  {DType::bf16, 2048, 14336, 4096}, {DType::bf16, 1000, 3001, 777},
    {DType::f16, 4096, 4096, 4096}};

/// Some hundreds of outputs, from rows and columns that are spread over the whole result.
void check_sample(Trial& trial, const Array& x, const Array& w, const Array& product) {
  constexpr std::int64_t samples = 16;
  const std::int64_t m = x.shape()[0], n = w.shape()[0];
  const auto row_of = [](const Array& array, std::int64_t row) { return array.slice({row}, {row + 1}).to_tensor(); };
  Data got(x.dtype(), samples * samples);
  std::vector<Dot> dots;
  for (std::int64_t down = 0; down < samples; ++down) {
    const std::int64_t row = down * (m - 1) / (samples - 1);
    const Data outputs = row_of(product, row);
    const std::vector<float> left = row_of(x, row).floats();
    for (std::int64_t across = 0; across < samples; ++across) {
      const std::int64_t column = across * (n - 1) / (samples - 1);
      got.set_bits(std::ssize(dots), outputs.bits(column));
      dots.push_back(dot(left, row_of(w, column).floats()));
    }
  }
  expect_product(trial, got, dots);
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

Work vendor_peer(const SpeedCase& c, const Array& x, const Array& w) {
  const Gpu gpu = x.gpu();
  return [=, out = gpu.bytes(c.m * c.n * size_of(c.dtype)), left = x.buffer(), right = w.buffer()] {
    allow_vendor(gpu, true);
    gpu.vendor_matmul(out, left, right, c.dtype, c.dtype, c.m, c.k, c.n, false, true);
  };
}

/// Empty if the library is not installed.
Work openblas_peer(const SpeedCase& c, const Array& x, const Array& w) {
  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  constexpr int row_major = 101, plain = 111, transposed = 112;
  // It is never closed, since its threads outlive every call.
  static const auto* const library = [] {
    auto* opened = new boost::dll::shared_library;
    std::error_code missing;
    opened->load("libopenblas.so.0", boost::dll::load_mode::search_system_folders, missing);
    return opened;
  }();
  if (!library->is_loaded() || !library->has("cblas_sgemm")) return {};
  const int m = static_cast<int>(c.m), n = static_cast<int>(c.n), k = static_cast<int>(c.k);
  return [=, sgemm = &library->get<Sgemm>("cblas_sgemm"), left = x.to_tensor().floats(), right = w.to_tensor().floats(),
          out = std::vector<float>(static_cast<std::size_t>(c.m * c.n))]() mutable {
    sgemm(row_major, plain, transposed, m, n, k, 1, left.data(), k, right.data(), k, 0, out.data(), n);
  };
}

void time_product(Trial& trial, const SpeedCase& c) {
  const Gpu& gpu = trial.gpu();
  const double flops = 2.0 * static_cast<double>(c.m * c.n * c.k);
  const bool is_processor = trial.target().vector_bytes > 0;
  trial.need(!is_processor || flops < 2e10, "the speed of a GPU");
  // A dry run has built the same kernels at smaller sizes.
  trial.need(!trial.dry(), "a device that runs its kernels");

  const Array x = random_array(trial, c.dtype, {c.m, c.k}), w = random_array(trial, c.dtype, {c.n, c.k});
  check_sample(trial, x, w, linear(x, w));
  Benchmark benchmark = {.work =
                             [&] {
                               allow_vendor(gpu, false);
                               linear(x, w).dispose();
                             },
                         .flops = flops,
                         .bytes = static_cast<double>((c.m * c.k + c.n * c.k + c.m * c.n) * size_of(c.dtype)),
                         .dtype = c.dtype};
  if (is_processor && c.dtype == DType::f32) {
    benchmark.peer = openblas_peer(c, x, w);
    benchmark.peer_name = benchmark.peer ? "OpenBLAS" : "OpenBLAS is not installed";
  } else if (!is_processor && has_vendor_library(gpu)) {
    benchmark.peer = vendor_peer(c, x, w);
    benchmark.peer_name = "vendor BLAS";
  }
  trial.measure(benchmark);
}

void time_quantized(Trial& trial, int bits, std::int64_t m) {
  constexpr std::int64_t n = 14336, k = 4096;
  trial.need(!trial.dry(), "a device that runs its kernels");
  trial.need(m == 1 || trial.target().vector_bytes == 0, "the speed of a GPU");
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
  for (const SpeedCase& c : speed_cases) {
    suite.add(formatted("linear/{}/{}x{}x{}", name_of(c.dtype), c.m, c.n, c.k), Level::bench,
              [&c](Trial& trial) { time_product(trial, c); });
  }
}

}  // namespace giz::conformance
