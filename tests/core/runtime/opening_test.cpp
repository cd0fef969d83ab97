// Selecting a device, finding its plugin, and the life of an open device.
#include <thread>

#include "core/src/tooling.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

using State = tooling::PluginReport::State;

class Opening : public OnMock {
 protected:
  /// So that no real GPU answers.
  void stand_in_for_all_vendors() const {
    for (const char* name : {"hip", "cuda", "metal", "webgpu"}) install(name);
  }
  [[nodiscard]] std::vector<tooling::PluginReport> reports_of(const std::string& name, const Options& with) const {
    std::vector<tooling::PluginReport> reports = tooling::survey(with).plugins;
    std::erase_if(reports, [&](const tooling::PluginReport& report) { return report.name != name; });
    return reports;
  }
};

TEST_F(Opening, ParsesSelections) {
  const auto parsed = [&](std::string_view text) {
    const Selection selection = parse_selection(text, options());
    return selection.kind + "/" + selection.detail + (selection.required() ? "!" : "");
  };
  EXPECT_EQ(parsed(""), "auto/");
  EXPECT_EQ(parsed("  CPU\t"), "cpu/");
  EXPECT_EQ(parsed("Gpu"), "gpu/!");
  EXPECT_EQ(parsed("metal"), "metal/!");
  EXPECT_EQ(parsed("CUDA:1"), "cuda/1!");
  EXPECT_EQ(parsed("check:SM_90"), "check/sm_90!");
  EXPECT_EQ(parsed("mock"), "mock/!");
  EXPECT_TRUE(throws(Kind::usage, {"\"tpu\"", "cuda", "mock"}, [&] { return parsed("tpu"); }));
  for (const char* text : {"cuda:", "cuda:-1", "cuda:99999999999", "auto:0", "gpu:sm_90", ":0"})
    EXPECT_TRUE(throws(Kind::usage, {text}, [&] { return parsed(text); }));
}

TEST_F(Opening, ABadVariableIsNamed) {
  set_variable("GIZLANG_DEVICE", "cdua");
  EXPECT_TRUE(throws(Kind::usage, {"GIZLANG_DEVICE", "cdua"}, [] { return open(); }));
  EXPECT_TRUE(holds(unavailable_reason().value_or(""), "cdua"));
}

TEST_F(Opening, WithNoDriverTheCpuServesAndARequiredGpuGivesEveryReason) {
  stand_in_for_all_vendors();
  mock().devices = 0;
  EXPECT_EQ(said_by([&] { EXPECT_FALSE(open(options("auto"))); }), "");
  EXPECT_EQ(open_or_cpu(options("auto")).kind(), "cpu");
  EXPECT_TRUE(throws(Kind::unavailable, {"hip: the mock has no driver", "cuda: ", "metal: ", "webgpu: ", "mock: "},
                     [&] { return open_or_cpu(options("gpu")); }));
  EXPECT_TRUE(throws(Kind::unavailable, {"cuda", "Install one"}, [&] { return open_or_cpu(options("cuda")); }));
  EXPECT_TRUE(holds(unavailable_reason(options("auto")).value_or(""), "no driver"));
}

TEST_F(Opening, CpuGivesNothingAndLoadsNoPlugin) {
  EXPECT_FALSE(open(options("cpu")));
  EXPECT_TRUE(holds(unavailable_reason(options("cpu")).value_or(""), "cpu"));
  EXPECT_TRUE(mock().calls.empty());
  EXPECT_EQ(unavailable_reason(options()), std::nullopt);
}

TEST_F(Opening, AutomaticChoiceGoesInOrderAndPastAFailingDriver) {
  stand_in_for_all_vendors();
  EXPECT_EQ(open(options("auto"))->kind(), "hip");
  mock().sabotage = {.call = "open"};
  EXPECT_TRUE(holds(said_by([&] { EXPECT_EQ(open(options("auto"))->kind(), "cuda"); }), "hip: a planted failure"));
}

