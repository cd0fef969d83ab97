// The core's own kernels: zero and copy_rows.
#include <cstring>

#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

/// The check device reports any access that is misaligned or outside its view.
class OwnKernels : public testing::Test {
 protected:
  Gpu gpu = open_device("check");
};

TEST_F(OwnKernels, ZeroClearsExactlyItsWordsAtAnyAlignment) {
  for (const std::int64_t start : {0, 1, 4, 12}) {
    for (const std::int64_t count : {0, 1, 3, 4, 9, 5000}) {
      std::vector<std::byte> expected = pattern(start + 4 * count + 24);
      const Buffer buffer = gpu.upload_bytes(expected);
      gpu.zero(buffer.view(start, 4 * count + 8), 1, count);
      std::fill_n(expected.begin() + start + 4, 4 * count, std::byte{0});
      EXPECT_TRUE(gpu.download_bytes(buffer) == expected) << start << ", " << count;
    }
  }
  EXPECT_TRUE(throws(Kind::usage, {"zero", "4 words"}, [&] { gpu.zero(gpu.buffer(4), 2, 3); }));
}

TEST_F(OwnKernels, CopyRowsMovesExactlyItsRows) {
  struct Rows {
    std::int64_t outer, len, src_row, src_off, dst_row, dst_off;
  };
  const Rows cases[] = {{1, 1, 0, 0, 0, 0}, {5, 13, 17, 3, 19, 1}, {3, 16, 32, 16, 48, 0}, {70, 64, 64, 0, 64, 0},
                        {4, 6, 0, 2, 8, 2}, {0, 5, 5, 0, 5, 0},    {2, 4, 12, 4, 4, 12}};
  for (const DType dtype : {DType::u8, DType::bf16, DType::f32, DType::f64}) {
    const std::int64_t size = size_of(dtype);
    const std::vector<std::byte> source = pattern(4500 * size, 1);
    for (const auto [outer, len, src_row, src_off, dst_row, dst_off] : cases) {
      for (const bool within_one_buffer : {false, true}) {
        std::vector<std::byte> expected = within_one_buffer ? source : pattern(4500 * size, 2);
        const Buffer dst = gpu.upload_bytes(expected), src = within_one_buffer ? dst : gpu.upload_bytes(source);
        gpu.copy_rows(dtype, dst, src, outer, len, src_row, src_off, dst_row, dst_off);
        for (std::int64_t row = 0; row < outer; ++row)
          std::memcpy(&expected[(row * dst_row + dst_off) * size], &source[(row * src_row + src_off) * size],
                      len * size);
        EXPECT_TRUE(gpu.download_bytes(dst) == expected) << name_of(dtype) << ", rows of " << len;
      }
    }
  }
}

TEST_F(OwnKernels, CopyRowsTakesALongRaggedRun) {
  const std::vector<std::byte> data = pattern(mebibyte + 21);
  const Buffer copy = gpu.bytes(std::ssize(data));
  gpu.copy_rows(DType::u8, copy, gpu.upload_bytes(data), 1, std::ssize(data), 0, 0, 0, 0);
  EXPECT_TRUE(gpu.download_bytes(copy) == data);
}

TEST_F(OwnKernels, LargeBuffersGetWideIndices) {
  constexpr std::int64_t pitch = 260 * mebibyte, row = 24;
  gpu = open_device("cpu");
  if (!gpu.fits(4 * pitch)) GTEST_SKIP() << "it needs 1 GiB of free memory";
  std::vector<std::byte> rows = pattern(3 * row);
  const Buffer wide = gpu.bytes(2 * pitch + row + 4), back = gpu.bytes(3 * row);
  gpu.copy_rows(DType::u8, wide, gpu.upload_bytes(rows), 3, row, row, 0, pitch, 4);
  gpu.zero(wide, 3, pitch / 2);
  gpu.copy_rows(DType::u8, back, wide, 3, row, pitch, 4, row, 0);
  std::fill_n(rows.begin() + 8, 2 * row, std::byte{0});
  EXPECT_EQ(gpu.download_bytes(back), rows);
}

TEST_F(OwnKernels, CopyRowsRefusesWhatDoesNotFit) {
  const Buffer a = gpu.buffer(10), b = gpu.buffer(10);
  EXPECT_TRUE(throws(Kind::usage, {"`src`"}, [&] { gpu.copy_rows(DType::f32, a, b, 2, 4, 6, 1, 4, 0); }));
  EXPECT_TRUE(throws(Kind::usage, {"`dst`"}, [&] { gpu.copy_rows(DType::f32, a, b, 3, 1, 1, 0, INT64_MAX, 0); }));
  EXPECT_TRUE(throws(Kind::usage, {"`dst_row`"}, [&] { gpu.copy_rows(DType::f32, a, b, 2, 4, 4, 0, 3, 0); }));
  EXPECT_TRUE(throws(Kind::usage, {"`src_off`"}, [&] { gpu.copy_rows(DType::f32, a, b, 1, 1, 1, -1, 1, 0); }));
}

TEST_F(OwnKernels, ThePoolTellsACheckerWhichMemoryIsNew) {
  static_cast<void>(gpu.upload({1}));
  const Buffer reused = gpu.buffer(1);
  affine(gpu, reused, reused, 1, 0);
  EXPECT_TRUE(throws(Kind::fault, {"affine"}, [&] { gpu.sync(); }));
}

}  // namespace
}  // namespace giz::test
