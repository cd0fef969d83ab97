// The kernel cache on disk, and saved sources.
#include "core/src/kernels/disk_cache.hpp"
#include "core/src/system/files.hpp"
#include "core/src/tooling.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

class Cache : public OnMock {
 protected:
  /// One run of a program that compiles a kernel, tunes it and checks its result.
  [[nodiscard]] static GpuStats run_program(const Options& with) {
    const Gpu gpu = open_or_cpu(with);
    const Buffer x = gpu.upload({2}), y = gpu.buffer(1);
    gpu.tune("affine", {1, 2}, [&](std::int64_t) { affine(gpu, y, x, 3, 1); });
    affine(gpu, y, x, 3, 1);
    EXPECT_EQ(gpu.download(y), Floats{7});
    return gpu.stats();
  }
  [[nodiscard]] std::int64_t compiles() const { return run_program(options()).compiles; }
};

TEST_F(Cache, ASecondRunCompilesAndMeasuresNothingUntilTheCompilerChanges) {
  const GpuStats first = run_program(options()), second = run_program(options());
  EXPECT_EQ(std::tuple(first.compiles, first.cache_hits, first.tunes), std::tuple(1, 0, 1));
  EXPECT_EQ(std::tuple(second.compiles, second.cache_hits, second.tunes), std::tuple(0, 1, 0));
  mock().compiler = "mock 2";
  EXPECT_EQ(compiles(), 1);
}

TEST_F(Cache, AKeyIsNotWhatFindsAnEntry) {
  EXPECT_EQ(compiles(), 1);
  const Gpu gpu = open_mock();
  gpu.compile("affine", [] { return Builder("affine", group).finish(); });
  gpu.compile("another key", [] { return affine_program(); });
  EXPECT_EQ(std::pair(gpu.stats().compiles, gpu.stats().cache_hits), std::pair(1L, 1L));
}

TEST_F(Cache, ADamagedOrRefusedEntryIsBuiltAgainAndReplaced) {
  EXPECT_EQ(compiles(), 1);
  const std::function<std::string(std::string)> damages[] = {
      [](const std::string&) { return ""; }, [](const std::string& text) { return text.substr(0, text.size() - 1); },
      [](const std::string&) { return "junk\njunk"; }, [](std::string text) { return text.back() ^= 1, text; }};
  for (const auto& damage : damages) {
    for (const core::CachedFile& file : core::list_cached_files(cache))
      write_file(file.path, damage(contents_of(file.path)));
    EXPECT_EQ(compiles(), 1);
    EXPECT_EQ(compiles(), 0);
  }
  mock().sabotage = {.call = "load", .kind = plugin::FailureKind::compile};
  const Gpu gpu = open_mock();
  gpu.compile("affine", [] { return affine_program(); });
  EXPECT_EQ(gpu.stats().compiles, 1);
}

