// What a second queue gains on a GPU. Under a launcher: what a collective costs the host.
#include <cstdio>
#include <giz/array.hpp>

#include "bench/queues/collectives.hpp"
#include "bench/queues/medians.hpp"

namespace giz {
namespace {

/// Two chains of products that each fill a small part of the GPU.
void measure_overlap(const Gpu& gpu) {
  const Array weight = Array::normal(gpu, DType::f32, {256, 256}, 1) / 16;
  const auto chain = [&] {
    Array x = weight;
    for (int step = 0; step < 50; ++step) x = linear(x, weight);
  };
  const auto both = [&](const Queue& second) {
    chain();
    const OnQueue scope(second);
    chain();
  };
  const Queue own = gpu.queue(), side = gpu.new_queue();
  const Recording one = gpu.record([&] { both(own); }), two = gpu.record([&] { both(side); });
  const std::vector<double> times =
      medians(gpu, /*rounds=*/21,
              {[&] { both(own), gpu.sync(); }, [&] { both(side), gpu.sync(); }, [&] { gpu.replay(one), gpu.sync(); },
               [&] { gpu.replay(two), gpu.sync(); }},
              [] {});
  std::printf("two chains, direct:   %.0f us on one queue, %.0f us on two\n", times[0], times[1]);
  std::printf("two chains, replayed: %.0f us on one queue, %.0f us on two\n", times[2], times[3]);
}

}  // namespace
}  // namespace giz

int main() try {
  const giz::Gpu gpu = giz::open_or_cpu();
  const giz::Group group = giz::Group::join(gpu);
  if (group.size() == 1) {
    giz::measure_overlap(gpu);
  } else if (gpu.kind() == "cpu") {
    giz::measure_beside_mpi(gpu, group);
  } else {
    giz::measure_beside_nccl(gpu, group);
  }
} catch (const giz::GpuError& error) {
  std::fprintf(stderr, "bench_queues: %s\n", error.what());
  return 1;
}
