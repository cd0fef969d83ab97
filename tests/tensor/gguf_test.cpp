// GGUF files. Those in fixtures/gguf were written by the gguf package.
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
    if (gpu.supports(dtype)) {
      expect_same(file.array(gpu, name).to_tensor(), counting({2, 3}, dtype));
    } else {
      EXPECT_USAGE(("device lacks", "tensor()"), file.array(gpu, name));
    }
  }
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

}  // namespace
}  // namespace giz::test