TEST_F(Opening, ASoftwareDeviceIsTakenOnlyByName) {
  stand_in_for_all_vendors();
  mock().device_class = plugin::DeviceClass::software;
  EXPECT_FALSE(open(options("auto")));
  EXPECT_TRUE(throws(Kind::unavailable, {"software"}, [&] { return open(options("gpu")); }));
  EXPECT_EQ(open(options("webgpu"))->kind(), "webgpu");
}

TEST_F(Opening, OpeningAgainGivesTheSameDeviceWhileAnyHandleLives) {
  Buffer buffer;
  Kernel kernel;
  {
    const Gpu gpu = open_mock();
    EXPECT_TRUE(gpu.same(open_mock()));
    buffer = gpu.upload({1, 2});
    kernel = gpu.compile("affine", [] { return affine_program(); });
  }
  EXPECT_EQ(open_mock().download(buffer), (Floats{1, 2}));
  buffer = {};
  EXPECT_EQ(open_mock().stats().compiles, 1);
  kernel = {};
  EXPECT_EQ(mock().live_objects, 0);
  EXPECT_EQ(open_mock().stats().compiles, 0);
}

TEST_F(Opening, AnOptionThatConflictsWithTheOpenDeviceIsRefused) {
  Options first = options();
  first.plugin = {{"mock.library", "one"}};
  const Gpu gpu = open_or_cpu(first);
  EXPECT_EQ(mock().library_setting, "one");
  EXPECT_TRUE(gpu.same(open_or_cpu({.device = "mock", .plugin_path = {plugins}})));

  Options other_cache = first, other_library = first, with_sources = first;
  other_cache.cache = "off";
  other_library.plugin["mock.library"] = "two";
  with_sources.sources = home.path();
  EXPECT_TRUE(throws(Kind::usage, {"cache", "off"}, [&] { return open(other_cache); }));
  EXPECT_TRUE(throws(Kind::usage, {"mock.library", "one", "two"}, [&] { return open(other_library); }));
  EXPECT_TRUE(throws(Kind::usage, {"sources"}, [&] { return open(with_sources); }));
}

TEST_F(Opening, ABorrowedDeviceIsOneOfItsOwnAndNeedsANamedPlugin) {
  Options borrowing = options();
  borrowing.borrowed = &borrowing;
  const Gpu gpu = open_or_cpu(borrowing);
  EXPECT_EQ(mock().calls["count_devices"], 0);
  EXPECT_TRUE(gpu.same(open_or_cpu(borrowing)));
  EXPECT_FALSE(gpu.same(open_mock()));
  borrowing.device = "auto";
  EXPECT_TRUE(throws(Kind::usage, {"borrowed"}, [&] { return open(borrowing); }));
}

TEST_F(Opening, SeveralDevicesTakeTurnsOnAnyThread) {
  mock().devices = 3;
  const Gpu second = open_or_cpu(options("mock:1"));
  const std::vector<Gpu> others = second.others();
  ASSERT_EQ(others.size(), 2U);
  EXPECT_TRUE(others[0].same(open_mock()));
  EXPECT_TRUE(others[1].same(open_or_cpu(options("mock:2"))));
  EXPECT_TRUE(throws(Kind::unavailable, {"no device 3"}, [&] { return open(options("mock:3")); }));

  const Buffer here = second.upload({1}), there = others[0].upload({2});
  std::thread([&] {
    affine(second, here, here, 10, 0);
    affine(others[0], there, there, 10, 0);
  }).join();
  EXPECT_EQ(second.download(here), Floats{10});
  EXPECT_EQ(others[0].download(there), Floats{20});
  EXPECT_TRUE(throws(Kind::usage, {"another device", "mock:0", "mock:1"}, [&] { return second.download(there); }));
}

