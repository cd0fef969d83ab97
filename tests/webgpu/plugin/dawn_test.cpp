// What only Dawn has: a compiler that wants proof of uniformity, matrix units, and a loss that ends no process.
#include "plugins/webgpu/src/device/memory.hpp"
#include "plugins/webgpu/src/device/transfers.hpp"
#include "plugins/webgpu/src/target.hpp"
#include "tests/webgpu/plugin/fixture.hpp"

namespace giz::test {
namespace {

using enum DType;
using WebGpuDawn = OnLavapipe;

Gpu open_dawn(std::map<std::string, std::string> settings = {}) {
  settings["library"] = GIZ_DAWN;
  return open_or_cpu(webgpu_options(settings));
}

TEST(WebGpuDawnLibrary, IsRefusedFromBeforeTheStableHeader) {
  EXPECT_TRUE(throws(Kind::unavailable, {"has no wgpuGetInstanceLimits", "stable webgpu.h"},
                     [] { return open(webgpu_options({{"library", GIZ_OLD_DAWN}})); }));
}

TEST_F(WebGpuDawn, BorrowsNoDevice) {
  Options options = webgpu_options({{"library", GIZ_DAWN}});
  options.borrowed = &options;
  EXPECT_TRUE(throws(Kind::unavailable, {"only a device of wgpu-native"}, [&] { return open(options); }));
}

TEST_F(WebGpuDawn, ReportsALossInTheMiddleOfWork) {
  const auto& dawn = webgpu::Implementation::load({.library = GIZ_DAWN});
  webgpu::Context context(dawn, dawn.find_adapters().at(0), false);
  webgpu::Pipelines pipelines(context);
  webgpu::Queue queue(context, 8);
  webgpu::Transfers transfers(context, pipelines, queue);
  const auto buffer = context.create_buffer(16, webgpu::array_usage);
  std::byte bytes[5] = {};
  transfers.write(*buffer, 0, bytes);

  VendorCall<void, webgpu::wgpu::Device*> destroy = {"wgpuDeviceDestroy"};
  ASSERT_TRUE(VendorLibrary({std::string(GIZ_DAWN)}).bind(destroy));
  destroy(context.device());
  EXPECT_EQ(as_status([&] { transfers.read(*buffer, 0, bytes); }).failure->kind, FailureKind::lost);
  EXPECT_EQ(as_status([&] { queue.wait(queue.flush()); }).failure->kind, FailureKind::lost);
}

TEST_F(WebGpuDawn, ProvesABarrierWithNoWorkgroupMemoryToSpare) {
  for (const char* library : {wgpu_library, GIZ_DAWN}) {
    const Gpu gpu = open_or_cpu(webgpu_options({{"library", library}}));
    for (const std::string kind : {"words", "vectors", "atomics"}) {
      const Kernel kernel = gpu.compile(kind, [&] {
        Builder k(kind, 4);
        const Memory out = k.output(f32), shared = k.shared(i32, gpu.target().shared_bytes / 4);
        const Value own = k.thread() * 4;
        kind == "vectors" ? shared.store_vector(own, splat(k.constant(i32, 2), 4)) : shared.store(own, 2);
        if (kind == "atomics") shared.atomic_add(own, 0);
        k.barrier();
        k.loop(0, shared.load(own), 1, [&](const Value&) {
          k.barrier();
          out.atomic_add(0, cast(shared.load(0), f32));
        });
        return k.finish();
      });
      const Buffer out = gpu.upload({0});
      gpu.run(kernel, 1, 4, {out});
      EXPECT_EQ(gpu.download(out)[0], 16) << kind << " on " << library;
    }
  }
}

TEST_F(WebGpuDawn, ProvesABarrierThatLiesDeeperInABranchOnMemory) {
  const Gpu gpu = open_dawn();
  const Kernel kernel = gpu.compile([] {
    Builder k("nested", 4);
    const Memory out = k.output(f32), turns = k.shared(i32, 4);
    turns.store(k.thread(), k.thread() + 2);
    k.barrier();
    k.when(turns.load(0) > 0, [&] {
      k.loop(0, turns.load(1), 1, [&](const Value&) {
        k.barrier();
        out.atomic_add(0, 1);
      });
    });
    return k.finish();
  });
  const Buffer out = gpu.upload({0});
  gpu.run(kernel, 1, 4, {out});
  EXPECT_EQ(gpu.download(out)[0], 12);
}

TEST(WebGpuMatrices, AreForRealGpusWithOneSizeOfSubgroup) {
  using enum webgpu::wgpu::AdapterType;
  const auto units = [](webgpu::wgpu::AdapterType type, int most_subgroup_size, const webgpu::Options& options) {
    const webgpu::Adapter adapter = {.type = type, .least_subgroup_size = 32, .most_subgroup_size = most_subgroup_size};
    return webgpu::target_on(adapter, {}, {32, true, true, 16}, options).matrix_unit_count;
  };
  EXPECT_EQ(units(discrete, 32, {}), 1);
  EXPECT_EQ(units(discrete, 64, {}), 0);
  EXPECT_EQ(units(discrete, 32, {.f16 = false}), 0);
  EXPECT_EQ(units(discrete, 32, {.matrices = false}), 0);
  EXPECT_EQ(units(cpu, 32, {}), 0);
}

constexpr int side = 8, depth = 16;

/// Each of two subgroups adds its rows of x times x transposed, for x of [2 * side, depth], to sums that start at 3.
Program small_product(const Target& target, int stored_at_once, bool fills_memory) {
  const MatrixUnit& unit = target.matrix_units.at(0);
  Builder k("small", 2 * unit.threads, target);
  const Memory out = k.output(f32), in = k.input(f16), shared = k.shared(f16, 2 * side * depth, Swizzle::bytes32);
  const Memory rest = k.shared(f32, fills_memory ? target.shared_bytes / 4 - 256 : 16);
  for (int column = 0; column < depth; column += stored_at_once) {
    const Value first = k.thread() * depth + column;
    shared.store_vector(first, in.load_vector(first, stored_at_once));
  }
  rest.store(k.thread(), 3);
  k.barrier();
  const Tile x(shared, 0, 2 * side, depth);
  const Value first_row = k.thread() / unit.threads * side;
  const Accumulator sums = k.accumulator(unit, side, 2 * side);
  sums.set(splat(rest.load(0), sums.elements()));
  sums.multiply(x.slice(first_row, 0, side, depth), x.transposed());
  k.await_multiplies();
  const Value all = sums.get();
  for (int at = 0; at < sums.elements(); ++at)
    out.store((first_row + sums.row(at)) * 2 * side + sums.column(at), extract(all, at));
  return k.finish();
}

// lavapipe would take minutes to compile the proof's product, or one of the conformance cases.
TEST_F(WebGpuDawn, MultipliesTilesOfWordsAndOfHalves) {
  setenv("GIZLANG_PROOF", "off", 1);
  const Gpu gpu = open_dawn({{"matrices", "on"}});
  unsetenv("GIZLANG_PROOF");
  ASSERT_EQ(gpu.target().matrix_units.size(), 1U);
  std::vector<float> x(std::size_t{2} * side * depth), want(std::size_t{4} * side * side, 3);
  for (std::size_t at = 0; at < x.size(); ++at) x[at] = static_cast<float>(at * at % 13) - 6;
  for (std::size_t at = 0; at < want.size(); ++at)
    for (int along = 0; along < depth; ++along)
      want[at] += x[at / side / 2 * depth + along] * x[at % (std::size_t{2} * side) * depth + along];

  const Buffer in = Tensor::from(x).cast(f16).on(gpu).buffer();
  for (const int stored_at_once : {8, 2, 1}) {
    const Buffer out = gpu.buffer(std::ssize(want));
    const Kernel kernel = gpu.compile([&] { return small_product(gpu.target(), stored_at_once, stored_at_once == 2); });
    gpu.run(kernel, 1, 2 * gpu.target().subgroup_size, {out, in});
    EXPECT_EQ(gpu.download(out), want) << stored_at_once;
  }
}

}  // namespace
}  // namespace giz::test
