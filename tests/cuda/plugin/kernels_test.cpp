// Loading and launching kernels: arguments, shapes, clusters, early starts and tensor maps.
#include <cstdlib>
#include <new>

#include "plugins/cuda/src/device/raw_entry.hpp"
#include "tests/cuda/plugin/fixture.hpp"
#include "tests/cuda/tiled_copy.hpp"

namespace {
thread_local int allocations_outside_driver = 0;
}

void* operator new(std::size_t bytes) {
  if (!giz::stand_in::in_call()) ++allocations_outside_driver;
  if (void* const memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace giz::test {
namespace {

using stand_in::RanKernel;
using stand_in::TensorMapFields;
using Sizes = std::vector<std::uint32_t>;

class CudaKernels : public OnStandIn {
 protected:
  void SetUp() override { open(); }

  RanKernel run(const plugin::Launch& launch) {
    must(device->launch(launch));
    sync();
    return stand_in::ran_kernels().back();
  }

  static Sizes sizes_of(const plugin::Kernel* kernel) {
    return {kernel->parameter_sizes().begin(), kernel->parameter_sizes().end()};
  }

  static std::int64_t slots(plugin::Kernel* kernel, int threads) {
    std::int64_t count = -1;
    must(kernel->slots(threads, count));
    return count;
  }

  Status encode(const plugin::TensorMapRequest& request) {
    TextSink sink;
    const Status status = extension<plugin::TensorMaps>().encode(request, sink);
    if (sink.text.size() == sizeof encoded) std::memcpy(&encoded, sink.text.data(), sizeof encoded);
    return status;
  }
  TensorMapFields encoded = {};
};

TEST_F(CudaKernels, AProgramGetsItsBuffersAddressesAndThenItsScalars) {
  Builder k("arguments", 64);
  const Value narrow = k.scalar(DType::i32);
  const Memory out = k.output(DType::i64);
  const Value wide = k.scalar(DType::i64);
  k.input(DType::f32);
  const Memory scratch = k.shared(DType::i64, 10000);
  scratch.store(k.thread(), wide);
  out.store(narrow, scratch.load(k.thread()));
  plugin::Kernel* const kernel = load(k.finish());
  EXPECT_EQ(sizes_of(kernel), Sizes({8, 8, 4, 8}));

  const Region memory = allocate(1024);
  const RanKernel ran = run(Call{kernel, {{memory.buffer, 512, 8}, {}}, {7, 1ULL << 40}, INT32_MAX, 64}.launch());
  EXPECT_EQ(ran.argument<cu::Address>(0), memory.buffer->address() + 512);
  EXPECT_EQ(ran.arguments.at(1), std::string(8, '\0'));
  EXPECT_EQ(ran.argument<std::int32_t>(2), 7);
  EXPECT_EQ(ran.argument<std::uint64_t>(3), 1ULL << 40);
  EXPECT_EQ(ran.blocks, unsigned{INT32_MAX});
  EXPECT_EQ(ran.threads, 64U);
  EXPECT_EQ(ran.shared_bytes, 80000U);
}

TEST_F(CudaKernels, ARawKernelTakesParametersOfAnySize) {
  plugin::Kernel* const kernel = load_raw(mixed_ptx, "mixed");
  EXPECT_EQ(sizes_of(kernel), Sizes({8, 1, 2, 20, 8}));
  const void* const arguments[] = {"address!", "a", "bb", "twenty bytes of text", "8 bytes."};
  EXPECT_EQ(run({.threads = 1, .grid = {1}, .kernel = kernel, .raw_arguments = arguments}).arguments,
            Texts({"address!", "a", "bb", "twenty bytes of text", "8 bytes."}));
  EXPECT_TRUE(fails(device->launch(Call{kernel, {{}}, {1, 2, 3, 4}}.launch()), FailureKind::usage, {"launch()"}));
}

TEST_F(CudaKernels, ARawKernelSeesAGridsShapeAndAProgramOneRow) {
  const auto shape_seen = [&](const Call& call) {
    plugin::Launch launch = call.launch();
    launch.grid = {2, 3, 5};
    const RanKernel ran = run(launch);
    return std::tuple(ran.blocks, ran.blocks_y, ran.blocks_z);
  };
  EXPECT_EQ(shape_seen({load_raw(scale_add_ptx(false), "scale_add"), {allocate(4)}, {1, 1}}), std::tuple(2U, 3U, 5U));
  EXPECT_EQ(shape_seen({load(Builder("empty", 32).finish())}), std::tuple(30U, 1U, 1U));
}

TEST(CudaRawEntry, ReadsTheNamedSignatureWhateverSurroundsIt) {
  const std::string ptx = R"ptx(
    .file 1 "/* .entry k(.param .u8 quoted)"
    // .entry k(.param .u8 commented) griddepcontrol.wait;
    .func (.param .b32 result) k_helper(.param .b64 x) { ret; }
    .entry k2(.param .u16 other) { ret; }
    .entry none { ret; }
    .visible .entry
    k (
      .param .u64.ptr.global.align 16 k_param_0, /* .param .u8 gone, ) */
      .param.f32 f32,
      .param .align 64 .b8 map[0x80],
      .param .u16 grid [2][3]
    ) .maxntid 128, 1, 1 { .param .b64 local; ret; })ptx";
  EXPECT_EQ(cuda::read_raw_entry(ptx, "k").parameter_sizes, Sizes({8, 4, 128, 12}));
  EXPECT_EQ(cuda::read_raw_entry(ptx, "k2").parameter_sizes, Sizes({2}));
  EXPECT_EQ(cuda::read_raw_entry(ptx, "none").parameter_sizes, Sizes());
  EXPECT_FALSE(cuda::read_raw_entry(ptx, "k").awaits_grid);
  EXPECT_TRUE(cuda::read_raw_entry(scale_add_ptx(true), "scale_add").awaits_grid);
}

TEST_F(CudaKernels, CodeThatCannotBeUsedIsACompileFailureWithTheReason) {
  constexpr FailureKind compile = FailureKind::compile;
  const std::string good = scale_add_ptx();
  EXPECT_TRUE(fails(try_load_raw(good.substr(0, good.size() - 9), "scale_add"), compile, {"218", "syntax error"}));
  EXPECT_TRUE(fails(try_load_raw(good, "scale"), compile, {".entry scale"}));
  EXPECT_TRUE(fails(try_load_raw("", "k"), compile, {"empty"}));
  EXPECT_TRUE(fails(try_load_raw(std::string("\177ELF\0\0", 6), "k"), compile, {"not PTX"}));
  EXPECT_TRUE(fails(try_load_raw(portable_header + ".entry k(.param .texref t) {}", "k"), compile, {"parameter 0"}));

  must(try_open_on({.driver_version = 11080}));
  EXPECT_TRUE(
      fails(try_load_raw(scale_add_ptx(true), "scale_add"), compile, {"`.version 8.0`", "CUDA 11.8", "Update"}));
}

TEST_F(CudaKernels, SharedMemoryGoesUpToTheCardsLimit) {
  EXPECT_EQ(run(Call{load_raw(scale_add_ptx(), "scale_add", 232448), {{}}, {1, 1}}.launch()).shared_bytes, 232448U);
  EXPECT_TRUE(
      fails(try_load_raw(scale_add_ptx(), "scale_add", 232449), FailureKind::unavailable, {"232449", "232448"}));
}

TEST_F(CudaKernels, AWrongShapeNeverReachesTheDriver) {
  plugin::Kernel* const kernel = load_raw(cluster_ranks_ptx(4), "cluster_ranks");
  const auto launch = [&](std::int64_t blocks, int threads) {
    return device->launch(Call{kernel, {{}}, {}, blocks, threads}.launch());
  };
  EXPECT_TRUE(fails(launch(6, 32), FailureKind::usage, {"`blocks` is 6", "cluster of 4"}));
  EXPECT_TRUE(fails(launch((std::int64_t{1} << 32) + 4, 32), FailureKind::usage, {"4294967300"}));
  EXPECT_TRUE(fails(launch(4, 1025), FailureKind::usage, {"1025", "1024"}));
  EXPECT_TRUE(fails(device->launch(Call{kernel, {}, {}, 4}.launch()), FailureKind::usage, {"1 parameters"}));
}

TEST_F(CudaKernels, ClustersReachTheLaunch) {
  Builder k("pairs", 32, public_target());
  k.set_cluster(2);
  k.cluster_barrier();
  EXPECT_EQ(run(Call{.kernel = load(k.finish()), .blocks = 4}.launch()).cluster, 2U);
  EXPECT_EQ(run(Call{load_raw(cluster_ranks_ptx(16), "cluster_ranks"), {{}}, {}, 32}.launch()).cluster, 16U);
}

TEST_F(CudaKernels, SlotsCountOneWave) {
  EXPECT_EQ(slots(load_raw(scale_add_ptx(), "scale_add"), 256), 8 * 132);
  EXPECT_EQ(slots(load_raw(scale_add_ptx(), "scale_add", 100000), 256), 2 * 132);
  EXPECT_EQ(slots(load_raw(scale_add_ptx(), "scale_add"), 2048), 0);
  // The stand-in's multiprocessors come in groups of 16, which leaves four of them to no cluster.
  EXPECT_EQ(slots(load_raw(cluster_ranks_ptx(2), "cluster_ranks", 200000), 256), 128);
}

TEST_F(CudaKernels, OnlyAKernelThatWaitsStartsEarly) {
  for (const bool waits : {false, true}) {
    for (const bool allowed : {false, true}) {
      const Call call = {load_raw(scale_add_ptx(waits), "scale_add"), {{}}, {1, 1}, 1, 32, allowed};
      EXPECT_EQ(run(call.launch()).started_early, waits && allowed);
    }
  }
}

TEST_F(CudaKernels, AViewIsEncodedInnermostFirstAndInBytes) {
  plugin::Kernel* const kernel = load(tiled_copy(public_target()));
  EXPECT_EQ(sizes_of(kernel), Sizes({8, 8, 4, 4, 4}));
  const Region in = {allocate(4096).buffer, 256, 2048};
  const auto map = run(Call{kernel, {allocate(128), in}, {10, 20, 24}}.launch()).argument<TensorMapFields>(5);
  EXPECT_EQ(map.address, in.buffer->address() + 256);
  EXPECT_EQ(map.rank, 2U);
  EXPECT_EQ(map.element, cu::TensorElement::u32);
  EXPECT_EQ(std::pair(map.sizes[0], map.sizes[1]), std::pair(std::uint64_t{20}, std::uint64_t{10}));
  EXPECT_EQ(map.pitches[0], 96U);
  EXPECT_EQ(std::pair(map.box[0], map.box[1]), std::pair(8U, 4U));
  EXPECT_EQ(map.swizzle, cu::TensorSwizzle::none);
}

TEST_F(CudaKernels, AViewIsEncodedAgainOnlyWhenItChanges) {
  Call call = {load(tiled_copy(public_target())), {allocate(128), allocate(4096)}, {10, 20, 24}};
  const auto encodings_after_run = [&] {
    run(call.launch());
    return stand_in::calls_of("cuTensorMapEncodeTiled");
  };
  EXPECT_EQ(encodings_after_run(), 1);
  call.buffers[0].offset = 64;
  EXPECT_EQ(encodings_after_run(), 1);
  call.buffers[1].offset = 64;
  EXPECT_EQ(encodings_after_run(), 2);
  call.scalars[0] = 11;
  EXPECT_EQ(encodings_after_run(), 3);
  call.scalars[2] = 28;
  EXPECT_EQ(encodings_after_run(), 4);

  // A failed encoding must not be taken for done.
  call.scalars[1] = 21;
  stand_in::fail_call("cuTensorMapEncodeTiled", 999);
  EXPECT_TRUE(fails(device->launch(call.launch()), FailureKind::driver, {"cuTensorMapEncodeTiled"}));
  EXPECT_EQ(run(call.launch()).argument<TensorMapFields>(5).sizes[0], 21U);
}

TEST_F(CudaKernels, ARawLaunchOfAProgramGetsItsViewsToo) {
  const cu::Address out = allocate(128).buffer->address(), in = allocate(4096).buffer->address();
  const std::int32_t rows = 5, columns = 12;
  const void* const arguments[] = {&out, &in, &rows, &columns, &columns};
  const RanKernel ran =
      run({.threads = 32, .grid = {1}, .kernel = load(tiled_copy(public_target())), .raw_arguments = arguments});
  EXPECT_EQ(ran.argument<cu::Address>(0), out);
  EXPECT_EQ(ran.argument<TensorMapFields>(5).address, in);
  EXPECT_EQ(ran.argument<TensorMapFields>(5).pitches[0], 48U);
}

TEST_F(CudaKernels, ALaunchAllocatesNothing) {
  Call tiled = {load(tiled_copy(public_target())), {allocate(128), allocate(4096)}, {10, 20, 24}};
  const Call early = {load_raw(scale_add_ptx(true), "scale_add"), {allocate(4)}, {1, 1}, 1, 32, true};
  const int before = std::exchange(allocations_outside_driver, 0);
  for (tiled.scalars[0] = 1; tiled.scalars[0] < 4; ++tiled.scalars[0]) {
    must(device->launch(tiled.launch()));
    must(device->launch(early.launch()));
  }
  EXPECT_EQ(allocations_outside_driver, 0);
  EXPECT_GT(before, 0) << "the counter does not count";
}

TEST_F(CudaKernels, ATensorMapForRawKernelsIsInBytes) {
  const Region region = allocate(1 << 20);
  must(encode(
      {.region = region, .row_bytes = 500, .rows = 9, .pitch = 512, .box_bytes = 64, .box_rows = 8, .swizzle = 64}));
  EXPECT_EQ(encoded.address, region.buffer->address());
  EXPECT_EQ(encoded.element, cu::TensorElement::u8);
  EXPECT_EQ(std::tuple(encoded.sizes[0], encoded.sizes[1], encoded.pitches[0]), std::tuple(500U, 9U, 512U));
  EXPECT_EQ(std::tuple(encoded.box[0], encoded.box[1]), std::tuple(64U, 8U));
  EXPECT_EQ(encoded.swizzle, cu::TensorSwizzle::bytes64);
}

TEST_F(CudaKernels, ABrokenTensorMapRuleIsNamed) {
  using Request = plugin::TensorMapRequest;
  const Request good = {
      .region = allocate(1 << 20), .row_bytes = 512, .rows = 9, .pitch = 512, .box_bytes = 64, .box_rows = 8};
  const auto refused = [&](std::int64_t Request::* field, std::int64_t value, const char* rule) {
    Request request = good;
    request.*field = value;
    return fails(encode(request), FailureKind::usage, {rule});
  };
  EXPECT_TRUE(refused(&Request::rows, 0, "a size is 0"));
  EXPECT_TRUE(refused(&Request::pitch, 520, "a pitch in bytes is 520"));
  EXPECT_TRUE(refused(&Request::box_rows, 257, "from 1 to 256"));
  EXPECT_TRUE(refused(&Request::box_bytes, 24, "a multiple of 16"));
  EXPECT_TRUE(refused(&Request::swizzle, 48, "0, 32, 64 or 128"));
  EXPECT_TRUE(refused(&Request::swizzle, 32, "no more than the swizzle"));
  Request shifted = good;
  shifted.region.offset = 8;
  EXPECT_TRUE(fails(encode(shifted), FailureKind::usage, {"the address modulo 16 is 8"}));
}

TEST_F(CudaKernels, SmallTensorsAreMendedOnTheDriversThatNeedIt) {
  const auto flags = [&](int driver, std::int64_t rows) {
    must(try_open_on({.driver_version = driver}));
    must(encode(
        {.region = allocate(1 << 20), .row_bytes = 1024, .rows = rows, .pitch = 1024, .box_bytes = 64, .box_rows = 8}));
    return encoded.flags;
  };
  EXPECT_EQ(flags(13010, 127), 0U);
  EXPECT_EQ(flags(13010, 128), TensorMapFields::large_tensor_flag);
  EXPECT_EQ(flags(13020, 127), TensorMapFields::large_tensor_flag);
}

}  // namespace
}  // namespace giz::test
