// What only a real NVIDIA GPU shows of the plugin.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "codegen/src/support/float_bits.hpp"
#include "plugins/cuda/src/driver/driver.hpp"
#include "tests/cuda/hardware/probes.hpp"
#include "tests/cuda/tiled_copy.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

using Floats = std::vector<float>;
using Words = std::vector<std::uint32_t>;

class GpuCuda : public OnRealGpu {
 protected:
  void SetUp() override {
    OnRealGpu::SetUp();
    if (gpu && gpu.kind() != "cuda") GTEST_SKIP() << "the GPU is " << gpu.kind() << ", not cuda";
  }

  template <class T>
  Buffer upload(const std::vector<T>& values) {
    return gpu.upload_bytes(std::as_bytes(std::span(values)));
  }

  Words words(const Buffer& buffer) {
    Words values;
    for (const float value : gpu.download(buffer)) values.push_back(std::bit_cast<std::uint32_t>(value));
    return values;
  }

  Kernel raw(const std::string& ptx, const std::string& name, Launching launching = {}) {
    const std::string key =
        formatted("{}.{}.{}.{}", name, std::hash<std::string>()(ptx), launching.shared, launching.after);
    return gpu.kernel(key, name, [&] { return ptx; }, launching);
  }

  template <class... Arguments>
  void launch(const Kernel& kernel, std::int64_t blocks, int threads, Arguments... arguments) {
    gpu.launch(kernel, blocks, threads, {&arguments...});
  }

  /// out[i] = 2 * in[i's mirror image] + 1, so that each workgroup reads what another wrote.
  Kernel mirror_step() {
    return gpu.compile("mirror_step", [] {
      Builder k("mirror_step", 128);
      const Memory out = k.output(DType::f32), in = k.input(DType::f32);
      const Value count = k.scalar(DType::i32), i = k.global_index();
      k.await_grid();
      k.when(i < count, [&] { out.store(i, in.load(count - 1 - i) * 2 + 1); });
      return k.finish();
    });
  }

  /// Whether that many workgroups all ran at once.
  bool run_together(const Kernel& rendezvous, std::int64_t blocks, int threads) {
    const Buffer counts = upload(Words(2));
    launch(rendezvous, blocks, threads, counts.address());
    return words(counts).at(1) == blocks;
  }
};

class GpuCudaHopper : public GpuCuda {
 protected:
  void SetUp() override {
    GpuCuda::SetUp();
    if (!IsSkipped() && !gpu.target().has_tma) GTEST_SKIP() << gpu.arch() << " is older than sm_90";
  }
};

class GpuCudaBlas : public GpuCuda {
 protected:
  void SetUp() override {
    GpuCuda::SetUp();
    if (IsSkipped()) return;
    gpu.use_vendor_blas(true);
    if (!gpu.vendor_blas()) GTEST_SKIP() << "cuBLAS does not load";
  }
  void TearDown() override {
    if (gpu) gpu.use_vendor_blas(false);
  }
};

TEST_F(GpuCuda, ARawKernelGetsParametersOfEverySizeAlsoInARecording) {
  const Buffer out = upload(Words(4));
  const Recording recording = gpu.record([&] {
    launch(raw(mixed_ptx, "mixed"), 1, 1, out.address(), std::uint8_t{200}, std::uint16_t{60000},
           std::array<std::uint32_t, 5>{1, 2, 3, 4, 5}, std::uint64_t{7} << 32);
  });
  EXPECT_EQ(words(out), Words({200, 60000, 5, 7}));
  gpu.zero(out, 0, 4);
  gpu.replay(recording);
  EXPECT_EQ(words(out), Words({200, 60000, 5, 7}));
}

TEST_F(GpuCuda, BadPtxGivesTheCompilersLog) {
  const std::string ptx = portable_header + ".visible .entry k() { no_such_instruction; }";
  EXPECT_TRUE(throws(Kind::compile, {"no_such_instruction"}, [&] { return raw(ptx, "k"); }));
}

TEST_F(GpuCuda, AKernelReachesPinnedAndWrappedMemory) {
  const Pinned pinned = gpu.pinned(4);
  const std::uint32_t five = 5;
  std::memcpy(pinned.data().data(), &five, sizeof five);
  launch(raw(scale_add_ptx(), "scale_add"), 1, 1, pinned.address(), 3, 1);
  gpu.sync();
  EXPECT_EQ(pinned.data()[0], std::byte{16});

  const Buffer owner = upload(Words{1, 2, 3});
  EXPECT_EQ(words(gpu.wrap(owner.address() + 4, 8)), Words({2, 3}));
  EXPECT_TRUE(throws(Kind::usage, {"wrap"}, [&] { return gpu.wrap(0x1000, 4); }));
}

