// Files that users have stored with a release. Every later one must open them whole, so these never change.
#include "core/src/settings/settings.hpp"
#include "core/src/tuning/tunings_file.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {
namespace {

namespace fs = std::filesystem;

const fs::path first_release = fs::path(GIZGPU_RELEASED) / "0.1.0",
               second_release = fs::path(GIZGPU_RELEASED) / "0.2.0";

TEST(FirstRelease, ItsSettingsOpenWhole) {
  const char* const home = std::getenv("HOME");
  if (home == nullptr) GTEST_SKIP() << "needs HOME";
  setenv("GIZLANG_CONFIG", (first_release / "config.yaml").c_str(), 1);
  testing::internal::CaptureStderr();
  const core::Settings settings({});
  const Gpu gpu = open_or_cpu({.cache = "off", .sources = "off"});
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_EQ(said.find("config.yaml"), said.npos) << said;
  unsetenv("GIZLANG_CONFIG");

  EXPECT_EQ(gpu.kind() + ':' + gpu.arch(), "check:sm_90");
  EXPECT_EQ(gpu.target().compute_units, 3);
  EXPECT_TRUE(gpu.exact());
  EXPECT_EQ(settings.plugin_path, (std::vector{first_release / "plugins", fs::path(home) / "gpu plugins"}));
  EXPECT_EQ(settings.cache, first_release / "caché");
  EXPECT_EQ(settings.sources, "/var/tmp/sources");
  EXPECT_EQ(settings.cache_limit, 1'500'000'000);
  EXPECT_EQ(settings.memory_limit.of(1000), 800);
  EXPECT_EQ(settings.pool_limit.of(0), 512 << 20);
  EXPECT_FALSE(settings.pool || settings.tune);
  EXPECT_EQ(settings.foreign.at("cpu_threads").value, "2");
  EXPECT_EQ(settings.foreign.at("cuda_library").value, "/opt/cuda/libcuda.so.1");
}

TEST(SecondRelease, ItsSettingsOpenWhole) {
  setenv("GIZLANG_CONFIG", (second_release / "config.yaml").c_str(), 1);
  testing::internal::CaptureStderr();
  const core::Settings settings({});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  unsetenv("GIZLANG_CONFIG");

  EXPECT_EQ(settings.bundle, second_release / "shipped/app.gizbundle");
  EXPECT_EQ(settings.proof, core::ProofMode::always);
  EXPECT_EQ(settings.mpi_library, "/opt/mpi/libmpi.so.12");
  EXPECT_EQ(settings.foreign.at("webgpu_matrices").value, "off");
}

class Release : public testing::TestWithParam<fs::path> {};
INSTANTIATE_TEST_SUITE_P(Each, Release, testing::Values(first_release, second_release));

TEST_P(Release, ItsTuningsOpenWholeAndOutlastASave) {
  core::Winners stored = {{"scale 4096 f32", 256},       {"", 0},
                          {"a: b # \"c\"\n", -1},        {"données", INT64_MAX},
                          {"\xFF\xFE raw", INT64_MIN},   {std::string(200, 'k'), 3},
                          {std::string("nul\0.", 5), 4}, {"added later", 5}};
  const TemporaryFolder folder;
  fs::copy(GetParam(), folder.path());
  const Gpu gpu = open_or_cpu({.device = "check:sm_90", .cache = "off"});
  fs::permissions(gpu.tunings_file(folder.path()), fs::perms::owner_write, fs::perm_options::add);
  testing::internal::CaptureStderr();
  load_tunings(gpu, folder.path());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(core::from_lines(gpu.tunings()).winners, stored);

  gpu.learn("6 new");
  stored["new"] = 6;
  EXPECT_TRUE(save_tunings(gpu, folder.path()));
  core::TuningsFile saved(gpu.tunings_file(folder.path()));
  saved.read();
  EXPECT_EQ(saved.winners(), stored);
}

}  // namespace
}  // namespace giz::test
