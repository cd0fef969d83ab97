// What only Windows has.
#include <giz/array.hpp>

#include <thread>

#include "core/src/settings/settings.hpp"
#include "core/src/system/paths.hpp"
#include "core/src/system/windows/calls.hpp"
#include "tests/cuda/raw_kernels.hpp"
#include "tests/cuda/stand_in/control.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

namespace fs = std::filesystem;

/// As most programs open a file: others may read it, and no more.
HANDLE hold(const fs::path& file) {
  return CreateFileW(file.c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr);
}

TEST(Windows, LongNamesGetThePrefixAndServersKeepTheirs) {
  const std::wstring name(250, L'x');
  EXPECT_EQ(win32::system_name("C:/a/../b"), LR"(C:\b)");
  EXPECT_EQ(win32::system_name(L"C:/a/../" + name), LR"(\\?\C:\)" + name);
  EXPECT_EQ(win32::system_name(LR"(\\server\share\)" + name), LR"(\\?\UNC\server\share\)" + name);
  std::error_code error;
  EXPECT_EQ(core::whole_path(R"(\\server\share\a\..\b)", "C:/base", error).native(), LR"(\\server\share\b)");
  EXPECT_EQ(core::whole_path("b", R"(\\server\share\a)", error).native(), LR"(\\server\share\a\b)");
}

TEST(Windows, SettingsFollowItsCustoms) {
  EXPECT_EQ(core::Settings({}).cache, private_home.path() / "gizgpu");
  setenv("USERPROFILE", u8"C:\\Users\\Zoë", 1);
  setenv("gizlang_plugin_path", u8"C:\\東京;~\\plugins", 1);
  EXPECT_EQ(core::Settings({}).plugin_path, (std::vector<fs::path>{u8"C:\\東京", u8"C:\\Users\\Zoë\\plugins"}));
  setenv("gizlang_plugin_path", "%TEMP%\\plugins", 1);
  EXPECT_TRUE(throws(Kind::usage, {"no variable in it"}, [] { return core::Settings({}); }));
  unsetenv("gizlang_plugin_path");

  const fs::path file = private_home.path() / "gizgpu" / "config.yaml";
  core::create_folder(file.parent_path());
  core::replace_file(file, "cache: C:\\Zo\xEB\r\n");
  EXPECT_TRUE(throws(Kind::file, {"config.yaml", "UTF-8"}, [] { return core::Settings({}); }));
  fs::remove(file);
}

TEST(Windows, SavingWaitsForABriefReaderAndNamesALastingOne) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "x.npy";
  core::replace_file(file, "old");
  {
    const core::Descriptor reader(hold(file));
    EXPECT_TRUE(throws(Kind::file, {"open in", "left as it is"}, [&] { save_npy(file, Tensor::from({1})); }));
    EXPECT_TRUE(throws(Kind::file, {"open in", "left as it is"}, [&] { core::replace_file(file, "new"); }));
  }
  EXPECT_EQ(core::read_file(file, 9), "old");
  EXPECT_EQ(core::list_folder(folder.path()), std::vector{file});

  const std::jthread scanner([reader = hold(file)] {
    Sleep(20);
    CloseHandle(reader);
  });
  core::replace_file(file, "new");
  EXPECT_EQ(core::read_file(file, 9), "new");
}

TEST(Windows, AnIndexNamesNoShardOnAnotherDriveOrAtTheTopOfThisOne) {
  const TemporaryFolder folder;
  const fs::path index = folder.path() / "model.safetensors.index.json";
  for (const std::string shard : {"C:x", "/x", "..\\\\x"}) {
    core::replace_file(index, R"({"weight_map": {"w": ")" + shard + R"("}})");
    EXPECT_TRUE(throws(Kind::file, {"no file in the index's folder"}, [&] { return SafeTensors(index); })) << shard;
  }
}

TEST(Windows, AResetByTheWatchdogIsALostDeviceWithAdvice) {
  for (const auto result : {stand_in::cu::Result::launch_timeout, stand_in::cu::Result::launch_failed}) {
    stand_in::reset();
    const Gpu gpu = open_or_cpu({.device = "cuda", .plugin = {{"cuda.library", stand_in::driver_path()}}});
    const Buffer buffer = gpu.upload({1});
    std::uint64_t address = buffer.address();
    std::uint32_t term = 0;
    stand_in::fault_next_kernel(result);
    gpu.launch(gpu.kernel("scale_add", "scale_add", [] { return scale_add_ptx(); }), 1, 1, {&address, &term, &term});
    EXPECT_TRUE(throws(Kind::driver, {"TdrDelay"}, [&] { gpu.sync(); }));
    EXPECT_TRUE(throws(Kind::driver, {"TdrDelay"}, [&] { return gpu.download(buffer); }));
  }
}

}  // namespace
}  // namespace giz::test
