// Recordings as graphs, and products by cuBLAS in and out of them.
#include <bit>

#include "codegen/src/support/float_bits.hpp"
#include "tests/cuda/plugin/fixture.hpp"
#include "tests/cuda/tiled_copy.hpp"

namespace giz::test {
namespace {

using plugin::Command;
using plugin::VendorProduct;
using Floats = std::vector<float>;

class CudaGraphs : public OnStandIn {
 protected:
  void SetUp() override { open(); }
  void TearDown() override {
    recording.reset();
    OnStandIn::TearDown();
  }

  Status record(const std::vector<Command>& commands) {
    return make(recording, extension<plugin::Graphs>(), &plugin::Graphs::record, table(commands));
  }

  std::vector<stand_in::RanKernel> replay() {
    const auto before = std::ssize(stand_in::ran_kernels());
    must(recording->replay());
    sync();
    const auto ran = stand_in::ran_kernels();
    return {ran.begin() + before, ran.end()};
  }

  /// Which of three kernels in a row start early, when all may.
  std::vector<bool> early_starts() {
    const Call call = {load_raw(scale_add_ptx(true), "scale_add"), {allocate(4)}, {1, 1}, 1, 32, true};
    const plugin::Launch launch = call.launch();
    must(record({{&launch}, {&launch}, {&launch}}));
    std::vector<bool> early;
    for (const auto& kernel : replay()) early.push_back(kernel.started_early);
    recording.reset();
    return early;
  }

  /// [[1, 2, 3], [4, 5, 6]] times a [3, 4] matrix.
  VendorProduct small_product(bool transpose_a = false, bool transpose_b = false) {
    return {.transpose_a = transpose_a,
            .transpose_b = transpose_b,
            .m = 2,
            .k = 3,
            .n = 4,
            .c = upload(Floats(8, std::bit_cast<float>(0x7FC00000))),
            .a = upload(transpose_a ? Floats{1, 4, 2, 5, 3, 6} : Floats{1, 2, 3, 4, 5, 6}),
            .b = upload(transpose_b ? Floats{1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 10, 100}
                                    : Floats{1, 0, 0, 1, 0, 1, 0, 10, 0, 0, 1, 100})};
  }
  const Floats small_result = {1, 2, 3, 321, 4, 5, 6, 654};

  Status multiply(const VendorProduct& product) { return extension<plugin::VendorBlas>().multiply(product); }

  Held<plugin::Recording> recording;
};

TEST_F(CudaGraphs, EachReplayRunsTheKernelsInOrderWithTheirOwnArguments) {
  plugin::Kernel* const tiled = load(tiled_copy(public_target()));
  const std::vector<Region> buffers = {allocate(128), allocate(4096)};
  {
    const Call calls[] = {{tiled, buffers, {5, 8, 8}},
                          {load_raw(cluster_ranks_ptx(2), "cluster_ranks", 60000), {buffers[0]}, {}, 6},
                          {tiled, buffers, {7, 8, 8}}};
    const plugin::Launch launches[] = {calls[0].launch(), calls[1].launch(), calls[2].launch()};
    must(record({{&launches[0]}, {&launches[1]}, {&launches[2]}}));
  }
  sync();
  EXPECT_TRUE(stand_in::ran_kernels().empty());

  for (int round = 0; round < 2; ++round) {
    const auto ran = replay();
    ASSERT_EQ(ran.size(), 3U);
    EXPECT_EQ(ran[0].argument<stand_in::TensorMapFields>(5).sizes[1], 5U);
    EXPECT_EQ(std::tuple(ran[1].blocks, ran[1].cluster, ran[1].shared_bytes), std::tuple(6U, 2U, 60000U));
    EXPECT_EQ(ran[2].argument<stand_in::TensorMapFields>(5).sizes[1], 7U);
  }
}

TEST_F(CudaGraphs, AnEmptyRecordingReplaysNothing) {
  const VendorProduct empty = {.k = 3};
  must(record({{&empty}}));
  EXPECT_TRUE(replay().empty());
}

TEST_F(CudaGraphs, EdgesAreProgrammaticFromDriver12_3On) {
  must(try_open_on({.driver_version = 12030}));
  EXPECT_EQ(early_starts(), std::vector({false, true, true}));
  must(try_open_on({.driver_version = 12020}));
  EXPECT_EQ(early_starts(), std::vector({false, false, false}));
}

TEST_F(CudaGraphs, ProductsTakeTheirPlaceInTheChain) {
  const VendorProduct first = small_product();
  const VendorProduct second = {.m = 2, .k = 4, .n = 1, .c = allocate(8), .a = first.c, .b = upload({1, 1, 1, 1})};
  const Call call = {load_raw(scale_add_ptx(true), "scale_add"), {allocate(4)}, {1, 1}, 1, 32, true};
  const plugin::Launch launch = call.launch();
  must(record({{&first}, {&launch}, {&second}}));
  EXPECT_EQ(download(second.c), Floats({0, 0}));

  EXPECT_FALSE(replay().at(0).started_early);
  EXPECT_EQ(download(second.c), Floats({327, 669}));

  // cuBLAS is back on the device's stream afterwards.
  const VendorProduct direct = small_product();
  must(multiply(direct));
  EXPECT_EQ(download(direct.c), small_result);
}

TEST_F(CudaGraphs, AProductThatFailsEndsItsCapture) {
  const VendorProduct product = small_product();
  stand_in::fail_call("cublasGemmEx", 13);
  EXPECT_TRUE(fails(record({{&product}}), FailureKind::driver, {"cublasGemmEx", "13"}));
  must(record({{&product}}));
  replay();
  EXPECT_EQ(download(product.c), small_result);
}

using CudaBlas = CudaGraphs;

TEST_F(CudaBlas, ProductsAreRowMajorInEveryTransposition) {
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      const VendorProduct product = small_product(transpose_a, transpose_b);
      must(multiply(product));
      EXPECT_EQ(download(product.c), small_result) << transpose_a << transpose_b;
    }
  }
  EXPECT_EQ(stand_in::calls_of("cublasCreate_v2"), 1);
}

