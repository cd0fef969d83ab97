// Files, with names and from threads that try each system's rules.
#include <giz/array.hpp>

#include <thread>

#include "core/src/system/new_file.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/process.hpp"
#include "core/src/system/shared_files.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

namespace fs = std::filesystem;

/// Its folder is past Windows' usual limit of 260 characters, and in no one code page.
class Files : public testing::Test {
 protected:
  Files() {
    for (int depth = 0; depth < 8; ++depth) folder /= u8"données de 東京 🚀, et un nom très long";
    core::create_folder(folder);
  }

  static std::string text_of(const fs::path& path) { return core::read_file(path, 1000).value_or("none"); }

  static void on_four_threads(const std::function<void()>& work) {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }

  TemporaryFolder top;
  fs::path folder = top.path();
  const Tensor tensor = Tensor::from({1, 2, 3});
};

TEST_F(Files, EachFormatIsSavedAndLoaded) {
  save_npy(folder / u8"é.npy", tensor);
  save_npz(folder / u8"é.npz", {{"x", tensor}}, {.compressed = true});
  save_safetensors(folder / u8"é.safetensors", {{"x", tensor}});
  EXPECT_EQ(load_npy(folder / u8"é.npy").floats(), tensor.floats());
  EXPECT_EQ(load_npz(folder / u8"é.npz").at("x").floats(), tensor.floats());
  EXPECT_EQ(SafeTensors(folder).load(open_device("cpu")).at("x").to_tensor().floats(), tensor.floats());
  EXPECT_EQ(core::list_folder(folder).size(), 3U);
}

TEST_F(Files, ErrorsNameThemInUtf8) {
  EXPECT_TRUE(throws(Kind::file, {"cannot read", "東京 🚀"}, [&] { return load_npy(folder / "absent.npy"); }));
  EXPECT_TRUE(throws(Kind::file, {"not a regular file"}, [&] { return load_npy(folder); }));
  EXPECT_TRUE(throws(Kind::file, {"not a regular file"}, [&] { save_npy(folder, tensor); }));
  EXPECT_TRUE(throws(Kind::file, {"cannot write"}, [&] { save_npy(folder / "absent" / "x.npy", tensor); }));
}

TEST_F(Files, AReadOnlyOneIsLeft) {
  const fs::path file = top.path() / "kept.npy";
  core::replace_file(file, "kept");
  fs::permissions(file, fs::perms::owner_read);
  EXPECT_TRUE(throws(Kind::file, {"read-only"}, [&] { save_npy(file, tensor); }));
  EXPECT_EQ(text_of(file), "kept");
  fs::permissions(file, fs::perms::owner_all);
}

TEST_F(Files, ANewOneReplacesTheOldWholeOrLeavesNothing) {
  const fs::path file = folder / "file";
  core::replace_file(file, "old\r\n\x1A\n");
  core::NewFile(file).append("dropped");
  core::NewFile next(file);
  next.append("new");
  EXPECT_EQ(text_of(file), "old\r\n\x1A\n");
  next.commit(core::Durability::flushed);
  EXPECT_EQ(text_of(file), "new");
  EXPECT_EQ(core::list_folder(folder), std::vector{file});
}

TEST_F(Files, OffsetsPassFourGibibytes) {
  constexpr std::int64_t far_offset = (std::int64_t{1} << 32) + 5;
  core::NewFile sparse(folder / "sparse");
  sparse.write_at(far_offset, "end");
  sparse.commit(core::Durability::cached);
  const core::GrowingFile file(folder / "sparse");
  EXPECT_EQ(file.version().size, far_offset + 3);
  EXPECT_EQ(file.read_from(far_offset), "end");
}

TEST_F(Files, AppendingShowsInTheVersion) {
  core::replace_file(folder / "log", "one\n");
  const core::FileVersion before = core::GrowingFile(folder / "log").version();
  EXPECT_TRUE(core::append_to_file(folder / "log", "two\n").extends(before));
  EXPECT_EQ(text_of(folder / "log"), "one\ntwo\n");
  EXPECT_LT(abs(std::chrono::system_clock::now() - core::time_written(folder / "log")), std::chrono::minutes(10));
}

TEST_F(Files, LocksLoseNoCountAndLeaveNoFile) {
  core::replace_file(folder / "tally", "");
  on_four_threads([&] {
    for (int turn = 0; turn < 10; ++turn) {
      const core::FolderLock lock(folder);
      core::replace_file(folder / "tally", text_of(folder / "tally") + 'x');
    }
    for (int turn = 0; turn < 10; ++turn) {
      core::SharedCounter counter(folder / "counter");
      counter.set(counter.get().value_or(0) + 1);
    }
  });
  EXPECT_EQ(text_of(folder / "tally").size(), 40U);
  EXPECT_EQ(core::SharedCounter(folder / "counter").get(), 40);
  EXPECT_EQ(core::list_folder(folder).size(), 2U);
}

TEST_F(Files, TheCacheKeepsKernelsAndTunings) {
  const auto run = [&] {
    const Gpu gpu = open_or_cpu({.device = "cpu", .cache = folder / "cache"});
    EXPECT_EQ(tensor.on(gpu).add(1).to_tensor().floats(), std::vector<float>({2, 3, 4}));
    int trials = 0;
    static_cast<void>(gpu.tune("key", {1, 2}, [&](std::int64_t) { ++trials; }));
    return std::pair(gpu.stats().cache_hits > 0, trials > 0);
  };
  EXPECT_EQ(run(), std::pair(false, true));
  EXPECT_EQ(run(), std::pair(true, false));
}

TEST(Threads, TheEndOfOneIsNoticed) {
  core::ThreadId other = 0;
  std::thread([&] { other = core::this_thread(); }).join();
  EXPECT_TRUE(core::has_ended(other));
  EXPECT_FALSE(core::has_ended(core::this_thread()));
}

}  // namespace
}  // namespace giz::test
