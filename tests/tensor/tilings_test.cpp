// Every tiling that the cost model can choose, whole and with K cut. Any one shape reaches only a few of them.
#include <random>
#include <set>

#include "tensor/src/array/data.hpp"
#include "tensor/src/gguf/repack.hpp"
#include "tensor/src/product/launch.hpp"
#include "tests/support/effort.hpp"
#include "tests/tensor/arrays.hpp"

namespace giz::test {
namespace {

using namespace tensor::product;

using enum Decomposition;

struct Variant {
  const char* name;
  DType dtype = DType::bf16;
  Major left = Major::k, right = Major::k;
  bool gated = false;
  Decomposition decomposition = data_parallel;
  Quantization quantization = {.bits = 0};
  /// What each size lacks of a multiple of 8, and so how the operands and the result are aligned.
  int shortfall = 0;
  /// In place of the quantization.
  std::string_view gguf_type = {};
  /// Of both operands, in 8 bits.
  std::optional<Promoting> promoting = {};
  bool has_experts = false;
};

constexpr Variant variants[] = {
    {.name = "plain"},
    {.name = "transposed", .dtype = DType::f16, .left = Major::mn, .right = Major::mn},
    {.name = "gated", .gated = true},
    {.name = "split", .right = Major::mn, .decomposition = split_k},
    {.name = "gated and split", .gated = true, .decomposition = split_k},
    {.name = "gated and streamed", .gated = true, .decomposition = stream_k},
    {.name = "even sizes", .left = Major::mn, .shortfall = 2},
    {.name = "odd sizes, gated", .right = Major::mn, .gated = true, .shortfall = 1},
    {.name = "4 bits", .quantization = {4, 64, true}},
    {.name = "8 bits, gated", .dtype = DType::f16, .gated = true, .quantization = {8, 32, false}},
    {.name = "4 bits in long groups, streamed", .decomposition = stream_k, .quantization = {4, 256, false}},
};

constexpr Variant other_formats[] = {
    {.name = "8-bit floats, gated", .dtype = DType::f8_e4m3, .gated = true, .promoting = Promoting()},
    {.name = "scales for blocks", .dtype = DType::f8_e4m3, .promoting = Promoting{128, 128, 128}},
    {.name = "scales for groups, split",
     .dtype = DType::i8,
     .decomposition = split_k,
     .promoting = Promoting{128, 128}},
    {.name = "integers", .dtype = DType::i8},
    {.name = "tf32", .dtype = DType::f32},
    {.name = "tf32, transposed", .dtype = DType::f32, .left = Major::mn, .right = Major::mn},
    {.name = "f64", .dtype = DType::f64},
    {.name = "f64, streamed", .dtype = DType::f64, .decomposition = stream_k},
    {.name = "f64, transposed and split", .dtype = DType::f64, .left = Major::mn, .decomposition = split_k},
    {.name = "ranges in turn", .decomposition = serial_k},
    {.name = "4 bits, ranges in turn", .decomposition = serial_k, .quantization = {4, 64, true}},
    {.name = "experts, gated", .gated = true, .has_experts = true},
    {.name = "experts of 4 bits", .quantization = {4, 64, true}, .has_experts = true},
};

/// Small whole numbers, so that every order of additions gives the same sums.
class Operands {
 public:
  Operands(const Gpu& gpu, const Variant& variant, DType dtype, const Sizes& sizes)
      : gpu_(gpu), variant_(variant), dtype_(dtype), sizes_(sizes), halves_(variant.gated ? 2 : 1) {
    if (size_of(dtype) == 1) dtype_ = DType::bf16;
    x_ = whole_numbers({sizes.m, sizes.k}, variant.left);
    w_ = whole_numbers({halves_ * sizes.n, sizes.k}, variant.right);
    bias_ = whole_numbers({1, halves_ * sizes.n}, Major::k);
    if (size_of(dtype) == 1) {
      const Promoting promoting = variant.promoting.value_or(Promoting());
      scaled_ = {scale(x_, dtype, {1, promoting.left_group}),
                 scale(w_, dtype, {promoting.right_rows, promoting.right_group})};
    }
    for (const Scaled& each : scaled_) blocks_.push_back(tensor::ScaledData::of("linear", each).blocks());
    if (!variant.gguf_type.empty()) {
      packed_ = whole_blocks(*std::ranges::find(tensor::gguf_types, variant.gguf_type, &tensor::GgufType::name));
      w_ = packed_.dequantize().cast(dtype);
    }
    if (variant.quantization.bits == 0) return;
    const Quantized fitted = Quantized::from(w_, variant.quantization);
    const auto groups = [&] { return whole_numbers(fitted.scales().shape(), Major::k); };
    packed_ = Quantized(w_.shape(), variant.quantization, fitted.words(), groups(),
                        variant.quantization.affine ? std::optional(groups()) : std::nullopt);
    w_ = packed_.dequantize();
  }

