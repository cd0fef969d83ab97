// What WebGPU makes hard, beyond the conformance cases: batches, bindings, limits and threads.
#include <thread>

#include "plugins/webgpu/src/device/pipelines.hpp"
#include "tests/webgpu/plugin/fixture.hpp"

namespace giz::test {
namespace {

using enum DType;
using Ints = std::vector<std::int64_t>;
using WebGpuRunning = OnLavapipe;

Array zeros(const Gpu& gpu, std::size_t count) { return Tensor::from_ints(std::vector<std::int32_t>(count)).on(gpu); }

TEST_F(WebGpuRunning, BatchesDispatchesAndKeepsPipelines) {
  for (const auto& [batch, submits] : {std::pair("1", 32), {"8", 4}, {"64", 1}}) {
    const Gpu gpu = open_or_cpu(webgpu_options({{"batch", batch}}));
    const Array x = zeros(gpu, 4);
    gpu.sync();
    const GpuStats before = gpu.stats();
    for (int run = 0; run < 32; ++run) gpu.run(increment(gpu), 1, 4, {x.buffer()});
    gpu.sync();
    EXPECT_EQ(gpu.stats().submits - before.submits, submits);
    EXPECT_EQ(gpu.stats().pipelines - before.pipelines, 1);
    EXPECT_EQ(x.to_tensor().ints(), Ints(4, 32));
  }
}

TEST_F(WebGpuRunning, KeepsWritesInOrderWithBatchedWork) {
  const Gpu gpu = open_or_cpu(webgpu_options());
  const Array x = zeros(gpu, 4);
  gpu.run(increment(gpu), 1, 4, {x.buffer()});
  const Array before = x + 10;
  gpu.write_bytes(x.buffer(), {std::byte{7}, {}, {}, {}, std::byte{5}}, 4);
  gpu.write_bytes(x.buffer(), {std::byte{1}}, 13);
  gpu.run(increment(gpu), 1, 4, {x.buffer()});
  EXPECT_EQ(before.to_tensor().ints(), Ints(4, 11));
  EXPECT_EQ(x.to_tensor().ints(), (Ints{2, 8, 6, 258}));
}

TEST_F(WebGpuRunning, LandsDownloadsInAnyOrderWithWhatTheyFound) {
  for (const char* library : {wgpu_library, GIZ_DAWN}) {
    const Gpu gpu = open_or_cpu(webgpu_options({{"library", library}}));
    const Array x = zeros(gpu, 300'000), bytes = Tensor::from_ints({1, 2, 3, 4, 5, 6}).cast(u8).on(gpu);
    std::vector<Pending> pending;
    for (int round = 0; round < 20; ++round) {
      gpu.run(increment(gpu), 1, 4, {x.buffer()});
      pending.push_back(x.slice({0}, {round % 10 == 0 ? 300'000 : 4}).to_tensor_async());
      static_cast<void>(x.slice({1}, {3}).to_tensor_async());
    }
    EXPECT_EQ(bytes.slice({3}, {5}).to_tensor_async().get().ints(), (Ints{4, 5}));
    for (int round = 20; round-- > 0;) EXPECT_EQ(pending[round].get().ints()[3], round + 1) << library;
  }
}

TEST_F(WebGpuRunning, RunsEachOfManyWorkgroupsOnce) {
  const Gpu gpu = open_or_cpu(webgpu_options());
  for (const std::size_t blocks : {65535, 65536, 131073}) {
    const Array x = zeros(gpu, 4 * blocks + 8);
    gpu.run(increment(gpu), static_cast<std::int64_t>(blocks), 4, {x.buffer()});
    Ints want(4 * blocks, 1);
    want.resize(want.size() + 8);
    EXPECT_TRUE(x.to_tensor().ints() == want) << blocks;
  }
}

TEST_F(WebGpuRunning, TakesOneBufferAsInputAndOutput) {
  const Gpu gpu = open_or_cpu(webgpu_options());
  const Kernel convert = gpu.compile("convert", [] {
    Builder k("convert", 2);
    const Memory from = k.input(i32), to = k.output(f32);
    to.store(k.thread(), cast(from.load(k.thread()), f32));
    return k.finish();
  });
  const Buffer one = Tensor::from_ints({0, 3, 4, 0, 0}).on(gpu).buffer().untyped(), other = gpu.buffer(2);
  for (int round = 0; round < 2; ++round) {
    gpu.run(convert, 1, 2, {one.view(4, 8), one.view(12, 8)});
    gpu.run(convert, 1, 2, {one.view(4, 8), other});
    EXPECT_EQ(gpu.download(one, 2, 3), (std::vector<float>{3, 4}));
    EXPECT_EQ(gpu.download(other), (std::vector<float>{3, 4}));
    EXPECT_EQ(gpu.stats().pipelines, 2);
  }
}

TEST_F(WebGpuRunning, NamesTheLimitThatIsPassedAndGoesOn) {
  const Gpu gpu = open_or_cpu(webgpu_options({{"limits", "default"}}));
  EXPECT_TRUE(
      throws(Kind::memory, {"640000000", "limit for one buffer is 134217728"}, [&] { return gpu.bytes(640'000'000); }));
  const auto compile = [&](int buffers, int shared_words) {
    return gpu.compile("large", [&] {
      Builder k("large", 1);
      const Memory shared = k.shared(i32, shared_words);
      shared.store(0, k.block());
      for (int buffer = 0; buffer < buffers; ++buffer) k.output(i32).store(0, shared.load(0));
      return k.finish();
    });
  };
  EXPECT_TRUE(throws(Kind::unavailable, {"9 buffers", "takes 8"}, [&] { return compile(9, 1); }));
  EXPECT_TRUE(throws(Kind::unavailable, {"workgroup memory", "16384"}, [&] { return compile(1, 4097); }));
  EXPECT_TRUE(throws(Kind::unavailable, {"Builder"}, [&] { return gpu.kernel("raw", "main", [] { return "text"; }); }));
  EXPECT_TRUE(compile(8, 4096));

  const Buffer largest = gpu.bytes(128 << 20);
  gpu.run(increment(gpu), 1, 4, {largest.view(largest.bytes() - 16, 16)});
  EXPECT_EQ(gpu.download_bytes(largest, 1, largest.bytes() - 4), std::vector{std::byte{1}});
}

TEST_F(WebGpuRunning, GivesTheCompilersWordsForABadShader) {
  const auto& library = webgpu::Implementation::load({.library = wgpu_library});
  webgpu::Context context(library, library.find_adapters().at(0), false);
  webgpu::Pipelines pipelines(context);
  try {
    static_cast<void>(pipelines.build("@compute @workgroup_size(1) fn main() { missing(); }", {4}));
    FAIL() << "it compiled";
  } catch (const Failed& failed) {
    EXPECT_EQ(failed.kind, FailureKind::compile);
    EXPECT_NE(std::string_view(failed.what()).find("`missing`"), std::string_view::npos) << failed.what();
  }
  EXPECT_TRUE(pipelines.build("@compute @workgroup_size(1) fn main() {}", {4}).handle);
}

TEST_F(WebGpuRunning, TimesKernelsByTheDevicesClock) {
  const Gpu gpu = open_or_cpu(webgpu_options());
  const Array x = zeros(gpu, 4096);
  const std::int64_t start = gpu.now();
  gpu.start_profile();
  for (int run = 0; run < 600; ++run) gpu.run(increment(gpu), 16, 4, {x.buffer()});  // More than one batch of stamps.
  const std::vector<KernelTime> times = gpu.profile();
  ASSERT_EQ(times.size(), 1U);
  EXPECT_EQ(times[0].launches, 600);
  EXPECT_GT(times[0].ns, 0);
  EXPECT_LT(times[0].ns, gpu.now() - start);
}

void work_on_several_threads(const Gpu& gpu) {
  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (int round = 0; round < 50; ++round) {
        const Array x = Tensor::from_ints({thread, round}).on(gpu) * 2 + 1;
        if (round % 3 == 0) gpu.sync();
        if (round % 7 == 0) gpu.trim();
        EXPECT_EQ(x.to_tensor().ints(), (Ints{2 * thread + 1, 2 * round + 1}));
      }
    });
  }
}

TEST_F(WebGpuRunning, ServesSeveralThreads) {
  for (const char* library : {wgpu_library, GIZ_DAWN})
    work_on_several_threads(open_or_cpu(webgpu_options({{"library", library}, {"batch", "3"}})));
}

}  // namespace
}  // namespace giz::test