TEST_F(Cache, EightProcessesFillOneFolderAndLoseNothing) {
  std::vector<pid_t> children;
  children.reserve(8);
  for (int child = 0; child < 8; ++child) {
    children.push_back(in_child([&] {
      const Gpu gpu = open_mock();
      for (int key = 0; key < 4; ++key) {
        gpu.compile(std::to_string(key), [&] { return affine_program(std::to_string(key)); });
        gpu.tune(std::to_string(key) + " of " + std::to_string(child), {1}, [](std::int64_t) {});
      }
      return run_program(options()).launches > 0;
    }));
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_EQ(compiles(), 0);
  EXPECT_EQ(tooling::cache_info(options()).tunings.at(0).keys, 8 * 4 + 1);
  EXPECT_TRUE(std::ranges::all_of(core::list_cached_files(cache), &core::CachedFile::is_image));
}

TEST_F(Cache, AFolderThatCannotBeUsedCostsOneWarning) {
  write_file(home.path() / "file", "");
  fs::create_directory(home.path() / "shared");
  fs::permissions(home.path() / "shared", fs::perms::all);
  for (const char* folder : {"file/cache", "shared"}) {
    cache = home.path() / folder;
    const std::string said = said_by([&] { EXPECT_EQ(compiles() + compiles(), 2); });
    EXPECT_TRUE(holds(said, home.path().string())) << said;
    EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
  }
  EXPECT_TRUE(fs::is_empty(cache));
}

TEST_F(Cache, AnEntryThatOtherUsersCanWriteIsNotRun) {
  EXPECT_EQ(compiles(), 1);
  for (const core::CachedFile& file : core::list_cached_files(cache)) fs::permissions(file.path, fs::perms::all);
  EXPECT_EQ(compiles(), 1);
}

TEST_F(Cache, OffAndTheCheckDeviceKeepNoKernels) {
  EXPECT_EQ(run_program(options("check")).compiles, 1);
  EXPECT_TRUE(core::list_cached_files(cache).empty());
  cache = "OFF";
  EXPECT_EQ(compiles() + compiles(), 2);
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Cache, StaysWithinItsLimitAndKeepsTheNewest) {
  set_variable("GIZLANG_CACHE_LIMIT", "40kB");
  const auto compile = [&](int first, int end) {
    const Gpu gpu = open_mock();
    for (int key = first; key < end; ++key) {
      gpu.compile(std::to_string(key), [&] { return affine_program(std::to_string(key)); });
      // File times are coarser than these steps.
      for (const core::CachedFile& file : core::list_cached_files(cache))
        fs::last_write_time(file.path, fs::last_write_time(file.path) - std::chrono::seconds(1));
      const tooling::CacheReport report = tooling::cache_info(options());
      EXPECT_LE(report.kernel_bytes, 40000);
      EXPECT_LE(report.kernels, 40000 / 4096);  // Each takes a whole block of the disk.
    }
    return gpu.stats().compiles;
  };
  EXPECT_EQ(compile(0, 40), 40);
  EXPECT_EQ(compile(39, 40), 0);
  EXPECT_EQ(compile(0, 1), 1);
}

TEST_F(Cache, ClearingRemovesOnlyWhatIsOurs) {
  EXPECT_EQ(compiles(), 1);
  write_file(cache / "notes.yaml", "mine");
  write_file(cache / "kernels/notes.txt", "mine");
  const tooling::CacheReport before = tooling::clear_cache(options()), after = tooling::cache_info(options());
  EXPECT_TRUE(before.kernels > 0 && before.tunings.size() == 1);
  EXPECT_TRUE(after.kernels == 0 && after.tunings.empty());
  EXPECT_EQ(contents_of(cache / "notes.yaml") + contents_of(cache / "kernels/notes.txt"), "minemine");
}

TEST_F(Cache, SourcesAreSavedForCachedKernelsTooWhateverTheirKeys) {
  EXPECT_EQ(compiles(), 1);
  const fs::path sources = home.path() / "sources/deep";
  set_variable("GIZLANG_GPU_SOURCES", sources);
  const Gpu gpu = open_mock();
  for (const std::string& key : {std::string("../up"), std::string("__/up"), std::string(5000, 'k')})
    gpu.compile(key, [] { return affine_program(); });
  EXPECT_EQ(gpu.stats().compiles, 0);
  const std::vector<fs::path> files = core::list_folder(sources);
  ASSERT_EQ(files.size(), 3U);
  EXPECT_EQ(files[0].extension(), ".mock");
  EXPECT_EQ(contents_of(files[0]), emit(affine_program(), "mock", options()));
}

TEST_F(Cache, ACompileErrorGivesTheLogTheKeyAndTheSource) {
  const auto compile = [&] { return open_mock().compile("my key", [] { return affine_program(broken_name); }); };
  EXPECT_TRUE(throws(Kind::compile, {"no such instruction | line 2", "\"my key\"", cache.native()}, compile));
  const std::vector<core::CachedFile> files = core::list_cached_files(cache);
  ASSERT_EQ(files.size(), 1U);
  EXPECT_TRUE(throws(Kind::compile, {files[0].path.native()}, compile));
  EXPECT_TRUE(holds(contents_of(files[0].path), broken_name));
}

}  // namespace
}  // namespace giz::test
