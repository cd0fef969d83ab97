// The plugin interface itself: its layout, plugins that are linked in, and what the printers make of a memory order.
#include <cstddef>

#include "core/src/tooling.hpp"
#include "examples/plugin/plugin.hpp"
#include "tests/core/runtime/fixture.hpp"

namespace giz::test {
namespace {

using Sizes = std::vector<std::size_t>;

template <class... Structs>
Sizes sizes_of() {
  return {sizeof(Structs)...};
}

TEST(Interface, KeepsItsLayout) {
  if (sizeof(void*) != 8) GTEST_SKIP() << "the sizes are those of 64-bit pointers";
  using namespace plugin;
  ASSERT_EQ(std::pair(interface_version, ir::version), std::pair(2U, 2U)) << "write the new sizes here";
  EXPECT_EQ((sizes_of<ir::Instruction, ir::Memory, ir::ScalarParameter, ir::TiledView, ir::Product, MatrixUnit, Region,
                      Grid, Command>()),
            (Sizes{24, 32, 2, 344, 292, 248, 24, 16, 24}))
      << "a struct with no `size` changed: raise the version";
  ASSERT_EQ(interface_revision, 0U) << "write the new sizes here";
  EXPECT_EQ(
      (sizes_of<ir::Program, ir::TargetInfo, DeviceInfo, OpenRequest, KernelImage, Launch, Failure, Host, Entry>()),
      (Sizes{176, 16056, 528, 48, 48, 88, 4080, 24, 24}))
      << "a struct grew: raise the revision";
  EXPECT_EQ(offsetof(ir::TargetInfo, reserved) + 1, sizeof(ir::TargetInfo));
}

using Linking = OnMock;

// A link lasts as long as the process, so these are made in a child.
TEST_F(Linking, APluginInTheProgramComesBeforeAnyFile) {
  const fs::path file = install("inside");
  EXPECT_TRUE(succeeded(in_child([&] {
    for (int times = 0; times < 2; ++times) link_plugin("inside", plugin::entry_of<example::Plugin>());
    const Gpu gpu = open_or_cpu(options("inside"));
    const Buffer x = gpu.upload({1, 2});
    affine(gpu, x, x, 3, 1);
    const std::vector<tooling::PluginReport> reports = tooling::survey(options()).plugins;
    const auto of_file = std::ranges::find(reports, file, &tooling::PluginReport::file);
    return gpu.name() == "Example device" && gpu.download(x) == Floats{4, 7} &&
           reports.at(0).file == fs::canonical("/proc/self/exe") && of_file != reports.end() &&
           of_file->state == tooling::PluginReport::State::shadowed;
  })));
}

TEST_F(Linking, BadNamesAndEntriesAreRefused) {
  constexpr plugin::Entry entry = plugin::entry_of<example::Plugin>();
  for (const char* name : {"", "auto", "gpu", "Mine", "my:own", "2d"})
    EXPECT_TRUE(throws(Kind::usage, {"link_plugin", name}, [&] { link_plugin(name, entry); }));
  EXPECT_TRUE(succeeded(in_child([&] {
    link_plugin("empty", {});
    return throws(Kind::unavailable, {"incomplete"}, [&] { return open(options("empty")); }) &&
           throws(Kind::usage, {"already"}, [&] { link_plugin("empty", entry); });
  })));
}

// No run on x86 would miss the order, and none here runs PTX.
TEST(Interface, PrintersSpellEachOrder) {
  const auto source = [](const char* target, MemoryOrder order) {
    Builder k("ordered", 1, describe(target));
    const Memory words = k.output(DType::u32);
    words.store(2, words.atomic_add(0, words.load(3), order) + words.compare_exchange(1, 0, 1, order));
    return emit(k.finish(), target);
  };
  using enum MemoryOrder;
  for (const auto& [order, ptx, llvm, on_failure] :
       {std::tuple(relaxed, "atom.global", "monotonic", "monotonic"),
        {acquire, "atom.acquire.gpu.global", "acquire", "acquire"},
        {release, "atom.release.gpu.global", "release", "monotonic"},
        {acquire_release, "atom.acq_rel.gpu.global", "acq_rel", "acquire"}}) {
    const std::string for_cuda = source("cuda:sm_75", order), for_cpu = source("cpu", order);
    EXPECT_TRUE(holds(for_cuda, std::string(ptx) + ".add") && holds(for_cuda, std::string(ptx) + ".cas")) << for_cuda;
    EXPECT_FALSE(holds(for_cuda, ".nc"));
    EXPECT_TRUE(holds(for_cpu, std::string(llvm) + '\n') && holds(for_cpu, std::string(llvm) + ' ' + on_failure))
        << for_cpu;
  }
}

}  // namespace
}  // namespace giz::test
