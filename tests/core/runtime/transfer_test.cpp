// Uploads, downloads, pinned memory and files.
#include <cstring>

#include "core/src/library.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

using Bytes = std::vector<std::byte>;

class Copies : public OnEachMock {
 protected:
  Gpu gpu = open_mock();
};
INSTANTIATE_TEST_SUITE_P(Mock, Copies, each_outfit, name_of_outfit);

class QueuedCopies : public OnMock {
 protected:
  Gpu gpu = open_mock();
};

Pinned pinned_with(const Gpu& gpu, const Floats& values) {
  Pinned pinned = gpu.pinned(4 * std::ssize(values));
  std::memcpy(pinned.data().data(), values.data(), pinned.data().size());
  return pinned;
}

TEST_P(Copies, AnySizeGoesThereAndBack) {
  for (const std::int64_t size : {0L, 1L, 4099L, 9 * mebibyte + 5}) {
    const Bytes data = pattern(size);
    EXPECT_TRUE(gpu.download_bytes(gpu.upload_bytes(data)) == data) << size;
  }
  EXPECT_EQ(gpu.stats().downloads, 4);
}

TEST_P(Copies, APartialWriteTouchesNothingElse) {
  for (const std::int64_t size : {25, 24}) {
    Bytes expected(64, std::byte{0xFF});
    const Buffer buffer = gpu.upload_bytes(expected);
    gpu.write_bytes(buffer, pattern(size));
    std::ranges::copy(pattern(size), expected.begin());
    EXPECT_EQ(gpu.download_bytes(buffer), expected);
  }
  const Buffer floats = gpu.upload({1, 2, 3, 4});
  gpu.write(floats, {8, 9}, 1);
  EXPECT_EQ(gpu.download(floats, -1, 2), (Floats{9, 4}));
  EXPECT_EQ(gpu.download(floats, 2), (Floats{1, 8}));
}

TEST_P(Copies, WrongRangesNeverReachTheDriver) {
  const Buffer buffer = gpu.buffer(4);
  const Pinned pinned = gpu.pinned(16);
  const auto calls = mock().calls;
  EXPECT_TRUE(throws(Kind::usage, {"write", "4 f32s"}, [&] { gpu.write(buffer, {1, 2}, 3); }));
  EXPECT_TRUE(throws(Kind::usage, {"write_bytes", "-1"}, [&] { gpu.write_bytes(buffer, pattern(1), -1); }));
  EXPECT_TRUE(throws(Kind::usage, {"download"}, [&] { return gpu.download(buffer, -1, 5); }));
  EXPECT_TRUE(throws(Kind::usage, {"download", "-2"}, [&] { return gpu.download(buffer, -2); }));
  EXPECT_TRUE(throws(Kind::usage, {"download"}, [&] { return gpu.download(buffer, INT64_MAX, 1); }));
  EXPECT_TRUE(throws(Kind::usage, {"read_into"}, [&] { gpu.read_into(buffer, pinned, 1); }));
  EXPECT_TRUE(throws(Kind::usage, {"copy_ahead"}, [&] { gpu.copy_ahead(buffer, pinned, -4); }));
  EXPECT_EQ(mock().calls, calls);
}

TEST_P(Copies, EveryWriteComesAfterTheWorkOfTheMemorysLastOwner) {
  const OpenFile file(Bytes(4, std::byte{0}));
  const std::function<Buffer()> zeros[] = {[&] { return gpu.upload({0}); },
                                           [&] { return gpu.upload_file(file.fd, 0, 4); },
                                           [&] {
                                             Buffer target = gpu.buffer(1);
                                             gpu.copy_ahead(target, pinned_with(gpu, {0}), 0);
                                             return target;
                                           }};
  for (const auto& make_zero : zeros) {
    const Buffer result = gpu.buffer(1);
    {
      const Buffer dropped = gpu.upload({5});
      affine(gpu, result, dropped, 2, 0);
      affine(gpu, dropped, dropped, 0, 9);
    }
    EXPECT_EQ(gpu.download(make_zero()), Floats{0});
    EXPECT_EQ(gpu.download(result), Floats{10});
  }
}