TEST_F(GpuCuda, AChainOfEarlyKernelsKeepsItsOrderInTheStreamAndInAGraph) {
  constexpr int count = 1 << 20, steps = 6;
  Floats expected(count);
  for (int i = 0; i < count; ++i) expected[i] = static_cast<float>(i % 61);
  const Buffer buffers[] = {gpu.upload(expected), gpu.buffer(count)};
  const auto chain = [&] {
    for (int step = 0; step < steps; ++step)
      gpu.run(mirror_step(), count / 128, 128, {buffers[1 - step % 2], buffers[step % 2]}, {count});
  };
  chain();
  gpu.replay(gpu.record(chain));
  for (float& value : expected) value = (value + 1) * (1 << 3 * steps) - 1;
  EXPECT_TRUE(gpu.download(buffers[0]) == expected);
}

TEST_F(GpuCuda, SlotsAreExactlyOneWave) {
  for (const std::int64_t shared : {std::int64_t{0}, gpu.target().shared_bytes}) {
    const Kernel kernel = raw(rendezvous_ptx(1), "rendezvous", {.shared = shared});
    const std::int64_t slots = gpu.slots(kernel, 256);
    ASSERT_GE(slots, gpu.target().compute_units);
    EXPECT_TRUE(run_together(kernel, slots, 256)) << slots;
    EXPECT_FALSE(run_together(kernel, slots + 1, 256)) << slots;
  }
}

TEST_F(GpuCuda, ABadAddressLosesTheDeviceAndTheProcessStillEndsCleanly) {
  const auto is_told = [&] {
    const Buffer word = upload(Words(1));
    const Pinned pinned = gpu.pinned(4);
    const Kernel kernel = raw(scale_add_ptx(), "scale_add");
    const Recording recording = gpu.record([&] { launch(kernel, 1, 1, word.address(), 1, 1); });
    launch(kernel, 1, 1, std::uint64_t{0x1000}, 1, 1);
    const auto says_so = [](auto call) {
      return throws(Kind::driver, {"device is lost", "700", "bad address", "GIZLANG_DEVICE=check"}, call);
    };
    return says_so([&] { gpu.sync(); }) && says_so([&] { return gpu.download(word); }) &&
           says_so([&] { gpu.replay(recording); }) && says_so([&] { return gpu.upload({1}); });
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::exit(is_told() && gpu.used() == 0 ? 0 : 1), testing::ExitedWithCode(0), "^$");
}

TEST_F(GpuCudaHopper, AnEarlyKernelReallyOverlapsTheOneBefore) {
  const Buffer flags = upload(Words(2));
  const auto pair = [&](bool after) {
    launch(raw(overlap_ptx, "listen"), 1, 1, flags.address());
    launch(raw(overlap_ptx, "announce", {.after = after}), 1, 1, flags.address());
  };
  pair(false);
  EXPECT_EQ(words(flags), Words({0, 0}));
  raw(overlap_ptx, "announce", {.after = true});  // Compiling it between the two launches would take too long.
  pair(true);
  EXPECT_EQ(words(flags), Words({0, 1})) << "in the stream";

  const Recording recording = gpu.record([&] { pair(true); });
  gpu.zero(flags, 0, 2);
  gpu.replay(recording);
  EXPECT_EQ(words(flags), Words({0, 1})) << "in a graph";
}

TEST_F(GpuCudaHopper, ClustersRunInTheStreamAndInAGraph) {
  const Buffer ranks = upload(Words(8));
  const auto work = [&] { launch(raw(cluster_ranks_ptx(4), "cluster_ranks"), 8, 32, ranks.address()); };
  work();
  EXPECT_EQ(words(ranks), Words({0, 1, 2, 3, 0, 1, 2, 3}));
  const Recording recording = gpu.record(work);
  gpu.zero(ranks, 0, 8);
  gpu.replay(recording);
  EXPECT_EQ(words(ranks), Words({0, 1, 2, 3, 0, 1, 2, 3}));
}

TEST_F(GpuCudaHopper, SlotsOfAClusteredKernelRunTogether) {
  const Kernel kernel = raw(rendezvous_ptx(4), "rendezvous", {.shared = gpu.target().shared_bytes});
  const std::int64_t slots = gpu.slots(kernel, 128);
  ASSERT_GT(slots, gpu.target().compute_units / 2);
  ASSERT_EQ(slots % 4, 0);
  EXPECT_TRUE(run_together(kernel, slots, 128)) << slots;
}

