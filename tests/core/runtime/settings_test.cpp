// Options, variables and the settings file.
#include "core/src/settings/settings.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

class Settings : public OnMock {
 protected:
  void save(std::string_view text) {
    write_file(file, text);
    set_variable("GIZLANG_CONFIG", file);
  }

  fs::path file = home.path() / "conf/config.yaml";
};

TEST_F(Settings, AnOptionWinsOverItsVariableWhichWinsOverTheFile) {
  save("device: check\nmock_library: from the file\n");
  EXPECT_EQ(open_or_cpu({.plugin_path = {plugins}, .cache = cache}).kind(), "check");
  set_variable("GIZLANG_DEVICE", "cpu");
  EXPECT_EQ(open_or_cpu({.plugin_path = {plugins}, .cache = cache}).kind(), "cpu");
  EXPECT_EQ(open_mock().kind(), "mock");
  EXPECT_EQ(mock().library_setting, "from the file");

  set_variable("GIZLANG_MOCK_LIBRARY", "from the variable");
  EXPECT_TRUE(open_mock());
  EXPECT_EQ(mock().library_setting, "from the variable");
}

TEST_F(Settings, TheUsersOwnFoldersAreTheDefault) {
  set_variable("XDG_CONFIG_HOME", home.path());
  set_variable("XDG_CACHE_HOME", home.path() / "caches");
  write_file(home.path() / "gizgpu/config.yaml", "exact: yes\n");
  EXPECT_TRUE(open_mock().exact());
  EXPECT_EQ(core::Settings({}).cache, home.path() / "caches/gizgpu");
}

TEST_F(Settings, WithNoHomeNothingIsKept) {
  for (const char* name : {"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"}) unsetenv(name);
  EXPECT_EQ(core::Settings({}).cache, std::nullopt);
  const Gpu gpu = open_or_cpu({.device = "mock", .plugin_path = {plugins}});
  const Buffer x = gpu.upload({2});
  EXPECT_EQ(said_by([&] { affine(gpu, x, x, 2, 0); }), "");
  EXPECT_EQ(gpu.download(x), Floats{4});
}

TEST_F(Settings, AreReadAsPeopleSaveThem) {
  set_variable("HOME", "/home/someone");
  save(
      "\xEF\xBB\xBF# mine\r\nDevice: 'Check'  # for now\r\nMemory-Limit: \"4 GiB\"\r\npool_limit: 25%\r\nTUNE: Off\r\n"
      "cache: mes donn\xC3\xA9"
      "es/\r\ngpu_sources:\r\nplugin_path:\r\n  - /opt/a b\r\n  - ~/plugins\r\n");
  const core::Settings settings({});
  EXPECT_EQ(settings.device, "Check");
  EXPECT_EQ(settings.memory_limit.of(0), 4096 * mebibyte);
  EXPECT_EQ(settings.pool_limit.of(1000), 250);
  EXPECT_FALSE(settings.tune);
  EXPECT_EQ(settings.cache, file.parent_path() / "mes données");
  EXPECT_EQ(settings.sources, std::nullopt);
  EXPECT_EQ(settings.plugin_path, (std::vector<fs::path>{"/opt/a b", "/home/someone/plugins"}));
}

TEST_F(Settings, AreReadAsToolsWriteThem) {
  set_variable("HOME", "/home/someone");
  save(
      "---\ncache: false\nlog: false\npool_limit: false\nGIZLANG_EXACT: true\nmemory limit: “1kB”\n"
      "plugin_path: ['/a:b']\nmock:\n  library: ~/mock.so\n...\n");
  const core::Settings settings({});
  EXPECT_EQ(settings.cache, std::nullopt);
  EXPECT_EQ(settings.pool_limit.of(1000), -1);
  EXPECT_EQ(settings.memory_limit.of(0), 1000);
  EXPECT_EQ(settings.plugin_path, std::vector<fs::path>{"/a:b"});
  EXPECT_TRUE(open_mock().exact());
  EXPECT_EQ(mock().library_setting, "/home/someone/mock.so");

  save(std::string("\xFF\xFEt\0u\0n\0e\0:\0 \0n\0o\0\r\0\n\0", 22));
  EXPECT_FALSE(core::Settings({}).tune);
}

TEST_F(Settings, VariablesAreReadAsFilesOfThemLeaveThem) {
  set_variable("GIZLANG_CACHE", "\"/a b\"\r");
  set_variable("GIZLANG_GPU_SOURCES", "0");
  EXPECT_EQ(core::Settings({}).cache, "/a b");
  EXPECT_EQ(core::Settings({}).sources, std::nullopt);
  set_variable("GIZLANG_CACHE", "on");
  EXPECT_EQ(core::Settings({}).cache, private_home.path() / "gizgpu");
}