  /// The sums then depend on the order of their terms.
  void make_inexact() const {
    const Array x = scaled_.empty() ? x_ : scaled_[0].values();
    x.assign((x.cast(DType::f32) * Array::normal(gpu_, DType::f32, x.shape(), 1)).cast(x.dtype()));
  }

  [[nodiscard]] Problem problem() const {
    static const Fused difference = fuse([](Array first, Array second) { return first - second; });
    const auto matrices = [](const Array& array, std::int64_t rows) {
      const tensor::ArrayData& data = tensor::data_of(array);
      return Matrices{data.from_first(), {1, 1},         {},      rows,      data.size(1),
                      data.stride(0),    data.stride(1), nullptr, data.dtype};
    };
    Problem problem = {
        .gpu = gpu_,
        .sizes = sizes_,
        .left = matrices(x_, sizes_.m),
        .right = matrices(w_, sizes_.n),
        .epilogue = {.result = dtype_, .bias = dtype_, .matrices = halves_, .aligned = sizes_.n % 8 == 0},
        .inputs = {{bias_.buffer()}}};
    if (packed_)
      problem.right = {{}, {1, 1}, {}, sizes_.n, sizes_.k, 1, 1, &tensor::QuantizedData::of("linear", packed_), dtype_};
    if (!scaled_.empty()) {
      const tensor::ScaledData &x = tensor::ScaledData::of("linear", scaled_[0]),
                               &w = tensor::ScaledData::of("linear", scaled_[1]);
      problem.left = matrices(x.padded, sizes_.m);
      problem.right = matrices(w.padded, sizes_.n);
      problem.left.scaled = &blocks_[0];
      problem.right.scaled = &blocks_[1];
      problem.promoting = variant_.promoting;
      problem.epilogue.scales_rows = problem.epilogue.scales_columns = scaled_[0].block().columns == 0;
    }
    // Three experts that are all the same matrix.
    if (variant_.has_experts) problem.experts = {Array::arange(gpu_, DType::i32, sizes_.m).remainder(3).buffer(), 3};
    problem.right.batch_sizes[1] = halves_;
    problem.right.batch_strides[1] = sizes_.n * problem.right.row_stride;
    if (variant_.gated)
      problem.epilogue.then = tensor::expression_of("linear", difference, {dtype_, dtype_}).expression;
    return problem;
  }

  /// From the cpu device, which shares no mainloop with a GPU.
  [[nodiscard]] Tensor expected() const {
    const Gpu cpu = open_device("cpu");
    const auto widened = [&](const Array& array) { return array.to_tensor().cast(DType::f32).on(cpu); };
    const Array sums = linear(widened(x_), widened(w_)) + widened(bias_);
    const auto half = [&](std::int64_t first) { return sums.slice({0, first}, {sizes_.m, first + sizes_.n}); };
    return (variant_.gated ? half(0) - half(sizes_.n) : sums).to_tensor().cast(dtype_);
  }

