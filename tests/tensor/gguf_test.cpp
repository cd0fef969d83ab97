// GGUF files. Those in fixtures/gguf were written by the gguf package.
#include <bit>
#include <cmath>
#include <random>

#include "tests/support/effort.hpp"
#include "tests/support/gguf_bytes.hpp"
#include "tests/tensor/files.hpp"

namespace giz::test {
namespace {

class GgufFiles : public Files {
 protected:
  [[nodiscard]] Gguf open(const std::string& bytes) const { return Gguf(write("made.gguf", bytes)); }
};

TEST_F(GgufFiles, MetadataOfEveryType) {
  const GgufMetadata metadata = Gguf(fixture("gguf/plain.gguf")).metadata();
  const std::pair<const char*, std::int64_t> integers[] = {{"u8", UINT8_MAX},  {"i8", INT8_MIN},    {"u16", UINT16_MAX},
                                                           {"i16", INT16_MIN}, {"u32", UINT32_MAX}, {"i32", INT32_MIN},
                                                           {"small u64", 7},   {"i64", INT64_MIN}};
  for (const auto& [key, value] : integers) EXPECT_EQ(std::get<std::int64_t>(metadata.at(key)), value) << key;
  EXPECT_EQ(std::get<std::uint64_t>(metadata.at("u64")), UINT64_MAX);
  EXPECT_EQ(std::get<double>(metadata.at("f32")), 0.25);
  EXPECT_EQ(std::get<double>(metadata.at("f64")), 0.1);
  EXPECT_TRUE(std::get<bool>(metadata.at("bool")));
  EXPECT_EQ(std::get<std::string>(metadata.at("general.architecture")), "llama");
  using Texts = std::vector<std::string>;
  EXPECT_EQ(std::get<Texts>(metadata.at("tokens")), (Texts{"a", "", {"é\0", 3}}));
  expect_same(std::get<Tensor>(metadata.at("scores")), counting({3}));
  expect_same(std::get<Tensor>(metadata.at("flags")), counting({2}, DType::boolean));
  const auto& nested = std::get<std::vector<GgufValue>>(metadata.at("nested"));
  expect_same(std::get<Tensor>(nested.at(0)), counting({2}, DType::i32));
  EXPECT_EQ(std::get<Texts>(nested.at(1)), Texts{"x"});
}

TEST_F(GgufFiles, PlainTensors) {
  using enum DType;
  const Gguf file(fixture("gguf/plain.gguf"));
  const Gpu gpu = open_device("check:sm_90");
  for (const DType dtype : {f16, bf16, f32, f64, i8, i16, i32, i64}) {
    const std::string_view name = name_of(dtype);
    expect_same(file.tensor(name), counting({2, 3}, dtype));
    expect_same(file.array(gpu, name).to_tensor(), counting({2, 3}, dtype));
  }
  EXPECT_USAGE(("device lacks", "tensor()"), file.array(open_device("check:apple9"), "f64"));
  expect_same(file.tensor("four axes"), counting({2, 1, 3, 4}));
  EXPECT_EQ(file.info("bf16").type, "BF16");
  EXPECT_FALSE(file.info("bf16").is_quantized);
  EXPECT_USAGE(("\"absent\"", "plain.gguf"), file.array(gpu, "absent"));
  EXPECT_USAGE(("is empty"), Gguf().names());
  EXPECT_EQ(open(gguf::file({}, {gguf::record("none", {4, 0}, 0)})).array(gpu, "none").shape(), (Shape{0, 4}));
}

TEST_F(GgufFiles, OtherTypesAreRefusedByNameWhenAskedFor) {
  const Gguf file(fixture("gguf/plain.gguf"));
  EXPECT_EQ(file.info("unread").shape, (Shape{1, 256}));
  EXPECT_ERROR(file, ("plain.gguf", "\"unread\"", "IQ2_XXS"), file.tensor("unread"));
  EXPECT_ERROR(file, ("IQ2_XXS", "Q6_K"), file.quantized(open_device("check"), "unread"));
  const Gguf later = open(gguf::file({}, {gguf::record("new", {8}, 99)}));
  EXPECT_ERROR(file, ("\"new\"", "number 99"), later.tensor("new"));
}

TEST_F(GgufFiles, AnyPartOfASplitModelOpensAll) {
  const auto part = [](int number) { return "split-0000" + std::to_string(number) + "-of-00003.gguf"; };
  for (const int number : {1, 2, 3}) {
    const Gguf model(fixture("gguf/" + part(number)));
    EXPECT_EQ(model.names(), (std::vector<std::string>{"a", "b", "c"}));
    EXPECT_TRUE(model.metadata().contains("general.architecture"));
    expect_same(model.tensor("a"), counting({2}));
    expect_same(model.tensor("b"), counting({3}));
  }
  const std::string first = contents(fixture("gguf/" + part(1))), second = contents(fixture("gguf/" + part(2)));
  EXPECT_ERROR(file, ("part 1 of 3", "-00001-of-00003.gguf"), open(first));
  write(part(1), first);
  write(part(2), second);
  EXPECT_ERROR(file, ("00003-of-00003"), Gguf(path(part(1))));
  write(part(3), second);
  EXPECT_ERROR(file, ("00003-of-00003", "part 2 of 3"), Gguf(path(part(1))));

  const auto write_third = [&](const std::vector<std::string>& records) {
    using namespace gguf;
    write(part(3), file({key("split.no", u32_type, word32(2)), key("split.count", u32_type, word32(3))}, records));
  };
  write_third({});
  EXPECT_ERROR(file, ("have 2 tensors", "is 3"), Gguf(path(part(1))));
  write_third({gguf::record("a", {0}, 0)});
  EXPECT_ERROR(file, ("\"a\" is in an earlier part"), Gguf(path(part(1))));
}

TEST_F(GgufFiles, DamageIsNamed) {
  using namespace gguf;
  const std::uint64_t huge = std::uint64_t{1} << 62;
  const std::string data(64, 'x'), one = key("k", u32_type, word32(1));
  std::string deep;
  for (int depth = 0; depth < 20; ++depth) deep += word32(array_type) + word64(1);
  const std::pair<std::string, const char*> cases[] = {
      {"", "cut off"},
      {"version https://git-lfs", "git lfs pull"},
      {"GGML" + data, "no GGUF file"},
      {"GGUF" + word32(1) + data, "version 1"},
      {"GGUF" + word32(3U << 24) + data, "big-endian"},
      {"GGUF" + word32(3) + word64(huge) + word64(0), "the most of each"},
      {file({word64(huge)}), "key 1 of 1 has a name of"},
      {file({one, one}), "\"k\" is listed twice"},
      {file({key("k", 13, data)}), "type 13"},
      {file({key("k", string_type, word64(huge))}), "\"k\" goes on past"},
      {file({key("k", array_type, word32(u32_type) + word64(huge))}), "\"k\" goes on past"},
      {file({key("k", array_type, word32(string_type) + word64(huge))}), "\"k\" goes on past"},
      {file({key("k", array_type, deep)}), "16 deep"},
      {file({key("general.alignment", u32_type, word32(0))}), "power of two"},
      {file({key("general.alignment", string_type, text("8"))}), "no integer"},
      {file({key("split.count", u32_type, word32(2))}), "split.no"},
      {file({}, {record("t", std::vector<std::uint64_t>(9, 1), 0)}, data), "9 axes"},
      {file({}, {record("t", {huge, 4}, 0)}, data), "no file can hold"},
      {file({}, {record("t", {UINT64_MAX}, 0)}, data), "no file can hold"},
      {file({}, {record("t", {1}, 0, 4)}, data), "the alignment is 32"},
      {file({}, {record("t", {1}, 0, huge)}, data), "cut off"},
      {file({}, {record("t", {17}, 0)}, data), "cut off"},
      {file({}, {record("t", {16, 2}, 8)}, data), "a block of Q8_0 has 32"},
      {file({}, {record("t", {1}, 0), record("t", {1}, 0, 32)}, data), "\"t\" is listed twice"},
      {file({}, {record("t", {9}, 0), record("u", {1}, 0, 32)}, data), "overlap"}};
  for (const auto& each : cases) EXPECT_ERROR(file, ("made.gguf", each.second), open(each.first));
}

TEST_F(GgufFiles, ACountThatALargeFileCouldHoldIsStillBounded) {
  using namespace gguf;
  const auto open_with_array = [&](std::uint32_t type, std::uint64_t count) {
    const fs::path made = write("made.gguf", file({key("k", array_type, word32(type) + word64(count))}));
    fs::resize_file(made, 1 << 30);  // It is sparse.
    return Gguf(made);
  };
  EXPECT_ERROR(file, ("byte 100000000"), open_with_array(u32_type, 1 << 27));
  EXPECT_ERROR(file, ("4194304 strings"), open_with_array(string_type, (1 << 22) + 1));
  EXPECT_ERROR(file, ("65536 arrays"), open_with_array(array_type, (1 << 16) + 1));
  // This one is many times what is read at once.
  const GgufMetadata metadata = open_with_array(string_type, 50'000).metadata();
  EXPECT_EQ(std::get<std::vector<std::string>>(metadata.at("k")).size(), 50'000U);
}

TEST_F(GgufFiles, QuantizedAndPlainTensorsAreNotMistaken) {
  const Gguf file(fixture("gguf/blocks.gguf"));
  const Gpu gpu = open_device("check");
  EXPECT_USAGE(("is Q4_K", "quantized()"), file.array(gpu, "Q4_K"));
  EXPECT_USAGE(("is F32", "array()"), file.quantized(gpu, "Q4_K values"));
  const Quantized w = file.quantized(gpu, "Q4_K");
  EXPECT_USAGE(("words", "Q4_K", "dequantize()"), w.words());
  EXPECT_USAGE(("quantization", "Q4_K"), w.quantization());
  EXPECT_USAGE(("linear", "`x`"), linear(Array::full(gpu, DType::i32, {1, 512}, 1), w));
  EXPECT_USAGE(("linear", "`x`"), linear(Array::full(open_device("cpu"), DType::f32, {1, 512}, 1), w));
  for (const Shape& empty : {Shape{0, 32}, Shape{3, 0}}) {
    const std::vector<std::uint64_t> sizes = {static_cast<std::uint64_t>(empty[1]),
                                              static_cast<std::uint64_t>(empty[0])};
    EXPECT_EQ(open(gguf::file({}, {gguf::record("t", sizes, 2)})).quantized(gpu, "t").dequantize().shape(), empty);
  }
}

TEST_F(GgufFiles, StackedExpertsLoadInPiecesAndStayPacked) {
  constexpr std::int64_t experts = 3, rows = 400, columns = 2048, blocks = experts * rows * columns / 32;
  constexpr std::uint16_t f16_of_one = 0x3C00;
  std::minstd_rand random;
  std::string data;
  Floats values;
  for (std::int64_t block = 0; block < blocks; ++block) {
    const auto level = static_cast<std::int8_t>(random());
    data += gguf::number(f16_of_one) + std::string(32, level);
    values.insert(values.end(), 32, level);
  }
  const Gpu gpu = open_device("cpu");
  const Quantized w = open(gguf::file({}, {gguf::record("t", {columns, rows, experts}, 8)}, data)).quantized(gpu, "t");
  EXPECT_LT(gpu.used(), std::ssize(data) * 21 / 20);
  EXPECT_EQ(w.shape(), (Shape{experts, rows, columns}));
  EXPECT_TRUE(floats(w.dequantize()) == values);
}

class GgufBlocks : public testing::TestWithParam<const char*> {
 protected:
  /// With one NaN for all.
  static std::vector<std::uint32_t> bits_of(const Tensor& tensor) {
    EXPECT_EQ(tensor.dtype(), DType::f32);
    std::vector<std::uint32_t> bits;
    for (const float value : tensor.floats())
      bits.push_back(std::bit_cast<std::uint32_t>(std::isnan(value) ? NAN : value));
    return bits;
  }

  /// Each row of x picks one column, so that the sums are single weights, rounded to the dtype. The last row of the
  /// weight, which has infinities, is left out.
  void expect_picked_columns(const Gpu& gpu, DType dtype, std::int64_t m) const {
    const Quantized w = file.quantized(gpu, GetParam());
    const std::int64_t n = w.shape()[0], k = w.shape()[1];
    const auto picked = [&](std::int64_t row) { return k - 1 - row * 37 % k; };
    Floats x(m * k);
    for (std::int64_t row = 0; row < m; ++row) x[row * k + picked(row)] = 1;
    const Floats got = floats(linear(Tensor::from(x).reshape({m, k}).cast(dtype).on(gpu), w));
    const Floats want = values.cast(dtype).floats();
    for (std::int64_t row = 0; row < m; ++row)
      for (std::int64_t out = 0; out < n - 1; ++out)
        ASSERT_EQ(got[row * n + out], want[out * k + picked(row)]) << name_of(dtype) << ", " << m << " rows";
  }

  Gguf file = Gguf(fixture("gguf/blocks.gguf"));
  Tensor values = file.tensor(std::string(GetParam()) + " values");
};

TEST_P(GgufBlocks, HaveTheBitsOfTheGgufPackage) {
  for (const char* device : {"cpu", "check:sm_90"}) {
    const Gpu gpu = open_device(device);
    const Quantized w = file.quantized(gpu, GetParam());
    EXPECT_EQ(w.shape(), values.shape());
    EXPECT_EQ(bits_of(w.dequantize().to_tensor()), bits_of(values)) << device;
  }
  const Gpu gpu = open_device("check");
  const Array row = embedding(file.quantized(gpu, GetParam()), Tensor::from_ints({3}).on(gpu));
  EXPECT_EQ(bits_of(row.to_tensor()), bits_of(values.on(gpu).slice({3, 0}, {4, values.shape()[1]}).to_tensor()));
}

TEST_P(GgufBlocks, JoinTheirOwnType) {
  const Gpu gpu = open_device("check");
  const Quantized w = file.quantized(gpu, GetParam());
  const Array twice = concat({values.on(gpu), values.on(gpu)}, 0);
  EXPECT_EQ(bits_of(join_rows(w, w).value_or(w).dequantize().to_tensor()), bits_of(twice.to_tensor()));
  EXPECT_FALSE(join_rows(w, Quantized::from(twice, {.group = 32})));
}

TEST_P(GgufBlocks, ReachEveryMainloop) {
  std::vector<const char*> devices = {"check:sm_90"};
  if (rounds(0, 1) > 0) devices.insert(devices.end(), {"check:sm_80", "check", "cpu"});
  for (const char* device : devices) {
    const Gpu gpu = open_device(device);
    SCOPED_TRACE(device);
    for (const DType dtype : {DType::bf16, DType::f16, DType::f32})
      for (const std::int64_t m : {2, 66}) expect_picked_columns(gpu, dtype, m);
  }
}

INSTANTIATE_TEST_SUITE_P(Types, GgufBlocks,
                         testing::Values("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4"));

}  // namespace
}  // namespace giz::test
