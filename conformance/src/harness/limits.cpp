// The most that a device can do, measured by kernels that do nothing else.
#include "conformance/src/harness/limits.hpp"

#include <algorithm>

#include "codegen/src/support/text.hpp"
#include "conformance/src/harness/data.hpp"
#include "conformance/src/harness/timing.hpp"

namespace giz::conformance {
namespace {

using enum DType;

/// How plain kernels fill a device: many narrow threads on a GPU, one wide thread on a processor.
struct Spread {
  int threads, elements;
};

Spread spread_for(const Target& target, int gpu_elements) {
  if (target.is_processor()) return {1, target.vector_bytes / 4};
  return {std::min(256, target.max_threads), gpu_elements};
}

/// Doubles the amount of work until it is long enough to time, so that a slow device ends soon too.
template <class Queue>
double amount_per_second(const Gpu& gpu, std::int64_t amount, std::int64_t most, Queue queue) {
  constexpr std::int64_t enough_ns = 5'000'000;
  queue(amount);
  for (; amount * 2 <= most; amount *= 2) {
    gpu.sync();
    const std::int64_t start = gpu.now();
    queue(amount);
    gpu.sync();
    if (gpu.now() - start > enough_ns) break;
  }
  return static_cast<double>(amount) / time_in_turn(gpu, {[&] { queue(amount); }})[0];
}

double measure_bandwidth(const Gpu& gpu) {
  const Spread spread = spread_for(gpu.target(), 4);
  const int steps = spread.threads == 1 ? 4096 : 1, step = spread.threads * spread.elements;
  const Kernel copy = gpu.compile("limit/copy", [&] {
    Builder k("limit_copy", spread.threads);
    const Memory to = k.output(u32), from = k.input(u32);
    const Value first = k.block() * (steps * step) + k.thread() * spread.elements;
    k.loop(first, first + steps * step, step, [&](Value at) { to.store(at, from.load_vector(at, spread.elements)); });
    return k.finish();
  });
  const std::int64_t block_bytes = std::int64_t{4} * steps * step;
  const std::int64_t bytes = std::min({std::int64_t{1} << 30, gpu.room() / 4, gpu.target().max_buffer_bytes});
  const std::int64_t blocks = bytes / block_bytes;
  const Buffer to = gpu.bytes(bytes), from = gpu.bytes(bytes);
  const Buffer noise = upload(gpu, Random("copy").bits(u32, block_bytes / 4));
  gpu.copy_rows(u32, from, noise, blocks, noise.count(), 0, 0, noise.count(), 0);
  const double seconds = time_in_turn(gpu, {[&] { gpu.run(copy, blocks, spread.threads, {to, from}); }})[0];
  return 2.0 * static_cast<double>(blocks * block_bytes) / seconds;
}

double measure_fma_rate(const Gpu& gpu) {
  // Enough independent chains to cover the latency, and enough steps to hide the loop.
  constexpr int chains = 12, steps = 8;
  const Spread spread = spread_for(gpu.target(), 1);
  const Kernel kernel = gpu.compile("limit/fma", [&] {
    Builder k("limit_fma", spread.threads);
    const Memory memory = k.output(f32);
    const Value rounds = k.scalar(i32), at = k.global_index() * spread.elements;
    const Value x = memory.load_vector(at, spread.elements);
    std::vector<Variable> sums;
    sums.reserve(chains);
    for (int chain = 0; chain < chains; ++chain) sums.push_back(k.variable(x + chain));
    k.loop(0, rounds, 1, [&](Value) {
      for (int step = 0; step < steps; ++step)
        for (const Variable& sum : sums) sum.set(fma(sum, x, x));
    });
    Value total = x;
    for (const Variable& sum : sums) total = total + sum;
    memory.store(at, min(abs(total), 0.5F));
    return k.finish();
  });
  const std::int64_t blocks = std::int64_t{16} * gpu.target().compute_units;
  const std::int64_t elements = blocks * spread.threads * spread.elements;
  const Buffer memory = upload(gpu, Random("fma").uniform(f32, elements, 0.25, 0.5));
  return 2.0 * chains * steps * static_cast<double>(elements) *
         amount_per_second(gpu, 1, 1 << 24,
                           [&](std::int64_t rounds) { gpu.run(kernel, blocks, spread.threads, {memory}, {rounds}); });
}

double measure_matrix_rate(const Gpu& gpu, const MatrixUnit& unit) {
  // As many sums as a thread's registers hold, in a shape that reads little workgroup memory for them.
  constexpr int threads = 256, depth = 64, sums_per_thread = 128, rows = 64;
  const int columns = std::min(unit.max_columns, sums_per_thread * unit.threads / rows);
  const int tile_elements = (rows + columns) * depth;
  const Kernel kernel = gpu.compile(formatted("limit/matrix/{}", name_of(unit.input)), [&] {
    Builder k("limit_matrix", threads, gpu.target());
    const Memory out = k.output(f32), in = k.input(unit.input);
    const Memory tiles = k.shared(unit.input, tile_elements, Swizzle::bytes128);
    const Value rounds = k.scalar(i32);
    k.loop(k.thread(), tile_elements, threads, [&](Value at) { tiles.store(at, in.load(at)); });
    k.publish_shared();
    k.barrier();
    const Accumulator sums = k.accumulator(unit, rows, columns);
    const Tile left(tiles, 0, rows, depth), right(tiles, rows * depth, columns, depth);
    k.loop(0, rounds, 1, [&](Value) {
      sums.multiply(left, right.transposed());
      k.await_multiplies(1);
    });
    k.await_multiplies();
    out.store(k.global_index() * sums.elements(), sums.get());
    return k.finish();
  });
  const std::int64_t blocks = std::int64_t{2} * gpu.target().compute_units, units = blocks * threads / unit.threads;
  // Random operands, since a chip multiplies zeros at a higher clock than it can hold on real data.
  const Buffer in = upload(gpu, Random("matrix").uniform(unit.input, tile_elements));
  const Buffer out = gpu.buffer(units * rows * columns);
  return 2.0 * rows * columns * depth * static_cast<double>(units) *
         amount_per_second(gpu, 1, 1 << 24,
                           [&](std::int64_t rounds) { gpu.run(kernel, blocks, threads, {out, in}, {rounds}); });
}

}  // namespace

double Limits::bytes_per_second() {
  if (!bandwidth_) bandwidth_ = measure_bandwidth(gpu_);
  return *bandwidth_;
}

double Limits::flops_per_second(DType dtype) {
  const std::vector<MatrixUnit>& units = gpu_.target().matrix_units;
  const auto unit = size_of(dtype) == 2 ? std::ranges::find(units, dtype, &MatrixUnit::input) : units.end();
  const DType measured = unit == units.end() ? f32 : dtype;
  if (!arithmetic_.contains(measured))
    arithmetic_.emplace(measured, unit == units.end() ? measure_fma_rate(gpu_) : measure_matrix_rate(gpu_, *unit));
  return arithmetic_.at(measured);
}

double Limits::least_seconds(double flops, DType dtype, double bytes) {
  return std::max(flops > 0 ? flops / flops_per_second(dtype) : 0, bytes > 0 ? bytes / bytes_per_second() : 0);
}

}  // namespace giz::conformance