TEST_F(CudaBlas, TakesBoth16BitFloats) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const auto bits = [&](float value) {
      return static_cast<std::uint32_t>(convert_float(std::bit_cast<std::uint32_t>(value), DType::f32, dtype));
    };
    const Region pair = upload({std::bit_cast<float>(bits(3) << 16 | bits(2))});
    VendorProduct product = {.input = dtype, .m = 1, .k = 2, .n = 1, .c = upload({0}), .a = pair, .b = pair};
    product.output = dtype;
    must(multiply(product));
    EXPECT_EQ(std::bit_cast<std::uint32_t>(download(product.c).at(0)), bits(13));
    product.output = DType::f32;
    must(multiply(product));
    EXPECT_EQ(download(product.c), Floats({13}));
  }
}

TEST_F(CudaBlas, AProductOfNoDepthIsZeros) {
  const VendorProduct product = {.m = 2, .n = 1, .c = upload({7, 7})};
  must(multiply(product));
  EXPECT_EQ(download(product.c), Floats({0, 0}));
}

TEST_F(CudaBlas, WhatCublasLacksIsUnavailable) {
  EXPECT_TRUE(
      fails(multiply({.output = DType::f16, .m = 1, .k = 1, .n = 1}), FailureKind::unavailable, {"f32 into f16"}));
  EXPECT_TRUE(fails(multiply({.m = std::int64_t{1} << 31, .k = 1, .n = 1}), FailureKind::unavailable, {"2147483648"}));
}

TEST_F(CudaBlas, ALibraryThatCannotServeSaysWhatToSet) {
  const auto prepare_with = [&](const std::string& library) {
    settings.values["blas_library"] = library;
    must(try_open_on({}));
    stand_in::fail_call("cublasCreate_v2", 1);
    return extension<plugin::VendorBlas>().prepare();
  };
  constexpr FailureKind unavailable = FailureKind::unavailable;
  EXPECT_TRUE(
      fails(prepare_with("/no/such/libcublas.so"), unavailable, {"/no/such/libcublas.so", "cuda.blas_library"}));
  EXPECT_TRUE(fails(prepare_with("libm.so.6"), unavailable, {"has no cublasCreate_v2"}));
  EXPECT_TRUE(fails(prepare_with(stand_in::blas_path()), unavailable, {"does not start", "cuda.blas_library"}));
  EXPECT_TRUE(succeeds(extension<plugin::VendorBlas>().prepare()));
}

}  // namespace
}  // namespace giz::test