 private:
  Array whole_numbers(const Shape& shape, Major major) {
    Floats numbers(static_cast<std::size_t>(shape.elements()));
    for (float& number : numbers) number = static_cast<float>(random_() % 5) - 2;
    const Shape stored = major == Major::k ? shape : Shape{shape[1], shape[0]};
    const Array array = Tensor::from(numbers).reshape(stored).cast(dtype_).on(gpu_);
    return major == Major::k ? array : array.transpose();
  }

  /// By 1 or 2. `numbers` then has the products.
  Scaled scale(Array& numbers, DType dtype, ScaleBlock block) {
    const Array scales = whole_numbers(Scaled::from(numbers, dtype, block).scales().shape(), Major::k).abs().maximum(1);
    Scaled scaled(numbers.cast(dtype), scales, block);
    numbers = scaled.dequantize();
    return scaled;
  }

  /// Random, but with scales of 1 or 2.
  Quantized whole_blocks(const tensor::GgufType& type) {
    return tensor::repack_gguf(gpu_, type, w_.shape(), [&](std::int64_t /*at*/, std::int64_t count) {
      std::vector<std::byte> bytes(count);
      for (std::byte& each : bytes) each = static_cast<std::byte>(random_());
      for (auto block = bytes.begin(); block != bytes.end(); block += type.bytes) {
        const bool is_two = random_() % 2 == 0;
        const std::byte f16[] = {{}, std::byte(is_two ? 0x40 : 0x3C), {}, std::byte{0x3C}};
        if (type.name == "MXFP4") {
          *block = std::byte(is_two ? 129 : 128);
        } else {
          std::copy_n(f16, type.name == "Q6_K" ? 2 : 4, block + (type.name == "Q6_K" ? 208 : 0));
        }
      }
      return bytes;
    });
  }

