// Failing drivers, lost devices and many threads.
#include <cstring>
#include <thread>

#include "core/src/library.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

using plugin::FailureKind;

class Resilience : public OnEachMock {
 protected:
  Resilience() { cache = "off"; }

  /// Allocates, copies, records, tunes and profiles, and checks the result.
  void workload(const Gpu& gpu, const std::string& key) const {
    const Buffer x = gpu.upload({1, 2}), y = gpu.slab({8, 100})[0], z = gpu.upload_file(zeros.fd, 0, 8);
    const Pinned pinned = gpu.pinned(8);
    gpu.read_into(x, pinned, 0);
    gpu.copy_ahead(y, pinned, 0);
    gpu.copy_ahead(gpu.buffer(2), pinned, 0);
    gpu.await_copies();
    gpu.tune(key, {1}, [&](std::int64_t) { affine(gpu, y, y, 2, 0); }, {y});
    const Recording recording = gpu.record([&] {
      const Buffer temporary = gpu.buffer(2);
      require_positive(gpu, 1);
      affine(gpu, temporary, y, 2, 0);
      affine(gpu, z, temporary, 1, 1);
    });
    gpu.replay(recording);
    static_cast<void>(gpu.bytes(3 * mebibyte));
    gpu.trim();
    EXPECT_EQ(library::start_download(gpu, z)->get().size(), 8U);
    EXPECT_EQ(gpu.download(z), (Floats{3, 5}));
  }

  OpenFile zeros{std::vector<std::byte>(8)};
};
INSTANTIATE_TEST_SUITE_P(Mock, Resilience, each_outfit, name_of_outfit);

TEST_P(Resilience, EachDriverCallMayFailInTurn) {
  for (const FailureKind kind : {FailureKind::driver, FailureKind::memory}) {
    int errors = 0;
    for (std::int64_t call = 0; !HasFailure(); ++call) {
      SCOPED_TRACE(call);
      const Gpu gpu = open_mock();
      mock().sabotage = {.kind = kind, .after = call};
      try {
        workload(gpu, "first");
      } catch (const GpuError& error) {
        ++errors;
        EXPECT_EQ(error.kind(), kind == FailureKind::driver ? Kind::driver : Kind::memory) << error.what();
      }
      if (std::exchange(mock().sabotage, std::nullopt)) break;
      workload(gpu, "second");
      gpu.sync();
      EXPECT_EQ(gpu.used(), 0);
    }
    EXPECT_GT(errors, 20);
  }
}

TEST_P(Resilience, ManyThreadsShareOneDevice) {
  const Gpu gpu = open_mock();
  gpu.set_pool_limit(2 * mebibyte);
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&] {
        for (int round = 0; round < 10; ++round) workload(gpu, std::to_string(round));
      });
    }
  }
  gpu.sync();
  EXPECT_EQ(gpu.used(), 0);
  EXPECT_EQ(gpu.stats().tunes, 10);
}

class Loss : public OnMock {};

TEST_F(Loss, ALostDeviceKeepsItsFirstErrorAndOthersGoOn) {
  mock().devices = 2;
  const Gpu other = open_or_cpu(options("mock:1"));
  bool dropped = false;
  {
    const Gpu gpu = open_mock();
    float mine = 0;
    Buffer x = gpu.upload({1});
    const Buffer wrapped = gpu.wrap(reinterpret_cast<std::uintptr_t>(&mine), 4, [&] { dropped = true; });
    const Recording recording = gpu.record([&] { affine(gpu, wrapped, wrapped, 1, 0); });
    gpu.sync();
    mock().sabotage = {.call = "launch", .kind = FailureKind::lost};
    const std::function<void()> calls[] = {[&] { gpu.zero(x, 0, 1); }, [&] { gpu.sync(); },
                                           [&] { gpu.replay(recording); }, [&] { static_cast<void>(gpu.bytes(4)); }};
    for (const auto& call : calls) {
      try {
        call();
        ADD_FAILURE() << "a call worked";
      } catch (const GpuError& error) {
        EXPECT_EQ(std::tuple(error.kind(), error.call(), error.code()), std::tuple(Kind::driver, "launch", 700));
        EXPECT_TRUE(holds(error.what(), "lost"));
      }
    }
    x = {};
    EXPECT_EQ(gpu.used(), 0);
  }
  EXPECT_TRUE(dropped);
  EXPECT_EQ(other.download(other.upload({2})), Floats{2});
}

}  // namespace
}  // namespace giz::test
