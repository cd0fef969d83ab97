// The built-in product kernels run clean, and each of their barriers and waits is needed.
#include <optional>
#include <set>
#include <string>

#include "codegen/src/support/text.hpp"
#include "tensor/src/product/parameters.hpp"
#include "tensor/src/product/problem.hpp"
#include "tests/check/waits.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {
namespace {

using namespace tensor::product;

/// One cluster's worth of rows, over enough steps to go round the stages. A persistent kernel gets three tiles, since
/// only the third reuses the memory of an output box.
class Workload {
 public:
  Workload(const Gpu& gpu, const Family& family, const KernelSpec& spec, const Tiling& tiling)
      : gpu_(gpu), blocks_(tiling.cluster) {
    const Sizes sizes = {1, tiling.rows * tiling.sharers(Side::right),
                         tiling.columns * tiling.sharers(Side::left) * (family.persistent ? 3 : 1),
                         tiling.k * (tiling.stages + 1)};
    const auto zeros = [&](std::int64_t rows) -> Matrices {
      const std::vector<std::byte> bytes(static_cast<std::size_t>(rows * sizes.k * size_of(spec.dtype)));
      return {.buffer = gpu.upload_bytes(bytes),
              .rows = rows,
              .k = sizes.k,
              .row_stride = sizes.k,
              .k_stride = 1,
              .dtype = spec.dtype};
    };
    Problem problem = {
        .gpu = gpu, .sizes = sizes, .left = zeros(sizes.m), .right = zeros(sizes.n), .epilogue = spec.epilogue};
    static_cast<void>(prepare_operands(problem, family));
    std::optional<Quantized> packed;
    if (spec.format.bits != 0) {
      packed = Quantized::from(Array::full(gpu, spec.dtype, {sizes.n, sizes.k}, 0), {.bits = spec.format.bits});
      problem.right = {
          .row_stride = 1, .k_stride = 1, .packed = &tensor::QuantizedData::of("linear", *packed), .dtype = spec.dtype};
    }
    const Buffer result = gpu.bytes(sizes.m * sizes.n * size_of(spec.epilogue.result));
    arguments_ = KernelParameters::list_for(spec, tiling).arguments_for({problem, result});
  }

  void run(const ir::Module& module, const std::string& key) const {
    const Kernel kernel = gpu_.compile(key, [&] { return detail::Access::program(module); });
    gpu_.run(kernel, blocks_, module.threads, arguments_.buffers, arguments_.scalars);
    gpu_.sync();
  }

 private:
  Gpu gpu_;
  int blocks_;
  tensor::Arguments arguments_;
};

/// The smallest of each set of tilings that synchronise alike, with few stages.
std::vector<Tiling> distinct_tilings(const Target& target, const Family& family, const KernelSpec& spec,
                                     std::int64_t m) {
  if (family.tilings == nullptr) return family.candidates(target, spec, {1, m, 4096, 4096}).tilings;
  std::vector<Tiling> tilings = family.tilings(target, spec);
  std::ranges::sort(tilings, {},
                    [](const Tiling& tiling) { return std::pair(tiling.rows * tiling.columns * tiling.k, tiling); });
  std::set<std::tuple<bool, int, int, bool, bool>> seen;
  std::erase_if(tilings, [&](const Tiling& tiling) {
    const int sharers = tiling.sharers(Side::left);
    return !seen.emplace(tiling.parts() > 1, tiling.cluster, sharers, tiling.ping_pong, tiling.swapped).second;
  });
  for (Tiling& tiling : tilings) tiling.stages = std::min(tiling.stages, 3);
  return tilings;
}

void expect_every_wait_needed(const char* device, const Family& family, const KernelSpec& spec, std::int64_t m = 4096) {
  const Gpu gpu = open_device(device);
  int removals = 0;
  for (const Tiling& tiling : distinct_tilings(gpu.target(), family, spec, m)) {
    const std::string name = formatted("{} {}x{}, {} stages, cluster {}, aligned {}", family.name, tiling.rows,
                                       tiling.columns, tiling.stages, tiling.cluster, spec.epilogue.aligned);
    const Program program = family.build(gpu.target(), spec, tiling, name);
    const ir::Module& module = ir::module_of(program);
    const Workload workload(gpu, family, spec, tiling);
    workload.run(module, name);
    removals += expect_fault_without_each_wait(gpu.target(), module, name, [&](const ir::Module& changed, ir::Id id) {
      workload.run(changed, formatted("{} less {}", name, id));
    });
  }
  EXPECT_GT(removals, 0);
}

const KernelSpec aligned_bf16 = {.dtype = DType::bf16, .epilogue = {.result = DType::bf16, .aligned = true}};
const KernelSpec aligned_f32 = {.epilogue = {.aligned = true}};

KernelSpec four_bits() {
  KernelSpec spec = aligned_bf16;
  spec.format = {.bits = 4, .affine = true, .group = 64, .aligned = true};
  return spec;
}

TEST(ProductWaits, WarpSpecializedWithTmaStores) {
  expect_every_wait_needed("check:sm_90", warp_specialized_family, aligned_bf16);
}

TEST(ProductWaits, WarpSpecializedWithStagedStores) {
  expect_every_wait_needed("check:sm_90", warp_specialized_family,
                           {.dtype = DType::f16, .epilogue = {.result = DType::f16}});
}

TEST(ProductWaits, WarpSpecializedWithNarrowCopies) {
  KernelSpec spec = aligned_bf16;
  spec.right.alignment = 8;
  expect_every_wait_needed("check:sm_90", warp_specialized_family, spec);
}

TEST(ProductWaits, WarpSpecializedOnSubgroupUnits) {
  expect_every_wait_needed("check:sm_120", warp_specialized_family, aligned_bf16);
}

TEST(ProductWaits, Multistage) { expect_every_wait_needed("check:sm_80", multistage_family, aligned_bf16); }

TEST(ProductWaits, Simt) { expect_every_wait_needed("check:sm_90", simt_family, aligned_f32); }

TEST(ProductWaits, OrderedGemv) { expect_every_wait_needed("check:sm_90", ordered_gemv_family, aligned_f32); }

TEST(ProductWaits, Gemv) { expect_every_wait_needed("check:sm_90", gemv_family, aligned_bf16, 1); }

TEST(ProductWaits, MmaGemv) {
  for (const std::int64_t m : {1, 4}) expect_every_wait_needed("check:sm_90", mma_gemv_family, four_bits(), m);
}

}  // namespace
}  // namespace giz::test