  Gpu gpu_;
  Variant variant_;
  DType dtype_;
  Sizes sizes_;
  int halves_;
  std::minstd_rand random_;
  Array x_, w_, bias_;
  Quantized packed_;
  std::vector<Scaled> scaled_;
  std::vector<tensor::QuantizedData> blocks_;
};

bool have_same_bytes(const Tensor& a, const Tensor& b) { return std::ranges::equal(a.bytes(), b.bytes()); }

Tensor product_by(const Schedule& schedule, const Problem& problem, const KernelSpec& spec) {
  const Array y = Array::full(problem.gpu, spec.epilogue.result, {problem.sizes.m, problem.sizes.n}, -1);
  Launcher(problem.gpu, spec, schedule).launch(problem, y.buffer());
  return y.to_tensor();
}

void expect_right_by_each_tiling(const Gpu& gpu, const Family& family, const Sizes& whole,
                                 std::span<const Variant> tried = variants) {
  for (const Variant& variant : tried) {
    const DType dtype = family.exact ? DType::f32 : variant.dtype;
    const Sizes sizes = {1, whole.m - variant.shortfall, whole.n - variant.shortfall, whole.k - variant.shortfall};
    const Operands operands(gpu, variant, dtype, sizes);
    Problem problem = operands.problem();
    const KernelSpec spec = prepare_operands(problem, family);
    const bool is_for_others =
        (family.exact && size_of(variant.dtype) != 2) || (variant.decomposition == serial_k && !family.persistent);
    if (is_for_others || !family.suits(gpu.target(), problem.plain_spec())) continue;
    const bool lacks_streams = variant.decomposition == stream_k && !family.persistent;
    Schedule schedule = {&family, {}, lacks_streams ? split_k : variant.decomposition, k_chunk};
    if (family.tilings(gpu.target(), schedule.spec_for(spec)).empty()) schedule.copies = {Major::k, Major::k};
    const std::vector<Tiling> tilings = family.tilings(gpu.target(), schedule.spec_for(spec));
    ASSERT_FALSE(tilings.empty()) << variant.name;
    const Tensor expected = operands.expected();
    std::set<std::int64_t> numbers;
    for (const Tiling& tiling : tilings) {
      schedule.tiling = tiling;
      EXPECT_TRUE(numbers.insert(schedule.number()).second) << schedule.number() << " names two tilings";
      EXPECT_TRUE(have_same_bytes(product_by(schedule, problem, spec), expected))
          << family.name << ", " << variant.name << " " << variant.gguf_type << ": " << schedule.number();
    }
  }
}

void expect_right_on_check(const char* device, const Family& family, const Sizes& sizes) {
  expect_right_by_each_tiling(open_device(device), family, sizes);
}

TEST(Tilings, WarpSpecialized) { expect_right_on_check("check:sm_90", warp_specialized_family, {1, 72, 136, 288}); }
TEST(Tilings, WarpSpecializedOnSubgroupUnits) {
  expect_right_on_check("check:sm_120", warp_specialized_family, {1, 40, 72, 288});
}
TEST(Tilings, Multistage) { expect_right_on_check("check:sm_80", multistage_family, {1, 40, 72, 288}); }
TEST(Tilings, OtherFormatsAndSchedulers) {
  expect_right_by_each_tiling(open_device("check:sm_90"), warp_specialized_family, {1, 40, 136, 288}, other_formats);
  expect_right_by_each_tiling(open_device("check:sm_89"), multistage_family, {1, 24, 72, 288}, other_formats);
  if (rounds(0, 1) == 0) return;
  expect_right_by_each_tiling(open_device("check:sm_120"), warp_specialized_family, {1, 40, 72, 288}, other_formats);
}
TEST(Tilings, Simt) { expect_right_on_check("check:sm_90", simt_family, {1, 24, 40, 288}); }
TEST(Tilings, OrderedGemv) { expect_right_on_check("check:sm_90", ordered_gemv_family, {1, 8, 24, 288}); }

std::vector<Variant> gguf_variants() {
  std::vector<Variant> all = {{.name = "Q4_K", .gated = true, .decomposition = stream_k, .gguf_type = "Q4_K"}};
  if (rounds(0, 1) == 0) return all;
  for (const std::string_view type : tensor::repacked_gguf_types()) {
    all.push_back({.name = "GGUF", .gguf_type = type});
    all.push_back(
        {.name = "GGUF, split", .dtype = DType::f16, .gated = true, .decomposition = split_k, .gguf_type = type});
  }
  return all;
}

TEST(Tilings, GgufTypes) {
  const Gpu gpu = open_device("check:sm_90");
  for (const Family* family : {&warp_specialized_family, &multistage_family, &simt_family, &ordered_gemv_family}) {
    expect_right_by_each_tiling(gpu, *family, {1, 8, 24, 512}, gguf_variants());
    if (rounds(0, 1) == 0) break;
  }
}

TEST(Tilings, TheReferenceOrderSurvivesSlicesAndPasses) {
  const Gpu gpu = open_device("check:sm_90");
  const Operands operands(gpu, variants[2], DType::f32, {1, 3, 20, 5 * k_chunk + 7});
  operands.make_inexact();
  Problem problem = operands.problem();
  const KernelSpec spec = prepare_operands(problem, simt_family);
  const auto first_tiling = [&](Schedule schedule) {
    schedule.tiling = schedule.family->tilings(gpu.target(), schedule.spec_for(spec)).front();
    return product_by(schedule, problem, spec);
  };
  const Tensor whole = first_tiling({&simt_family, {}});
  EXPECT_TRUE(have_same_bytes(first_tiling({&ordered_gemv_family, {}}), whole));
  for (const std::int64_t in_workspace : {2, 5, 6})
    EXPECT_TRUE(have_same_bytes(first_tiling({&ordered_gemv_family, {}, split_k, k_chunk, in_workspace}), whole));
}

TEST(Tilings, SmallBatchesKeepTheReferenceOrder) {
  const Gpu gpu = open_device("check:sm_90"), cpu = open_device("cpu");
  for (const Major major : {Major::k, Major::mn}) {
    const auto operand = [&](std::int64_t rows, int seed) {
      const Array stored =
          Array::normal(gpu, DType::f32, major == Major::k ? Shape{2000, rows, 6} : Shape{2000, 6, rows}, seed);
      return major == Major::k ? stored : stored.transpose({0, 2, 1});
    };
    const Array a = operand(5, 1), b = operand(7, 2).transpose({0, 2, 1});
    gpu.start_profile();
    const Tensor product = a.matmul(b).to_tensor();
    EXPECT_TRUE(gpu.profile().front().key.starts_with("giz.product.small_batched"));
    EXPECT_TRUE(have_same_bytes(product, a.to_tensor().on(cpu).matmul(b.to_tensor().on(cpu)).to_tensor()));
  }
}

TEST(Tilings, AShareOfStreamKMaySpanTiles) {
  const Gpu gpu = open_device("check:sm_90");
  const Sizes sizes = {1, 20, 64 * 71 - 8, 5 * 128 - 24};
  const Operands operands(gpu, variants[0], DType::bf16, sizes);
  Problem problem = operands.problem();
  const KernelSpec spec = prepare_operands(problem, warp_specialized_family);
  const Tiling tiling = {16, 64, 128, 16, 64, 3, 1, Side::right, false, true};
  ASSERT_GT(Stream(gpu.target(), spec, tiling, sizes).steps_in_share, 5);
  EXPECT_TRUE(
      have_same_bytes(product_by({&warp_specialized_family, tiling, stream_k}, problem, spec), operands.expected()));
}

class GpuTilings : public OnRealGpu, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    OnRealGpu::SetUp();
    if (!IsSkipped() && !family().suits(gpu.target(), {.dtype = DType::bf16}))
      GTEST_SKIP() << "the device has no " << family().name << " family";
  }
  [[nodiscard]] static const Family& family() {
    return *std::array{&warp_specialized_family, &multistage_family, &simt_family, &ordered_gemv_family}[GetParam()];
  }
  static constexpr Sizes sizes = {1, 520, 1096, 1312};
};

