// Random products, each checked and then timed in turn with a peer. Each line that it prints is a name, the flops, our
// seconds, those of the peer, and those of our first call, which compiles and tunes.
#include <giz/array.hpp>

#include <cmath>
#include <iostream>

#include "bench/cuda/sweep/contest.hpp"
#include "codegen/src/support/fail.hpp"
#include "conformance/src/harness/timing.hpp"
#include "conformance/src/reference/product.hpp"

namespace giz::bench {
namespace {

std::vector<float> row_of(const Array& matrices, std::int64_t batch, std::int64_t row) {
  return matrices.slice({batch, row}, {batch + 1, row + 1}).to_tensor().floats();
}

/// Holds outputs from all over the last batch to float64 sums. The peer may round its partial sums, and need only show
/// that it has done the same product.
void check(const ProductShape& shape, const Contest& contest, const Array& ours) {
  constexpr std::int64_t samples = 6;
  const std::int64_t batch = shape.batches - 1;
  const double half_ulp = std::ldexp(0.5, -std::min(traits_of(shape.dtype).fraction_bits, 23));
  for (std::int64_t down = 0; down < samples; ++down) {
    const std::int64_t row = down * (shape.m - 1) / (samples - 1);
    const std::vector<float> terms = row_of(contest.left, batch, row), got = row_of(ours, batch, row);
    const std::vector<float> peers = contest.theirs.has_value() ? row_of(contest.theirs, batch, row) : got;
    for (std::int64_t across = 0; across < samples; ++across) {
      const std::int64_t column = across * (shape.n - 1) / (samples - 1);
      const conformance::Dot dot = conformance::dot(terms, row_of(contest.right.transpose({0, 2, 1}), batch, column));
      const float own = got[static_cast<std::size_t>(column)], peer = peers[static_cast<std::size_t>(column)];
      const double bound = std::abs(dot.exact) * half_ulp + dot.magnitude * contest.share;
      const bool is_right = contest.share == 0 ? own == dot.ordered : std::abs(own - dot.exact) <= bound;
      if (!is_right || !(std::abs(peer - dot.exact) <= bound + 0.05 * std::sqrt(dot.magnitude))) {
        throw std::runtime_error(formatted("{}: output [{}, {}] is {}, but we give {} and the peer {}", shape.name(),
                                           row, column, dot.exact, own, peer));
      }
    }
  }
}

void measure(const Gpu& gpu, const Cublas& cublas, const ProductShape& shape) {
  const Contest contest = contest_for(gpu, cublas, shape);
  gpu.sync();
  const std::int64_t start = gpu.now();
  const Array first = contest.ours();
  gpu.sync();
  const double first_seconds = static_cast<double>(gpu.now() - start) * 1e-9;
  contest.peer();
  check(shape, contest, first);
  const std::vector<double> seconds = conformance::time_in_turn(gpu, {[&] { contest.ours().dispose(); }, contest.peer});
  std::cout << shape.name() << ' ' << shape.flops() << ' ' << seconds[0] << ' ' << seconds[1] * contest.relative_bytes
            << ' ' << first_seconds << '\n'
            << std::flush;
}

void run_sweep(const std::vector<std::string>& words) {
  const bool only_lists = words.size() == 4 && words[3] == "--list";
  if (words.size() != 3 && !only_lists)
    throw_usage("usage: bench_sweep SWEEP SEED COUNT [--list], where SWEEP is {}", sweep_names);
  const std::vector<ProductShape> shapes = draw_shapes(words[0], std::stoull(words[1]), std::stoi(words[2]));
  if (only_lists) {
    for (const ProductShape& shape : shapes) std::cout << shape.name() << '\n';
    return;
  }
  const Gpu gpu = open_or_cpu({.device = "cuda"});
  const Cublas cublas(gpu);
  for (const ProductShape& shape : shapes) measure(gpu, cublas, shape);
}

}  // namespace
}  // namespace giz::bench

int main(int count, char** words) {
  try {
    giz::bench::run_sweep({words + 1, words + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