TEST_P(Copies, PinnedMemoryMayBeDroppedOrRefilled) {
  const Buffer first = gpu.buffer(2), second = gpu.buffer(2);
  gpu.copy_ahead(first, pinned_with(gpu, {1, 2}), 0);
  const Pinned refilled = pinned_with(gpu, {3, 4, 5});
  gpu.copy_ahead(second, refilled, 4);
  refilled.wait();
  std::ranges::fill(refilled.data(), std::byte{0});
  EXPECT_EQ(gpu.download(first), (Floats{1, 2}));
  EXPECT_EQ(gpu.download(second), (Floats{4, 5}));
}

TEST_P(Copies, WritesAndReadsWaitForTheCopiesThatTheyTouch) {
  const Buffer target = gpu.buffer(2), other = gpu.upload({7, 8});
  const Pinned pinned = pinned_with(gpu, {1, 2});
  gpu.copy_ahead(target, pinned, 0);
  gpu.write(target.view(4, 4), {9});
  EXPECT_EQ(gpu.download(target), (Floats{1, 9}));

  gpu.copy_ahead(target, pinned, 0);
  gpu.read_into(other, pinned, 0);
  EXPECT_EQ(gpu.download(target), (Floats{1, 2}));
  gpu.copy_ahead(target, pinned, 0);
  gpu.await_copies();
  affine(gpu, other, target, 10, 0);
  EXPECT_EQ(gpu.download(other), (Floats{70, 80}));
}

TEST_P(Copies, ReadsFilesOnSeveralThreads) {
  const Bytes contents = pattern(21 * mebibyte);
  const OpenFile file(contents);
  const std::int64_t size = std::ssize(contents) - 7;
  EXPECT_TRUE(gpu.download_bytes(gpu.upload_file(file.fd, 7, size)) == Bytes(contents.begin() + 7, contents.end()));

  Bytes expected(64, std::byte{0xFF});
  const Buffer small = gpu.upload_bytes(expected);
  gpu.read_files(file.fd, {{small, 3, 100, 20}, {small, 10, 5000, 30}, {small, 64, 0, 0}});
  std::copy_n(&contents[100], 20, &expected[3]);
  std::copy_n(&contents[5000], 30, &expected[10]);
  EXPECT_EQ(gpu.download_bytes(small), expected);
  EXPECT_EQ(lseek(file.fd, 0, SEEK_CUR), 0);
}

TEST_P(Copies, ABadReadChangesNothing) {
  const OpenFile file(pattern(100));
  const Buffer buffer = gpu.upload({1, 2});
  const auto reading = [&](int fd, const FileRead& second) {
    return [&, fd, second] { gpu.read_files(fd, {{buffer, 0, 0, 4}, second}); };
  };
  EXPECT_TRUE(throws(Kind::file, {"weights.bin", "it has 100"}, reading(file.fd, {buffer, 4, 97, 4})));
  EXPECT_TRUE(throws(Kind::file, {"-1"}, reading(-1, {buffer, 4, 0, 4})));
  EXPECT_TRUE(throws(Kind::usage, {"reads[1]"}, reading(file.fd, {buffer, 5, 0, 4})));
  EXPECT_TRUE(throws(Kind::usage, {"reads[1]", "-3"}, reading(file.fd, {buffer, 4, -3, 4})));
  EXPECT_TRUE(throws(Kind::file, {"weights.bin"}, [&] { return gpu.upload_file(file.fd, INT64_MAX, 4); }));
  EXPECT_EQ(gpu.download(buffer), (Floats{1, 2}));
  EXPECT_EQ(gpu.used(), 8);
}