TEST_P(GpuTilings, AllAreRight) { expect_right_by_each_tiling(gpu, family(), sizes); }

TEST_P(GpuTilings, AllAreRightForOtherFormats) { expect_right_by_each_tiling(gpu, family(), sizes, other_formats); }

TEST_P(GpuTilings, AllAreRightForGgufTypes) {
  expect_right_by_each_tiling(gpu, family(), {1, 520, 1096, 1280}, gguf_variants());
}

TEST_P(GpuTilings, AllGiveTheSameBits) {
  for (const Variant& variant : {variants[0], variants[1], other_formats[0], other_formats[1], other_formats[5]}) {
    if (family().exact && size_of(variant.dtype) == 1) continue;
    const Operands operands(gpu, variant, variant.dtype, sizes);
    operands.make_inexact();
    Problem problem = operands.problem();
    if (!variant.gated) problem.epilogue.result = DType::f32;
    if (!family().suits(gpu.target(), problem.plain_spec())) continue;
    const KernelSpec spec = prepare_operands(problem, family());
    std::vector<Tensor> results;
    for (Schedule schedule :
         {Schedule{&family(), {}}, Schedule{.family = &family(), .tiling = {}, .copies = {Major::k, Major::k}}}) {
      if (schedule.copies.left && variant.dtype != DType::f32) continue;
      for (const Tiling& tiling : family().tilings(gpu.target(), schedule.spec_for(spec))) {
        schedule.tiling = tiling;
        results.push_back(product_by(schedule, problem, spec));
        EXPECT_TRUE(have_same_bytes(results.back(), results.front())) << variant.name << ": " << schedule.number();
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, GpuTilings, testing::Range(0, 4));

}  // namespace
}  // namespace giz::test
