// The webgpu plugin beside another plugin on the same GPU, and what it costs the host.
#include <giz/array.hpp>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iostream>

#include "bench/webgpu/sweep.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/harness/timing.hpp"

namespace giz {
namespace {

constexpr std::int64_t width = 4096;

struct Task {
  std::string_view name, unit;
  DType dtype;
  std::int64_t rows;
  /// Bytes or flops, for each element of an operand.
  std::int64_t cost;
  std::function<Array(const Array&, const Array&)> run;
};

Array softmax(const Array& a, const Array& /*b*/) { return a.softmax(); }

Array layer_norm(const Array& a, const Array& b) {
  return a.layer_norm(b.slice({0}, {1}).reshape({width}), b.slice({1}, {2}).reshape({width}));
}

std::vector<Task> tasks() {
  const Fused activation = fuse([](const Array& a, const Array& b) { return (a * b + 1).gelu(); });
  std::vector<Task> all;
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    const std::int64_t size = size_of(dtype), rows = (256 << 20) / size / width;
    all.push_back({"gelu(a * b + 1)", "B", dtype, rows, 3 * size, activation});
    all.push_back({"softmax", "B", dtype, rows, 2 * size, softmax});
    all.push_back({"layer_norm", "B", dtype, rows, 2 * size, layer_norm});
  }
  all.push_back({"matmul", "FLOP", DType::f32, width, 2 * width, &Array::matmul});
  return all;
}

struct Outcome {
  double rate;
  std::vector<float> last_row;
};

Outcome measure(const Gpu& gpu, const Task& task) {
  const Shape shape = {task.rows, width};
  const Array a = Array::normal(gpu, task.dtype, shape, 1), b = Array::normal(gpu, task.dtype, shape, 2);
  const double seconds = conformance::time_in_turn(gpu, {[&] { task.run(a, b); }}).front();
  return {static_cast<double>(task.cost * shape.elements()) / seconds,
          task.run(a, b).slice({-1}, {}).to_tensor().floats()};
}

void compare(const Gpu& gpu, const Gpu& peer, const Task& task) {
  const Outcome ours = measure(gpu, task), theirs = measure(peer, task);
  const float largest = std::fabs(std::ranges::max(theirs.last_row, {}, [](float x) { return std::fabs(x); }));
  const float allowed = largest * (task.dtype == DType::f32 ? 1e-5F : 1e-2F);
  if (!std::ranges::equal(ours.last_row, theirs.last_row,
                          [&](float x, float y) { return std::fabs(x - y) <= allowed; }))
    throw std::runtime_error(formatted("the two devices disagree on {}", task.name));
  std::cout << formatted("{:<22}{:7.2f} T{}/s, {:.2f} of {}", formatted("{}, {}", task.name, name_of(task.dtype)),
                         ours.rate * 1e-12, task.unit, ours.rate / theirs.rate, peer.kind())
            << std::endl;  // NOLINT(performance-avoid-endl): each line takes seconds
}

/// The processor time of the whole process, so the driver's threads count.
double busy_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void time_small_operation(const Gpu& gpu) {
  const Array x = Array::full(gpu, DType::f32, {1024}, 1);
  constexpr int calls = 1000;
  std::vector<double> queued, done;
  for (int round = 0; round < 51; ++round) {
    gpu.sync();
    const std::int64_t start = gpu.now();
    const auto microseconds_each = [&] { return static_cast<double>(gpu.now() - start) * 1e-3 / calls; };
    for (int call = 0; call < calls; ++call) static_cast<void>(x + x);
    queued.push_back(microseconds_each());
    gpu.sync();
    done.push_back(microseconds_each());
  }
  std::ranges::sort(queued);
  std::ranges::sort(done);
  std::cout << formatted("{:<22}{:7.2f} us to queue, {:.2f} us until done\n", "small operation",
                         queued[queued.size() / 2], done[done.size() / 2]);
}

void time_waiting(const Gpu& gpu) {
  const Array x = Array::normal(gpu, DType::f32, {2 * width, 2 * width}, 1);
  Array product = x.matmul(x);
  for (const bool reads : {false, true}) {
    gpu.sync();
    for (int call = 0; call < 20; ++call) product = x.matmul(x);
    const std::int64_t start = gpu.now();
    const double busy_before = busy_seconds();
    reads ? static_cast<void>(product.slice({0}, {1}).to_tensor()) : gpu.sync();
    const double seconds = static_cast<double>(gpu.now() - start) * 1e-9;
    std::cout << formatted("{:<22}{:7.2f} % of a core over {:.2f} s\n", reads ? "waiting to read" : "waiting in sync",
                           100 * (busy_seconds() - busy_before) / seconds, seconds);
  }
}

}  // namespace
}  // namespace giz

int main(int count, char** words) try {
  const std::vector<std::string> given(words + 1, words + count);
  const bool sweeps = given.size() >= 3 && (given[0] == "f16" || given[0] == "f32");
  const std::size_t device_at = sweeps ? 3 : 0;
  if (given.size() > device_at + 1 || (!given.empty() && given.back().starts_with('-'))) {
    std::cerr << "Usage: bench_webgpu [f16|f32 SEED COUNT] [DEVICE]\n"
                 "Times webgpu beside that device, which is cuda unless given: on fixed work, or on random products.\n";
    return 2;
  }
  const giz::Gpu gpu = giz::open_or_cpu({.device = "webgpu"});
  const giz::Gpu peer = giz::open_or_cpu({.device = given.size() > device_at ? given.back() : "cuda"});
  std::cout << "webgpu: " << gpu.name() << '\n' << peer.kind() << ": " << peer.name() << '\n';
  if (sweeps) {
    const giz::DType dtype = given[0] == "f16" ? giz::DType::f16 : giz::DType::f32;
    giz::bench::sweep_products(gpu, peer, dtype, std::stoull(given[1]), std::stoi(given[2]));
    return 0;
  }
  giz::time_small_operation(gpu);
  for (const giz::Task& task : giz::tasks()) giz::compare(gpu, peer, task);
  giz::time_waiting(gpu);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench_webgpu: " << error.what() << '\n';
  return 1;
}
