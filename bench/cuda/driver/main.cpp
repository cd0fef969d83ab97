// What the runtime costs beside the bare NVIDIA driver. Each line that it prints is a name, our seconds and the
// driver's. The two `start` commands print one line when they are done, for their caller to time.
#include <giz/array.hpp>

#include <algorithm>
#include <iostream>

#include "bench/cuda/driver/bare_driver.hpp"
#include "codegen/src/support/fail.hpp"
#include "conformance/src/harness/timing.hpp"

namespace giz::bench {
namespace {

using conformance::Work;

Gpu open_cuda() { return open_or_cpu({.device = "cuda"}); }

void expect(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error(formatted("expected {}", what));
}

/// Each side does the work `count` times in one call, and waits for it. A host's speed drifts by more than the sides
/// differ, so short work has several contests, and the one with the median ratio counts.
void compare(const Gpu& gpu, std::string_view name, int count, int contests, const Work& ours, const Work& bare) {
  const auto ours_to_the_end = [&] {
    ours();
    gpu.sync();
  };
  std::vector<std::vector<double>> outcomes(static_cast<std::size_t>(contests));
  for (auto& seconds : outcomes)
    seconds = conformance::time_in_turn(gpu, {ours_to_the_end, bare}, conformance::Clock::host);
  std::ranges::sort(outcomes, {}, [](const std::vector<double>& seconds) { return seconds[0] / seconds[1]; });
  const std::vector<double>& seconds = outcomes[outcomes.size() / 2];
  std::cout << name << ' ' << seconds[0] / count << ' ' << seconds[1] / count << '\n';
}

void compare_calls() {
  constexpr int launches = 2000, recorded = 1000, allocations = 30'000, block_bytes = 1 << 20;
  const Gpu gpu = open_cuda();
  BareDriver bare;
  bare.prepare_launches(recorded);

  const Kernel empty = gpu.compile("empty", [] { return Builder("empty", 1).finish(); });
  const auto run = [&](int times) {
    for (int time = 0; time < times; ++time) gpu.run(empty, 1, 1, {});
  };
  const Recording recording = gpu.record([&] { run(recorded); });
  expect(gpu.stats().launches == recorded, "each recorded kernel to be run");
  compare(gpu, "launch", launches, 7, [&] { run(launches); }, [&] { bare.launch(launches); });
  compare(gpu, "replay", recorded, 3, [&] { gpu.replay(recording); }, [&] { bare.replay(); });

  const auto allocate = [&] {
    for (int time = 0; time < allocations; ++time) static_cast<void>(gpu.bytes(block_bytes));
  };
  compare(gpu, "allocation", allocations, 3, allocate, [&] { bare.allocate_and_free(block_bytes, allocations); });
  expect(gpu.peak() == block_bytes && gpu.used() == 0, "each buffer to be made and dropped");
}

void compare_loads(const std::filesystem::path& file) {
  constexpr int readers = 8;
  const Gpu gpu = open_cuda();
  BareDriver bare;
  bare.prepare_reads(file, readers);
  bare.read_file();
  {
    const SafeTensors stored(file);
    const std::vector<std::string> names = stored.names();
    expect(!names.empty(), "a file with tensors");
    const std::map<std::string, Array> loaded = stored.load(gpu);
    for (const std::string& name : {names.front(), names[names.size() / 2], names.back()}) {
      const TensorInfo info = stored.info(name);
      const Tensor want = stored.tensor(name);
      expect(std::ranges::equal(loaded.at(name).to_tensor().bytes(), want.bytes()), "us to load the file's bytes");
      const auto read =
          bare.bytes_on_device(static_cast<std::size_t>(info.offset), static_cast<std::size_t>(info.bytes));
      expect(std::ranges::equal(read, want.bytes()), "the bare readers to load the file's bytes");
    }
  }
  compare(gpu, "load", 1, 1, [&] { static_cast<void>(SafeTensors(file).load(gpu)); }, [&] { bare.read_file(); });
}

void first_product() {
  constexpr std::int64_t side = 1024;
  const Gpu gpu = open_cuda();
  const Array ones = Array::full(gpu, DType::bf16, {side, side}, 1);
  const Tensor last_row = linear(ones, ones).slice({side - 1}, {side}).to_tensor();
  expect(last_row.floats() == std::vector<float>(side, side), "the product of ones to count its terms");
  std::cout << "done\n" << std::flush;
}

void run_command(const std::vector<std::string_view>& words) {
  const auto is = [&](std::string_view command, std::size_t operands = 0) {
    return words.size() == operands + 1 && words[0] == command;
  };
  if (is("calls")) return compare_calls();
  if (is("load", 1)) return compare_loads(words[1]);
  if (is("start")) return first_product();
  if (!is("start-bare")) throw_usage("usage: bench_driver (calls | load FILE.safetensors | start | start-bare)");
  const BareDriver started;
  std::cout << "done\n" << std::flush;
}

}  // namespace
}  // namespace giz::bench

int main(int count, char** words) {
  try {
    giz::bench::run_command({words + 1, words + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