TEST_F(Opening, EmptyHandlesAreUsageErrors) {
  const Gpu gpu = open_mock();
  EXPECT_FALSE(Gpu() || Buffer() || Pinned() || Kernel() || Recording());
  const std::function<void()> uses[] = {[] { Gpu().sync(); },
                                        [] { static_cast<void>(Gpu().kind()); },
                                        [] { static_cast<void>(Buffer().bytes()); },
                                        [] { static_cast<void>(Buffer().view(0, 0)); },
                                        [] { Pinned().wait(); },
                                        [] { static_cast<void>(Kernel().key()); },
                                        [&] { gpu.write({}, {}); },
                                        [&] { gpu.run({}, 1, 1, {}); },
                                        [&] { gpu.replay({}); }};
  for (const auto& use : uses) EXPECT_TRUE(throws(Kind::usage, {"empty"}, use));
}

TEST_F(Opening, DescribesAndEmitsWithNoDriver) {
  mock().devices = 0;
  EXPECT_EQ(describe("Mock:m1", options()).max_threads, 128);
  EXPECT_TRUE(holds(emit(affine_program(), "mock", options()), "fma"));
  EXPECT_TRUE(mock().calls.empty());
  EXPECT_TRUE(throws(Kind::unavailable, {"m2", "only m1"}, [&] { return describe("mock:m2", options()); }));
  EXPECT_TRUE(throws(Kind::usage, {"auto"}, [&] { return describe("auto", options()); }));
}

TEST_F(Opening, CheckImitatesAnyPluginsArchitecture) {
  const Gpu gpu = open_or_cpu(options("check:m1"));
  EXPECT_EQ(gpu.kind() + gpu.arch(), "checkm1");
  EXPECT_EQ(gpu.target().max_threads, 128);
  EXPECT_EQ(describe("check:m1", options()).max_threads, 128);
  EXPECT_FALSE(gpu.same(open_or_cpu(options("check"))));
  EXPECT_TRUE(throws(Kind::unavailable, {"m2"}, [&] { return open(options("check:m2")); }));
}

TEST_F(Opening, BadPluginFilesAreSkippedWithTheirReasons) {
  const std::string sound = contents_of(plugins / "libgiz_plugin_mock.so");
  write_file(plugins / "libgiz_plugin_empty.so", "");
  write_file(plugins / "libgiz_plugin_text.so", "not a library\n");
  write_file(plugins / "libgiz_plugin_stub.so", sound.substr(0, 20));
  write_file(plugins / "libgiz_plugin_half.so", sound.substr(0, sound.size() / 2));
  fs::create_directory(plugins / "libgiz_plugin_folder.so");
  fs::create_symlink("nowhere", plugins / "libgiz_plugin_link.so");
  for (const char* name : {"no_entry", "needs_library", "newer", "older", "revised"}) install(name, name);

  const std::pair<const char*, const char*> reasons[] = {
      {"empty", "empty"},
      {"text", "not a shared library"},
      {"stub", "cut off"},
      {"half", "cut off"},
      {"folder", "not a file"},
      {"link", "cannot be read"},
      {"no_entry", "giz_plugin_entry"},
      {"needs_library", "no_entry.so"},
      {"newer", "version 99, and this library has version 2"},
      {"older", "interface version 1, and this library has version 2. Rebuild the plugin"},
      {"revised", "Update gizgpu"}};
  for (const auto& bad : reasons) {
    const std::vector<tooling::PluginReport> reports = reports_of(bad.first, options());
    ASSERT_EQ(reports.size(), 1U) << bad.first;
    EXPECT_EQ(reports[0].state, State::skipped);
    EXPECT_TRUE(holds(reports[0].reason, bad.second)) << reports[0].reason;
    EXPECT_TRUE(throws(Kind::unavailable, {bad.second}, [&] { return open(options(bad.first)); }));
  }
  EXPECT_EQ(open_mock().name(), "Mock/One");
  EXPECT_EQ(open_or_cpu(options("cpu")).kind(), "cpu");
}

