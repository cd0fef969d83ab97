// What a second queue gains on a GPU. Under a launcher: what a collective costs the host, beside NCCL's bare call.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <functional>
#include <giz/array.hpp>
#include <vector>

#include "codegen/src/support/fail.hpp"

namespace giz {
namespace {

using Work = std::function<void()>;

/// The median of each one's microseconds. They take turns, and `settle` follows each, untimed.
std::vector<double> medians(const Gpu& gpu, const std::vector<Work>& works, const Work& settle) {
  constexpr int rounds = 21;
  std::vector<std::vector<std::int64_t>> times(works.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t at = 0; at < works.size(); ++at) {
      const std::int64_t start = gpu.now();
      works[at]();
      times[at].push_back(gpu.now() - start);
      settle();
    }
  }
  std::vector<double> middles;
  for (std::vector<std::int64_t>& own : times) {
    std::ranges::sort(own);
    middles.push_back(1e-3 * static_cast<double>(own[rounds / 2]));
  }
  return middles;
}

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
      medians(gpu,
              {[&] { both(own), gpu.sync(); }, [&] { both(side), gpu.sync(); }, [&] { gpu.replay(one), gpu.sync(); },
               [&] { gpu.replay(two), gpu.sync(); }},
              [] {});
  std::printf("two chains, direct:   %.0f us on one queue, %.0f us on two\n", times[0], times[1]);
  std::printf("two chains, replayed: %.0f us on one queue, %.0f us on two\n", times[2], times[3]);
}

/// The function's parameters have the types of the arguments.
template <class... Arguments>
auto bare(const char* symbol) {
  static void* const library = dlopen("libnccl.so.2", RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (function == nullptr) throw_unavailable("NCCL does not load, or has no {}", symbol);
  return [=](Arguments... arguments) {
    if (const int status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...); status != 0)
      throw GpuError::from_driver(formatted("{} gave status {}", symbol, status), symbol, status);
  };
}

void measure_collectives(const Gpu& gpu, const Group& group) {
  using Id = std::array<std::int32_t, 32>;
  constexpr int calls = 16, nccl_f32 = 7, nccl_sum = 0;
  constexpr std::int64_t count = 1024;
  gpu.enter();
  Id id = {};
  if (group.rank() == 0) bare<Id*>("ncclGetUniqueId")(&id);
  const Array shared = group.broadcast(Tensor::from_ints(std::vector(id.begin(), id.end())).on(gpu), 0);
  std::memcpy(id.data(), gpu.download_bytes(shared.buffer()).data(), sizeof id);
  void* comm = nullptr;
  bare<void**, int, Id, int>("ncclCommInitRank")(&comm, group.size(), id, group.rank());

  const auto all_reduce =
      bare<std::uint64_t, std::uint64_t, std::size_t, int, int, void*, std::uint64_t>("ncclAllReduce");
  const Array x = Array::full(gpu, DType::f32, {count}, 1), y = x + 1;
  const std::uint64_t from = x.buffer().address(), to = y.buffer().address(), stream = gpu.stream();
  const Work theirs = [&] {
    for (int call = 0; call < calls; ++call) all_reduce(from, to, count, nccl_f32, nccl_sum, comm, stream);
  };
  const Work ours = [&] {
    for (int call = 0; call < calls; ++call) static_cast<void>(group.all_reduce(x));
  };
  const Work settle = [&] { gpu.sync(); };
  const std::vector<double> times = medians(gpu, {theirs, ours}, settle);
  // Afterwards, since NCCL does more in each call to a communicator that has once been captured.
  const Recording recording = gpu.record(ours);
  const double replayed = medians(gpu, {[&] { gpu.replay(recording); }}, settle)[0];
  if (group.rank() == 0)
    std::printf("the host's time for an all_reduce of 4 KiB: bare %.2f us, repeated %.2f us, replayed %.2f us\n",
                times[0] / calls, times[1] / calls, replayed / calls);
  bare<void*>("ncclCommDestroy")(comm);
}

}  // namespace
}  // namespace giz

int main() try {
  const giz::Gpu gpu = giz::open_or_cpu();
  const giz::Group group = giz::Group::join(gpu);
  group.size() == 1 ? giz::measure_overlap(gpu) : giz::measure_collectives(gpu, group);
} catch (const giz::GpuError& error) {
  std::fprintf(stderr, "bench_queues: %s\n", error.what());
  return 1;
}