TEST_F(Settings, Sizes) {
  const std::pair<const char*, std::int64_t> sound[] = {{"0", 0},
                                                        {"4096", 4096},
                                                        {"512MiB", 512 * mebibyte},
                                                        {"4GB", 4'000'000'000},
                                                        {" 1.5 g ", 1536 * mebibyte},
                                                        {"2kb", 2000},
                                                        {"80%", 800},
                                                        {"none", -1}};
  for (const auto& [text, bytes] : sound) EXPECT_EQ(core::parse_limit(text).value().of(1000), bytes) << text;
  for (const char* text : {"", "GiB", "-5", "1,5GB", "1.2.3", "101%", "4 gigs", "1e9", "9999999999TiB", "0.8"})
    EXPECT_FALSE(core::parse_limit(text)) << text;
}

TEST_F(Settings, ABadValueSaysWhereItStands) {
  const auto opening = [&] { return open_mock(); };
  set_variable("GIZLANG_MEMORY_LIMIT", "lots");
  EXPECT_TRUE(throws(Kind::usage, {"GIZLANG_MEMORY_LIMIT", "lots", "512MiB"}, opening));
  set_variable("GIZLANG_MEMORY_LIMIT", "");

  const std::pair<std::string, const char*> files[] = {
      {"pool: on\ntune: maybe\n", "line 2: `tune`"},
      {"pool: on\nPool: off\n", "twice"},
      {"tune: on\ncache: [a, b]\n", "single value"},
      {"tune: on\n  pool: off\n", "line 2"},
      {"tune: on\ncache: \"open\npool: on\n", "line 2: a quote is not closed"},
      {"tune: on\n---\ntune: off\n", "line 3: `tune` is set twice"},
      {"cuda:\n  a:\n    b: 1\n", "line 3: keys are nested more than 2 deep"},
      {"a: &list [1]\nb: *list\n", "line 2: an alias"},
      {"cache: $HOME/x\n", "no variable"},
      {"gpu_sources: yes\n", "a folder"},
      {",", "line 1"},
      {"tune: on\rpool: 2\r", "line 2: `pool`"},
      {"tune:\xC2\xA0on\npool: on\n", "line 1 has a no-break space"},
      {"cpu:\n\tthreads: 1\n", "line 2 is indented with a tab"},
      {"just words", "key: value"},
      {"tune: " + std::string(100'000, '['), "line 1"},
      {std::string(2 * mebibyte, '#'), "more than"}};
  for (const auto& [text, cause] : files) {
    save(text);
    EXPECT_TRUE(throws(Kind::file, {file.native(), cause}, opening));
  }
  fs::remove(file);
  EXPECT_TRUE(throws(Kind::file, {"GIZLANG_CONFIG", file.native()}, opening));
}

TEST_F(Settings, AnUnknownKeyWarnsOnceAndSuggestsTheNearest) {
  save("memroy_limit: 1GB\ncuda_library: x\n");
  const std::string said = said_by([&] { EXPECT_TRUE(open_mock() && open_mock()); });
  EXPECT_TRUE(holds(said, "line 1: `memroy_limit`") && holds(said, "`memory_limit`?")) << said;
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
}

TEST_F(Settings, SoDoesAPluginsKeyAndAVariableThatIsNearlyOne) {
  save("mock_libary: x\nmokc_threads: 1\n");
  set_variable("GIZLANG_TUNNE", "off");
  set_variable("GIZLANG_MOCK_LIBRAY", "x");
  set_variable("GIZLANG_OF_ANOTHER_PROGRAM", "x");
  const std::string said = said_by([&] { EXPECT_TRUE(open_mock()); });
  for (const char* part : {"line 1: `mock_libary` is no setting. Did you mean `mock_library`?", "`mock_threads`?",
                           "`GIZLANG_TUNE`?", "`GIZLANG_MOCK_LIBRARY`?"})
    EXPECT_TRUE(holds(said, part)) << said;
  EXPECT_EQ(std::ranges::count(said, '\n'), 4) << said;
}

TEST_F(Settings, APluginsBadValueSaysWhereItStands) {
  save("tune: on\ncpu_threads: lots\n");
  EXPECT_TRUE(throws(Kind::unavailable, {"whole number", file.string() + ", line 2"},
                     [&] { return open_or_cpu(options("cpu")); }));
}

TEST_F(Settings, LimitsApplyWhenTheDeviceOpens) {
  set_variable("GIZLANG_MEMORY_LIMIT", "25%");
  set_variable("GIZLANG_POOL_LIMIT", "0");
  const Gpu gpu = open_mock();
  EXPECT_EQ(gpu.room(), 64 * mebibyte);
  static_cast<void>(gpu.bytes(100));
  EXPECT_EQ(gpu.taken(), 0);
}

TEST_F(Settings, TheLogTellsWhatHappensOnlyWhenAsked) {
  const auto workload = [&](const char* key) {
    return said_by([&] {
      const Gpu gpu = open_mock();
      gpu.compile(key, [&] { return affine_program(key); });
      gpu.tune(key, {1}, [](std::int64_t) {});
    });
  };
  set_variable("GIZLANG_LOG", "Debug");
  const std::string said = workload("loud");
  for (const char* part : {"searched", "loaded the plugin mock", "compiled \"loud\"", "tuned \"loud\""})
    EXPECT_TRUE(holds(said, part)) << part;
  set_variable("GIZLANG_LOG", "");
  EXPECT_EQ(workload("quiet"), "");
}

}  // namespace
}  // namespace giz::test
