// The tile layer as a kernel's author meets it: parts of their own, and parts that do not go together.
#include <giz/tile.hpp>

#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using namespace giz::tiles;

constexpr Tiling small_tiling = {.rows = 64, .columns = 64, .k = 32, .part_rows = 64, .part_columns = 64, .stages = 3};

/// The parameters of y = x times the transpose of w.
struct PlainProduct {
  explicit PlainProduct(const Gpu& gpu, int threads = 256)
      : target(gpu.target()),
        unit(*find_unit(target, DType::bf16)),
        k("product", threads, target),
        extents{k.scalar(DType::i32), k.scalar(DType::i32), k.scalar(DType::i32)},
        y{k.output(DType::f32), extents.m, extents.n, extents.n},
        x{k.input(DType::bf16), extents.m, extents.k, extents.k},
        w{k.input(DType::bf16), extents.n, extents.k, extents.k} {}

  void record(const Product& parts) { warp_specialized(k, target, unit, small_tiling, parts); }

  Target target;
  MatrixUnit unit;
  Builder k;
  Extents extents;
  Output y;
  Matrix x, w;
};

class TileLayer : public testing::Test {
 protected:
  Gpu gpu = open_device("check:sm_90");
};

TEST_F(TileLayer, ThreadsFeedTheWarpSpecializedMainloopWithAnyK) {
  PlainProduct product(gpu);
  Builder& k = product.k;
  const DenseSource x(k, product.x), w(k, product.w);
  const TileScheduler scheduler(k, small_tiling, product.extents);
  const CopyLoader left(k, x, small_tiling, Side::left);
  const RegisterLoader right(k, w, small_tiling, Side::right);
  product.record({scheduler, left, right, DirectEpilogue(k, product.y)});
  const Kernel kernel = gpu.compile(k.finish());

  constexpr std::int64_t m = 70, n = 72;
  const Array twos = Array::full(gpu, DType::bf16, {n, 200}, 2);
  for (const std::int64_t depth : {0, 8, 200}) {
    const Array y = Array::full(gpu, DType::f32, {m, n}, -1);
    gpu.run(kernel, 1, 256, {y.buffer(), twos.buffer(), twos.buffer()}, {m, n, depth});
    EXPECT_EQ(floats(y), Floats(m * n, 4 * static_cast<float>(depth)));
  }
}

TEST_F(TileLayer, PartsThatDoNotGoTogetherAreRefused) {
  PlainProduct product(gpu);
  Builder& k = product.k;
  Tiling other = small_tiling;
  other.cluster = 2;
  const Value two = k.constant(DType::i32, 2);
  const TileScheduler scheduler(k, small_tiling, product.extents), clustered(k, other, product.extents);
  const SplitKScheduler split(scheduler, k.constant(DType::i32, 0), product.extents.k, two);
  const StreamKScheduler streamed(k, small_tiling, product.extents, two);
  const TmaLoader left(k, product.x, small_tiling, Side::left), right(k, product.w, small_tiling, Side::right);
  const TmaLoader shared(k, product.w, other, Side::right);
  const DirectEpilogue epilogue(k, product.y);
  EXPECT_USAGE(("scheduler", "another tiling"), product.record({clustered, left, right, epilogue}));
  EXPECT_USAGE(("loader", "another tiling"), product.record({scheduler, left, shared, epilogue}));
  EXPECT_USAGE(("other side"), product.record({scheduler, left, left, epilogue}));
  EXPECT_USAGE(("PartialSums"), product.record({split, left, right, epilogue}));
  EXPECT_USAGE(("has 128 threads", "takes 256"), PlainProduct(gpu, 128).record({scheduler, left, right, epilogue}));
  const Output bytes = {k.output(DType::i8), product.extents.m, product.extents.n, product.extents.n};
  EXPECT_USAGE(("DirectEpilogue"), TmaEpilogue(k, bytes, product.unit, small_tiling));
  PlainProduct one_subgroup(gpu, 32);
  const MatrixUnit& plain = *find_unit(product.target, DType::bf16, Units::plain);
  EXPECT_USAGE(("persistent"), multistage(one_subgroup.k, plain, small_tiling, {streamed, left, right, epilogue}));
  product.x.alignment = 2;
  const DenseSource unaligned(k, product.x);
  EXPECT_USAGE(("CopyLoader"), TmaLoader(k, product.x, small_tiling, Side::left));
  EXPECT_USAGE(("RegisterLoader"), CopyLoader(k, unaligned, small_tiling, Side::left));
}

TEST_F(TileLayer, MmaGemvRefusesAUnitOfAnotherLayout) {
  PlainProduct product(gpu, 32);
  Builder& k = product.k;
  const Tiling tiling = {.rows = 1, .columns = 16, .k = 256, .part_rows = 1, .part_columns = 16};
  const BlockFormat format = find_block_format(4, false, 64, DType::bf16).value_or(BlockFormat());
  const BlockMatrix blocks(k, format, DType::bf16, {k.input(DType::u32), k.input(DType::bf16), {}}, product.extents.k);
  const ColumnScheduler scheduler(k, tiling, std::nullopt, product.extents.n, product.extents.k);
  const DenseSource left(k, product.x);
  const BlockSource right(product.w, blocks);
  const DirectEpilogue epilogue(k, product.y);
  EXPECT_USAGE(("portable layout"), mma_gemv(k, product.unit, tiling, {scheduler, left, right, epilogue}));
}

TEST_F(TileLayer, ATilingOrAnInterleaveThatCannotWorkIsRefused) {
  PlainProduct product(gpu);
  const auto loader_for = [&](const Tiling& tiling) { return TmaLoader(product.k, product.x, tiling, Side::left); };
  EXPECT_USAGE(("0x0x0", "rows and columns"), loader_for({}));
  EXPECT_USAGE(("64x64x32", "parts down and across"), loader_for({64, 64, 32, 48, 64, 2}));
  EXPECT_USAGE(("1 stages", "from 2"), loader_for({64, 64, 32, 64, 64}));
  EXPECT_USAGE(("32 bytes"), loader_for({64, 64, 8, 64, 64, 2}));

  const Value zero = product.k.constant(DType::i32, 0);
  EXPECT_USAGE(("`run` is 96"), Interleave{96}.place(zero));
  product.w.interleave = {32};
  EXPECT_USAGE(("no batch axes"), product.w.locate(zero, zero));
}

}  // namespace
}  // namespace giz::test