TEST_P(Copies, ADownloadUnderWayGivesTheBytesOfItsMoment) {
  const Buffer buffer = gpu.upload_bytes(pattern(8));
  require_positive(gpu, 0);
  const auto download = library::start_download(gpu, buffer);
  gpu.zero(buffer, 0, 2);
  EXPECT_TRUE(throws(Kind::fault, {"not positive"}, [&] { return download->get(); }));
  EXPECT_TRUE(download->ready());
  EXPECT_EQ(download->get(), pattern(8));
}

TEST_F(QueuedCopies, ADownloadUnderWayWaitsForNoLaterWork) {
  require_positive(gpu, 1);
  const auto download = library::start_download(gpu, gpu.upload_bytes(pattern(8)));
  idle(gpu, 1);
  EXPECT_FALSE(download->ready());
  EXPECT_EQ(download->get(), pattern(8));
  EXPECT_EQ(mock().queued, 1);
}

TEST_F(QueuedCopies, AnUploadWaitsForNoKernel) {
  idle(gpu, 1);
  require_positive(gpu, 1);
  for (int count = 0; count < 100; ++count) EXPECT_TRUE(gpu.upload({1}));
  EXPECT_EQ(mock().calls["wait"] + mock().calls["read"] + mock().calls["write"], 0);
}

TEST_F(QueuedCopies, AnUploadToMemoryThatTheHostCanReachGoesPastTheQueue) {
  mock().lacks = {plugin::Transfers::name};
  gpu = {};
  gpu = open_mock();
  idle(gpu, 1);
  const Buffer x = gpu.upload({1, 2});
  EXPECT_EQ(mock().queued, 1);
  EXPECT_EQ(gpu.download(x), (Floats{1, 2}));
}

TEST_F(QueuedCopies, KernelsDoNotWaitForACopyUntilTheyAreTold) {
  const Buffer target = gpu.upload({1}), seen = gpu.buffer(1);
  gpu.copy_ahead(target, pinned_with(gpu, {2}), 0);
  affine(gpu, seen, target, 1, 0);
  EXPECT_EQ(gpu.download(seen), Floats{1});
  gpu.sync();
  affine(gpu, seen, target, 1, 0);
  EXPECT_EQ(gpu.download(seen), Floats{2});
}

TEST_F(QueuedCopies, ABlockIsNotReusedWhileACopyFillsIt) {
  Buffer target = gpu.buffer(1);
  gpu.copy_ahead(target, pinned_with(gpu, {2}), 0);
  target = {};
  const Buffer next = gpu.upload({5});
  EXPECT_EQ(gpu.download(next), Floats{5});
  gpu.sync();
  EXPECT_EQ(gpu.download(next), Floats{5});
  EXPECT_EQ(gpu.used(), 4);
}

TEST_F(QueuedCopies, StagingMemoryAndTheQueueAreBounded) {
  const Bytes data = pattern(8 * mebibyte);
  const Buffer buffer = gpu.bytes(std::ssize(data));
  for (int count = 0; count < 20; ++count) gpu.write_bytes(buffer, data);
  EXPECT_EQ(mock().pinned_bytes, 64 * mebibyte);

  for (int count = 0; count < 40'000; ++count) idle(gpu, 1);
  EXPECT_LT(mock().most_queued, 20'000);
  for (int count = 0; count < 200; ++count) gpu.copy_ahead(buffer.view(0, 1000), gpu.pinned(1000), 0);
  EXPECT_LT(mock().pinned_bytes, 64 * mebibyte + 100 * 1000);
}

TEST_F(QueuedCopies, AHostWithLittlePinnedMemoryCopiesAllTheSame) {
  mock().sabotage = {.call = "allocate_pinned", .kind = plugin::FailureKind::memory, .after = 1, .times = 100};
  const Bytes data = pattern(13 * mebibyte);
  EXPECT_TRUE(gpu.download_bytes(gpu.upload_bytes(data)) == data);
  EXPECT_TRUE(throws(Kind::memory, {"pinned"}, [&] { return gpu.pinned(16); }));
}

}  // namespace
}  // namespace giz::test
