// Finding the library and an adapter, the settings, and a device of the user's own.
#include <array>

#include "plugins/webgpu/src/device/memory.hpp"
#include "plugins/webgpu/src/target.hpp"
#include "tests/webgpu/plugin/fixture.hpp"

namespace giz::test {
namespace {

namespace wgpu = webgpu::wgpu;
using Ints = std::vector<std::int64_t>;
using WebGpuOpening = OnLavapipe;

testing::AssertionResult is_refused(const Options& options, std::initializer_list<std::string_view> parts) {
  return throws(Kind::unavailable, parts, [&] { return open(options); });
}

TEST(WebGpuLibrary, IsRefusedWithTheCause) {
  EXPECT_TRUE(is_refused(webgpu_options({{"library", "/nowhere/wgpu.so"}}), {"webgpu.library", "/nowhere/wgpu.so"}));
  EXPECT_TRUE(is_refused(webgpu_options({{"library", "libm.so.6"}}), {"neither wgpu-native nor Dawn"}));

  const Options stand_in = webgpu_options({{"library", GIZ_STAND_IN_WGPU}});
  setenv("STAND_IN_WGPU_VERSION", "1B000400", 1);
  EXPECT_TRUE(is_refused(stand_in, {"is wgpu-native 27.0.4.0", "version 29 is needed"}));
  setenv("STAND_IN_WGPU_VERSION", "1E000100", 1);
  EXPECT_TRUE(is_refused(stand_in, {"is wgpu-native 30.0.1.0", "version 29 is needed"}));
  setenv("STAND_IN_WGPU_VERSION", "0", 1);
  EXPECT_TRUE(is_refused(stand_in, {"without a version number", "webgpu.trust_version"}));
  EXPECT_TRUE(is_refused(webgpu_options({{"library", GIZ_STAND_IN_WGPU}, {"trust_version", "on"}}),
                         {"has no wgpuCreateInstance"}));
}

TEST(WebGpuSettings, NameWhatTheyTake) {
  EXPECT_TRUE(is_refused(webgpu_options({{"power", "most"}}), {"webgpu.power", "\"most\"", "low or high"}));
  EXPECT_TRUE(is_refused(webgpu_options({{"f16", "maybe"}}), {"webgpu.f16", "on or off"}));
  EXPECT_TRUE(is_refused(webgpu_options({{"limits", "none"}}), {"webgpu.limits", "adapter or default"}));
  for (const char* batch : {"0", "4097", "8x", "-1"})
    EXPECT_TRUE(is_refused(webgpu_options({{"batch", batch}}), {"webgpu.batch", "from 1 to 4096"}));
}

TEST(WebGpuAdapters, AreOrderedByThePowerPreference) {
  using enum wgpu::AdapterType;
  const auto order = [](bool low_power) {
    std::string names;
    for (const webgpu::Adapter& adapter : webgpu::in_order_of_preference(
             {{.name = "s", .type = cpu}, {.name = "i", .type = integrated}, {.name = "d", .type = discrete}},
             low_power))
      names += adapter.name;
    return names;
  };
  EXPECT_EQ(order(false), "dis");
  EXPECT_EQ(order(true), "ids");
}

TEST_F(WebGpuOpening, SaysSoWhereThereIsNoAdapter) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A process looks for adapters once.
  const auto open_without_driver = [] {
    setenv("VK_DRIVER_FILES", (private_home.path() / "none.json").c_str(), 1);
    for (const char* library : {wgpu_library, GIZ_DAWN})
      std::fputs(unavailable_reason(webgpu_options({{"library", library}})).value_or("it opened").c_str(), stderr);
    std::exit(0);
  };
  EXPECT_EXIT(
      open_without_driver(), testing::ExitedWithCode(0),
      "wgpu-native finds no adapter. Install the Vulkan loader.*Dawn finds no adapter. Install the Vulkan loader");
}

TEST_F(WebGpuOpening, TellsAForkedChildThatItsDriversStayedBehind) {
  ASSERT_EQ(unavailable_reason(webgpu_options()), std::nullopt);
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(std::_Exit(is_refused(webgpu_options(), {"before a fork"}) ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(WebGpuOpening, TakesASoftwareAdapterOnlyByName) {
  Options options = webgpu_options();
  EXPECT_TRUE(open_or_cpu(options).name().starts_with("llvmpipe"));
  for (const char* selection : {"auto", "gpu"}) {
    options.device = selection;
    if (const auto reason = unavailable_reason(options)) {
      EXPECT_NE(reason->find("is a software device"), std::string::npos) << *reason;
    } else {
      EXPECT_NE(open_or_cpu(options).kind(), "webgpu");
    }
  }
  options.device = "webgpu:1";
  EXPECT_TRUE(is_refused(options, {"webgpu:1"}));
}

TEST_F(WebGpuOpening, UsesTheAdaptersLimitsOrTheDefaultOnes) {
  const Target most = open_or_cpu(webgpu_options()).target();
  EXPECT_EQ(most.shared_bytes, 32768);
  EXPECT_EQ(most.max_threads, 1024);
  EXPECT_GT(most.max_buffers, 8);
  EXPECT_GT(most.subgroup_size, 1);
  EXPECT_FALSE(most.exact_f32);
  EXPECT_TRUE(most.has_fused_fma);
  EXPECT_FALSE(most.has_ordered_atomics);

  Options baseline = webgpu_options();
  baseline.device = "webgpu:wgsl";
  for (const Target& least :
       {describe("webgpu"), Target(open_or_cpu(baseline).target()),
        Target(open_or_cpu(webgpu_options({{"limits", "default"}, {"subgroups", "off"}})).target())}) {
    EXPECT_EQ(least.shared_bytes, 16384);
    EXPECT_EQ(least.max_threads, 256);
    EXPECT_EQ(least.max_buffers, 8);
    EXPECT_EQ(least.max_buffer_bytes, 128 << 20);
    EXPECT_EQ(least.subgroup_size, 1);
  }
}

TEST(WebGpuTarget, TakesBuffersAsLargeAsTheAdapterBinds) {
  const auto largest = [](std::uint64_t binding, std::uint64_t buffer) {
    return webgpu::target_on({}, {.storage_binding_bytes = binding, .buffer_bytes = buffer}, {}, {}).max_buffer_bytes;
  };
  EXPECT_EQ(largest(1 << 30, 640'000'000), 640'000'000);
  EXPECT_EQ(largest(UINT32_MAX, UINT64_MAX), (std::int64_t{1} << 31) - 256);
}

/// A program that has a device of its own.
class WebGpuBorrowed : public OnLavapipe {
 protected:
  void SetUp() override {
    OnLavapipe::SetUp();
    if (IsSkipped() || HasFailure()) return;
    const auto& library = webgpu::Implementation::load({.library = wgpu_library});
    static const webgpu::Adapter adapter = library.find_adapters().at(0);
    own = std::make_unique<webgpu::Context>(library, adapter, false);
    options.borrowed = own->device();
  }

  template <class T>
  static void destroy(const char* symbol, T* object) {
    VendorCall<void, T*> call = {symbol};
    ASSERT_TRUE(VendorLibrary({std::string(wgpu_library)}).bind(call));
    call(object);
  }
  static std::uint64_t address_of(const wgpu::Handle<wgpu::Buffer>& buffer) {
    return reinterpret_cast<std::uintptr_t>(buffer.get());
  }

  std::unique_ptr<webgpu::Context> own;
  Options options = webgpu_options();
};

TEST_F(WebGpuBorrowed, HasOneRuntimeAndOutlivesIt) {
  for (int round = 0; round < 2; ++round) {
    const Gpu gpu = open_or_cpu(options);
    EXPECT_TRUE(gpu.same(open_or_cpu(options)));
    EXPECT_FALSE(gpu.same(open_or_cpu(webgpu_options())));
    EXPECT_NE(gpu.stream(), 0U);
    EXPECT_EQ(gpu.target().shared_bytes, 16384);
    EXPECT_EQ((Tensor::from_ints({1, 2}).on(gpu) * 3).to_tensor().ints(), (Ints{3, 6}));
  }
  EXPECT_NO_THROW(static_cast<void>(own->create_buffer(16, webgpu::array_usage)));
}

TEST_F(WebGpuBorrowed, SharesBuffersWithTheUsersOwnCalls) {
  const Gpu gpu = open_or_cpu(options);
  const auto shared = own->create_buffer(16, webgpu::array_usage);
  gpu.run(increment(gpu), 1, 4, {gpu.wrap(address_of(shared), 16)});
  gpu.enter();

  webgpu::Pipelines pipelines(*own);
  webgpu::Queue queue(*own, 1);
  std::array<std::int32_t, 4> seen = {};
  webgpu::Transfers(*own, pipelines, queue).read(*shared, 0, std::as_writable_bytes(std::span(seen)));
  EXPECT_EQ(seen, (std::array{1, 1, 1, 1}));

  EXPECT_TRUE(throws(Kind::usage, {"has 16 bytes", "needs 32"}, [&] { return gpu.wrap(address_of(shared), 20); }));
  const auto uniform = own->create_buffer(16, wgpu::uniform_usage);
  EXPECT_TRUE(throws(Kind::usage, {"Storage, CopySrc and CopyDst"}, [&] { return gpu.wrap(address_of(uniform), 16); }));
}

TEST_F(WebGpuBorrowed, RefusesABufferThatIsStillMapped) {
  const Gpu gpu = open_or_cpu(options);
  const wgpu::BufferDescriptor descriptor = {.usage = webgpu::array_usage, .size = 16, .starts_mapped = 1};
  const auto mapped = wgpu::own(own->api.create_buffer(own->device(), &descriptor), own->api.release_buffer);
  const auto use = [&] {
    const Buffer wrapped = gpu.wrap(address_of(mapped), 16);
    gpu.run(increment(gpu), 1, 4, {wrapped});
    return gpu.download_bytes(wrapped, 1, 12);
  };
  EXPECT_TRUE(throws(Kind::usage, {"still mapped", "wgpuBufferUnmap"}, use));
  EXPECT_EQ(use(), std::vector{std::byte{1}});
}

TEST_F(WebGpuBorrowed, ReportsAValidationErrorAndGoesOn) {
  const Gpu gpu = open_or_cpu(options);
  const auto buffer = own->create_buffer(16, webgpu::array_usage);
  const Buffer wrapped = gpu.wrap(address_of(buffer), 16);
  destroy("wgpuBufferDestroy", buffer.get());
  EXPECT_TRUE(throws(Kind::driver, {"destroyed"}, [&] { gpu.run(increment(gpu), 1, 4, {wrapped}); }));
  EXPECT_EQ((Tensor::from_ints({1}).on(gpu) + 1).to_tensor().ints(), Ints{2});
}

TEST_F(WebGpuBorrowed, DropsQueuedWorkOnABufferThatWasDestroyed) {
  for (const bool reads : {false, true}) {
    if (reads) SetUp();
    const Gpu gpu = open_or_cpu(options);
    const auto buffer = own->create_buffer(16, webgpu::array_usage);
    const Buffer wrapped = gpu.wrap(address_of(buffer), 16);
    reads ? gpu.write(wrapped, {1}) : gpu.run(increment(gpu), 1, 4, {wrapped});
    destroy("wgpuBufferDestroy", buffer.get());
    EXPECT_TRUE(
        throws(Kind::driver, {"destroyed"}, [&] { reads ? static_cast<void>(gpu.download(wrapped)) : gpu.sync(); }));
  }
}

TEST_F(WebGpuBorrowed, ReportsItsLossFromEveryLaterCall) {
  for (const bool has_queued_work : {false, true}) {
    if (has_queued_work) SetUp();
    const Gpu gpu = open_or_cpu(options);
    const Array x = Tensor::from_ints({1, 2, 3, 4}).on(gpu);
    gpu.run(increment(gpu), 1, 4, {x.buffer()});
    if (!has_queued_work) gpu.sync();
    destroy("wgpuDeviceDestroy", own->device());
    EXPECT_TRUE(throws(Kind::driver, {"lost"}, [&] { return x.to_tensor(); }));
    EXPECT_TRUE(throws(Kind::driver, {"lost"}, [&] { gpu.sync(); }));
    EXPECT_TRUE(throws(Kind::driver, {"lost"}, [&] { return x + 1; }));
  }
}

}  // namespace
}  // namespace giz::test
