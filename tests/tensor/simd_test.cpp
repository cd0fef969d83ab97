// The tile layer's mainloops for processors, with a source and a fusion of the author's own.
#include <giz/tile.hpp>

#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using namespace giz::tiles;

/// Row i is row ids[i] of x, whose rows are whole runs of 16 bytes.
class GatheredRows final : public AddressedSource {
 public:
  GatheredRows(Memory x, Memory ids, Extents extents)
      : AddressedSource(std::move(x)), ids_(std::move(ids)), extents_(std::move(extents)) {}

  [[nodiscard]] Row locate(const Value& /*batch*/, const Value& row) const override {
    return {row, cast(ids_.load(row, row < extents_.m, 0) * extents_.k, DType::i64)};
  }
  [[nodiscard]] Address address(const Row& row, const Value& k_index, int /*count*/) const override {
    return {row.start + cast(k_index, DType::i64), row.number < extents_.m && k_index < extents_.k};
  }

 private:
  Memory ids_;
  Extents extents_;
};

/// The first matrix's sum less twice the second's, plus the row's number.
class Difference final : public Fusion {
 public:
  [[nodiscard]] std::vector<Inputs> read(const Value& /*batch*/, const Value& row, const Value& /*column*/,
                                         List<TilePosition> offsets, int /*elements*/) const override {
    std::vector<Inputs> inputs;
    for (const TilePosition offset : offsets) inputs.push_back({cast(row + offset.row, DType::f32)});
    return inputs;
  }
  [[nodiscard]] Value apply(const Inputs& inputs, List<Value> sums) const override {
    return sums[0] - sums[1] * 2 + inputs[0];
  }
};

struct SimdMainloop {
  void (*record)(Builder&, const Target&, const Tiling&, const SimdProduct&);
  Tiling tiling;
};

constexpr SimdMainloop simd_mainloops[] = {
    {simd_packed, {16, 64, 256, 6, 32, 2}}, {simd_skinny, {8, 32, 256, 4, 16}}, {simd_gemv, {4, 32, 256, 1, 4}}};

/// y = Difference of x[ids] times the two matrices of w, which is [2, n, k].
Program gathered_difference(const Target& target, const SimdMainloop& mainloop, int threads = 1) {
  Builder k("gathered_difference", threads, target);
  const Memory y = k.output(DType::f32), x = k.input(DType::f32), ids = k.input(DType::i32), w = k.input(DType::f32);
  const Value m = k.scalar(DType::i32), n = k.scalar(DType::i32), k_size = k.scalar(DType::i32);
  const Value one = k.constant(DType::i32, 1);
  const Interleave interleave = {mainloop.tiling.columns / 2};
  const Batches matrices = {{one, one}, {one + 1, n * k_size}, one};

  const TileScheduler scheduler(k, mainloop.tiling, {m, n * 2, k_size});
  const GatheredRows left(x, ids, {m, n, k_size});
  const DenseSource right(k, {w, n, k_size, k_size, Major::k, widest_alignment, matrices, interleave});
  const Difference difference;
  const DirectEpilogue epilogue(k, {y, m, n, n, Alignment::element, {}, interleave}, difference);
  mainloop.record(k, target, mainloop.tiling, {scheduler, left, right, epilogue, {m, n, k_size}, interleave});
  return k.finish();
}

TEST(SimdMainloops, TakeTheAuthorsSourceAndFusion) {
  constexpr std::int64_t m = 19, n = 35, longest = 532, x_rows = 7;
  const auto x_at = [](std::int64_t index) { return static_cast<float>(index % 11 - 5); };
  const auto w_at = [](std::int64_t index) { return static_cast<float>(index % 13 - 6); };
  const auto filled = [](std::int64_t count, auto element) {
    Floats values(count);
    for (std::int64_t index = 0; float& value : values) value = element(index++);
    return values;
  };
  const Floats ids = filled(m, [](std::int64_t row) { return static_cast<float>(row * 3 % x_rows); });

  for (const char* const device : {"cpu", "check:avx512"}) {
    const Gpu gpu = open_device(device);
    const Array x = Tensor::from(filled(x_rows * longest, x_at)).on(gpu);
    const Array w = Tensor::from(filled(2 * n * longest, w_at)).on(gpu),
                rows = Tensor::from(ids).cast(DType::i32).on(gpu);
    for (const SimdMainloop& mainloop : simd_mainloops) {
      const Kernel kernel = gpu.compile(gathered_difference(gpu.target(), mainloop));
      for (const std::int64_t k : {std::int64_t{0}, longest}) {
        const Array y = Array::full(gpu, DType::f32, {m, n}, -1);
        gpu.run(kernel, TileScheduler::count_for(mainloop.tiling, m, 2 * n), 1,
                {y.buffer(), x.buffer(), rows.buffer(), w.buffer()}, {m, n, k});
        const auto output = [&](std::int64_t index) {
          const std::int64_t row = index / n, left = static_cast<std::int64_t>(ids[row]) * k, right = index % n * k;
          auto sum = static_cast<float>(row);
          for (std::int64_t at = 0; at < k; ++at)
            sum += x_at(left + at) * (w_at(right + at) - 2 * w_at(n * k + right + at));
          return sum;
        };
        EXPECT_EQ(floats(y), filled(m * n, output)) << device << ", " << mainloop.tiling.rows << " rows, K = " << k;
      }
    }
  }
}

TEST(SimdMainloops, RefuseWhatTheyCannotRun) {
  const Target target = open_device("check:avx2").target();
  const auto build = [&](const SimdMainloop& mainloop) { return gathered_difference(target, mainloop); };
  EXPECT_USAGE(("not a processor"), gathered_difference(open_device("check:sm_90").target(), simd_mainloops[0]));
  EXPECT_USAGE(("has 16 threads", "takes 1"), gathered_difference(target, simd_mainloops[0], 16));
  EXPECT_USAGE(("simd_packed", "multiple of 3 rows"), build({simd_packed, {16, 64, 256, 4, 16}}));
  EXPECT_USAGE(("simd_skinny", "from 256"), build({simd_skinny, {8, 32, 64, 4, 8}}));
  EXPECT_USAGE(("simd_skinny", "divides the tile's"), build({simd_skinny, {6, 32, 256, 4, 8}}));
  EXPECT_USAGE(("simd_gemv", "half of the columns"), build({simd_gemv, {4, 32, 256}}));
}

}  // namespace
}  // namespace giz::test