TEST_F(GpuCudaHopper, AViewFollowsItsScalarsAndReadsZerosPastItsEdges) {
  Floats source(1024);
  std::iota(source.begin(), source.end(), 1.0F);
  const Buffer in = gpu.upload(source);
  const Kernel kernel = gpu.compile("tiled_copy", [&] { return tiled_copy(gpu.target()); });
  const std::array<int, 3> shapes[] = {{10, 20, 24}, {3, 9, 12}};
  const Buffer outs[] = {gpu.buffer(32), gpu.buffer(32)};
  const auto work = [&] {
    for (int at = 0; at < 2; ++at)
      gpu.run(kernel, 1, 32, {outs[at], in}, {shapes[at][0], shapes[at][1], shapes[at][2]});
  };
  const auto check_and_clear = [&] {
    for (int at = 0; at < 2; ++at) {
      const auto [rows, columns, stride] = shapes[at];
      Floats expected;
      for (int row = 1; row < 1 + box_rows; ++row)
        for (int column = 4; column < 4 + box_columns; ++column)
          expected.push_back(row < rows && column < columns ? source[row * stride + column] : 0);
      EXPECT_EQ(gpu.download(outs[at]), expected);
      gpu.write(outs[at], Floats(32, -1));
    }
  };
  work();
  check_and_clear();
  const Recording recording = gpu.record(work);
  check_and_clear();
  gpu.replay(recording);
  check_and_clear();
}

TEST_F(GpuCudaHopper, ARawKernelsTensorMapSwizzlesItsBox) {
  constexpr int rows = 9, row_words = 28, pitch_words = 40;
  Words source(rows * pitch_words), expected(256);
  std::iota(source.begin(), source.end(), 1U);
  for (int row = 0; row + 2 < rows; ++row)
    for (int word = 0; word < row_words; ++word)
      expected[row * 32 + (word ^ row * 4)] = source[(row + 2) * pitch_words + word];

  const Buffer map = gpu.tensor_map(upload(source), row_words * 4, rows, pitch_words * 4, 128, 8, 128);
  const Buffer out = gpu.buffer(256);
  launch(raw(load_box_ptx, "load_box"), 1, 256, map.address(), out.address());
  EXPECT_EQ(words(out), expected);
}

/// Small whole numbers, whose products are exact in every dtype and order.
struct ExactProduct {
  int m, k, n;
  static float a(int row, int step) { return static_cast<float>((row * 3 + step) % 5 - 2); }
  static float b(int step, int column) { return static_cast<float>((step * 2 + column * 5) % 7 - 3); }

  static std::vector<std::byte> stored(float (*element)(int, int), int rows, int columns, DType dtype,
                                       bool transposed) {
    std::vector<std::byte> bytes(rows * columns * size_of(dtype));
    for (int at = 0; at < rows * columns; ++at) {
      const float value = transposed ? element(at % rows, at / rows) : element(at / columns, at % columns);
      const std::uint64_t bits = convert_float(std::bit_cast<std::uint32_t>(value), DType::f32, dtype);
      std::memcpy(&bytes[at * size_of(dtype)], &bits, size_of(dtype));
    }
    return bytes;
  }

  [[nodiscard]] Floats result() const {
    Floats c(m * n);
    for (int at = 0; at < m * n; ++at)
      for (int step = 0; step < k; ++step) c[at] += a(at / n, step) * b(step, at % n);
    return c;
  }
};

TEST_F(GpuCudaBlas, ProductsAreRowMajorInEveryDtypeAndTransposition) {
  const ExactProduct shape = {33, 71, 50};
  const auto [m, k, n] = shape;
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    for (const int flips : {0, 1, 2, 3}) {
      const bool transpose_a = (flips & 1) != 0, transpose_b = (flips & 2) != 0;
      const Buffer c = upload(Words(m * n, 0x7FC00000));
      gpu.vendor_matmul(c, upload(ExactProduct::stored(ExactProduct::a, m, k, dtype, transpose_a)),
                        upload(ExactProduct::stored(ExactProduct::b, k, n, dtype, transpose_b)), dtype, DType::f32, m,
                        k, n, transpose_a, transpose_b);
      EXPECT_TRUE(gpu.download(c) == shape.result()) << name_of(dtype) << flips;
    }
  }
}

TEST_F(GpuCudaBlas, AProductThatNeverRanBeforeIsRecordedBetweenKernels) {
  // Deep and narrow, so that cuBLAS is likely to split the depth and use its workspace.
  const ExactProduct shape = {16, 16384, 24};
  const int count = shape.m * shape.n;
  const Buffer a = upload(ExactProduct::stored(ExactProduct::a, shape.m, shape.k, DType::bf16, false));
  const Buffer b = upload(ExactProduct::stored(ExactProduct::b, shape.k, shape.n, DType::bf16, true));
  const Buffer c = gpu.buffer(count), between = gpu.buffer(count), out = gpu.buffer(count);
  const Recording recording = gpu.record([&] {
    gpu.zero(c, 0, count);
    gpu.vendor_matmul(c, a, b, DType::bf16, DType::f32, shape.m, shape.k, shape.n, false, true);
    gpu.run(mirror_step(), count / 128, 128, {between, c}, {count});
    gpu.run(mirror_step(), count / 128, 128, {out, between}, {count});
  });
  Floats expected = shape.result();
  for (float& value : expected) value = 4 * value + 3;
  EXPECT_EQ(gpu.download(out), expected);
  gpu.zero(out, 0, count);
  gpu.replay(recording);
  EXPECT_EQ(gpu.download(out), expected);
}

}  // namespace
}  // namespace giz::test