TEST_F(Opening, TheFirstUsablePluginOfANameWins) {
  const fs::path broken = install("mock", "newer", home.path() / "a"),
                 later = install("mock", "mock", home.path() / "b");
  set_variable("GIZLANG_PLUGIN_PATH", ":" + later.parent_path().string() + ":");
  Options both = options();
  both.plugin_path.insert(both.plugin_path.begin(), broken.parent_path());

  const std::vector<tooling::PluginReport> reports = reports_of("mock", both);
  ASSERT_EQ(reports.size(), 3U);
  EXPECT_EQ(reports[0].state, State::skipped);
  EXPECT_EQ(reports[1].state, State::loaded);
  EXPECT_EQ(reports[1].devices.at(0).selection, "mock:0");
  EXPECT_EQ(reports[2].state, State::shadowed);
  EXPECT_EQ(reports[2].file, later);
  const Gpu gpu = open_mock();
  EXPECT_TRUE(holds(said_by([&] { EXPECT_TRUE(gpu.same(open_or_cpu(both))); }), broken.string()));
}

TEST_F(Opening, AFolderThatCannotBeReadIsReported) {
  Options with_missing = options();
  with_missing.plugin_path.insert(with_missing.plugin_path.begin(), home.path() / "missing");
  EXPECT_TRUE(holds(said_by([&] { EXPECT_TRUE(open(with_missing)); }), "missing"));
  EXPECT_NE(tooling::survey(with_missing).folders.at(0).problem, "");
}

TEST_F(Opening, TheWorkingDirectoryIsNeverSearched) {
  install("cpu");
  set_variable("GIZLANG_PLUGIN_PATH", "::");
  EXPECT_TRUE(succeeded(in_child([&] {
    fs::current_path(plugins);
    return describe("cpu").arch != "m1" && throws(Kind::usage, {}, [] { return parse_selection("mock"); });
  })));
}

TEST_F(Opening, AForkedChildGetsAnErrorAndTheParentGoesOn) {
  Gpu gpu = open_mock();
  Buffer buffer = gpu.upload({1});
  Recording recording = gpu.record([&] { affine(gpu, buffer, buffer, 2, 0); });
  EXPECT_TRUE(succeeded(in_child([&] {
    mock().has_shut_down = true;
    const bool refused = throws(Kind::usage, {"fork"}, [&] { return gpu.download(buffer); }) &&
                         throws(Kind::unavailable, {"fork"}, [&] { return open_mock(); });
    recording = {}, buffer = {}, gpu = {};
    return refused;
  })));
  EXPECT_EQ(gpu.download(buffer), Floats{2});
}

TEST_F(Opening, AChildOfAProcessThatOnlyProbedDoesNotFallBack) {
  stand_in_for_all_vendors();
  EXPECT_EQ(unavailable_reason(options("auto")), std::nullopt);
  EXPECT_TRUE(succeeded(
      in_child([&]() -> bool { return throws(Kind::unavailable, {"fork"}, [&] { return open(options("auto")); }); })));
}

TEST_F(Opening, HandlesInGlobalsOutliveTheDriver) {
  struct Globals {
    struct Driver {
      ~Driver() { mock().has_shut_down = true; }
    };
    Gpu gpu;
    Buffer buffer;
    Pinned pinned;
    Recording recording;
    Driver stops_first;
  };
  install("late");  // Its driver starts after the globals are made, as in a program.
  const auto use_globals = [&] {
    static Globals globals;
    const Gpu& gpu = globals.gpu = open_or_cpu(options("late"));
    globals.buffer = gpu.upload({1});
    globals.pinned = gpu.pinned(4);
    globals.recording = gpu.record([&] { affine(gpu, globals.buffer, globals.buffer, 2, 0); });
    gpu.copy_ahead(globals.buffer, globals.pinned, 0);
    return true;
  };
  EXPECT_EQ(said_by([&] { EXPECT_TRUE(succeeded(in_child(use_globals))); }), "");
}

}  // namespace
}  // namespace giz::test
