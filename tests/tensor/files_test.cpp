// npy and safetensors: files as NumPy and the safetensors package wrote them (fixtures/generate.py), and damaged ones.
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "codegen/src/support/text.hpp"
#include "tests/tensor/files.hpp"

namespace giz::test {
namespace {

using enum DType;
using GpuFiles = OnRealGpu;
using Names = std::vector<std::string>;

constexpr DType all_dtypes[] = {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, f8_e4m3, f8_e5m2};

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape, std::int64_t begin,
                  std::int64_t end) {
  return formatted(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", name, dtype, shape, begin, end);
}

TEST_F(Files, NpyIsReadAndWrittenAsNumPyDoes) {
  std::map<std::string, Tensor> arrays = {
      {"scalar", counting({})}, {"vector", counting({5})}, {"no_elements", counting({2, 0})}};
  for (const DType dtype : all_dtypes)
    if (dtype != bf16 && !is_float8(dtype)) arrays.emplace(name_of(dtype), counting({2, 3}, dtype));
  for (const auto& [name, tensor] : arrays) {
    const fs::path theirs = fixture("npy/" + name + ".npy");
    expect_same(load_npy(theirs), tensor);
    save_npy(path("ours.npy"), tensor);
    EXPECT_EQ(contents(path("ours.npy")), contents(theirs)) << name;
  }
}

TEST_F(Files, NpyComesInEveryVersionAndOrder) {
  expect_same(load_npy(fixture("npy/version2.npy")), counting({2, 3}, i32));
  expect_same(load_npy(fixture("npy/version3.npy")), counting({2, 3}, i32));
  expect_same(load_npy(fixture("npy/big_endian_fortran.npy")), counting({2, 3, 4}, f64));
  expect_same(load_npy(fixture("npy/fortran.npy")), Tensor::from({1, 2, 3, 4, 5, 6}).reshape({2, 3}));
  // As other writers and Python 2 spell it.
  expect_same(load_npy(npy(R"({"shape":(2L,),"fortran_order":False,"descr":"u1"})", {0, 1})), counting({2}, u8));
}

TEST_F(Files, AViewIsSavedAsItsElements) {
  save_npy(path("rows.npy"), Tensor::from({1, 2}).on(open_device("cpu")).broadcast_to({4, 2}).to_tensor());
  expect_same(load_npy(path("rows.npy")), Tensor::from({1, 2, 1, 2, 1, 2, 1, 2}).reshape({4, 2}));
}

TEST_F(Files, NpyThatCannotBeReadSaysWhy) {
  const auto shaped = [&](const std::string& shape) {
    return npy("{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ")}");
  };
  EXPECT_ERROR(file, ("made.npy", "cut off", "f32 [1000000, 1000000]"), load_npy(shaped("1000000, 1000000")));
  EXPECT_ERROR(file, ("larger than any file"), load_npy(shaped("4611686018427387904, 4")));
  EXPECT_ERROR(file, ("damaged", "a size"), load_npy(shaped("-1,")));
  EXPECT_ERROR(file, ("more than 8 axes"), load_npy(shaped("1, 1, 1, 1, 1, 1, 1, 1, 1")));
  EXPECT_ERROR(file, ("damaged", "shape"), load_npy(npy("{'descr': '<f4', 'fortran_order': False}")));
  EXPECT_ERROR(file, ("bf16.npy", "V2"), load_npy(fixture("npy/bf16.npy")));
  EXPECT_ERROR(file, ("named fields"), load_npy(fixture("npy/records.npy")));
  EXPECT_ERROR(file, ("npz"), load_npy(fixture("npy/archive.npz")));
  EXPECT_ERROR(file, ("no npy file"), load_npy(fixture("dtypes.safetensors")));
  EXPECT_ERROR(file, ("version 4"), load_npy(write("later.npy", "\x93NUMPY\x04....")));
  EXPECT_USAGE(("save_npy", "bf16", "cast"), save_npy(path("x.npy"), counting({1}, bf16)));
  EXPECT_USAGE(("save_npy", "f8_e5m2", "cast"), save_npy(path("x.npy"), counting({1}, f8_e5m2)));
}

TEST_F(Files, SafetensorsAreReadAndWrittenAsThePackageDoes) {
  std::map<std::string, Tensor> tensors = {
      {"scalar", counting({})}, {"no elements", counting({0})}, {"é\"\n", counting({1}, u8)}};
  for (const DType dtype : all_dtypes) tensors.emplace(name_of(dtype), counting({2, 3}, dtype));

  const fs::path theirs = fixture("dtypes.safetensors");
  const SafeTensors file(theirs);
  EXPECT_EQ(file.names().size(), tensors.size());
  for (const auto& [name, tensor] : tensors) {
    expect_same(file.tensor(name), tensor);
    const TensorInfo info = file.info(name);
    EXPECT_EQ(contents(info.file).substr(static_cast<std::size_t>(info.offset), static_cast<std::size_t>(info.bytes)),
              bytes_of(tensor));
  }
  save_safetensors(path("ours.safetensors"), tensors);
  EXPECT_EQ(contents(path("ours.safetensors")), contents(theirs));
  EXPECT_EQ(SafeTensors(path("")).info("u64").offset % 8, 0);
  save_safetensors(path("ours.safetensors"), {});
  EXPECT_EQ(SafeTensors(path("")).names(), Names());
}

void expect_shards_load(const Gpu& gpu) {
  for (const char* way_in : {"sharded", "sharded/model.safetensors.index.json"}) {
    const SafeTensors model(fixture(way_in));
    EXPECT_EQ(model.names(), Names({"a", "b", "c", "fp8"}));
    const std::map<std::string, Array> arrays = model.load(gpu, {"c", "a", "b", "a", "fp8"});
    EXPECT_EQ(arrays.size(), 4U);
    expect_same(arrays.at("a").to_tensor(), counting({2, 2}));
    expect_same(arrays.at("b").to_tensor(), counting({3}, bf16));
    expect_same(arrays.at("c").to_tensor(), counting({1, 4}, i64));
    expect_same(arrays.at("fp8").to_tensor(), counting({2}, f8_e4m3));
  }
}

TEST_F(Files, ShardsLoadAsOneModel) { expect_shards_load(open_device("cpu")); }
TEST_F(GpuFiles, ShardsLoadAsOneModel) { expect_shards_load(gpu); }

TEST_F(Files, ATensorLoadsIntoRowsOfAnArrayOfAnyDtype) {
  const Gpu without_f64 = open_device("check:apple9");
  save_safetensors(path("parts.safetensors"),
                   {{"same", counting({2, 3}, f16)}, {"wider", counting({1, 3})}, {"lacked", counting({1, 3}, f64)}});
  const SafeTensors file(path("parts.safetensors"));
  const Array joined = Array::full(without_f64, f16, {6, 3}, 9);
  file.load_into(joined.slice({1}, {3}), "same");
  file.load_into(joined.slice({3}, {4}), "wider");
  file.load_into(joined.slice({4}, {5}), "lacked");
  EXPECT_EQ(floats(joined), Floats({9, 9, 9, 0, 1, 2, 3, 4, 5, 0, 1, 2, 0, 1, 2, 9, 9, 9}));
  EXPECT_USAGE(("load_into", "`target`", "[2, 3]"), file.load_into(joined, "same"));
  EXPECT_USAGE(("load_into", "do not follow"), file.load_into(joined.slice({0, 0}, {3, 2}).transpose(), "same"));
  EXPECT_USAGE(("load_into", "no such tensor"), file.load_into(joined, "other"));
}

TEST_F(Files, ConvertingALargeTensorMakesNoWholeCopy) {
  const Gpu cpu = open_device("cpu");
  const Array stored = Array::arange(cpu, i32, (8 << 20) + 5);
  save_safetensors(path("large.safetensors"), {{"w", stored.to_tensor()}});
  const Array target = Array::empty(cpu, f32, stored.shape());
  cpu.reset_peak();
  SafeTensors(path("large.safetensors")).load_into(target, "w");
  EXPECT_LE(cpu.peak() - cpu.used(), 16 << 20);
  EXPECT_EQ(floats((target - stored.cast(f32)).abs().max()), Floats({0}));
}

TEST_F(Files, TensorsNeedNoAlignmentInTheFile) {
  const std::string entries =
      entry("h", "F16", "3", 0, 6) + "," + entry("f", "F32", "5", 6, 26) + "," + entry("none", "F32", "0", 26, 26);
  const std::string odd = entries + std::string(entries.size() % 2 == 0 ? 1 : 0, ' ');
  const auto arrays = SafeTensors(safetensors(odd, bytes_of(counting({3}, f16)) + bytes_of(counting({5}))))
                          .load(open_device("check:sm_90"));
  expect_same(arrays.at("h").to_tensor(), counting({3}, f16));
  expect_same((arrays.at("f") * 1).to_tensor(), counting({5}));
  expect_same(arrays.at("none").to_tensor(), counting({0}));
}

constexpr std::int64_t large_bytes = (std::int64_t{1} << 31) + 4096, far_offset = (std::int64_t{1} << 32) + 2;

/// A sparse file. "large" ends in 0, 1, 2, 3, and "far" lies past 4 GiB.
fs::path write_large_file(const fs::path& file) {
  const std::string head =
      with_length(8, formatted("{{{},{}}}", entry("large", "U8", std::to_string(large_bytes), 0, large_bytes),
                               entry("far", "F32", "3", far_offset, far_offset + 12)));
  std::ofstream out(file, std::ios::binary);
  out << head;
  out.seekp(std::ssize(head) + large_bytes - 4) << bytes_of(counting({4}, u8));
  out.seekp(std::ssize(head) + far_offset) << bytes_of(counting({3}));
  return file;
}

TEST_F(Files, OffsetsPassFourGibibytes) {
  const SafeTensors file(write_large_file(path("large.safetensors")));
  EXPECT_EQ(file.info("large").bytes, large_bytes);
  expect_same(file.tensor("far"), counting({3}));
  expect_same(file.load(open_device("cpu"), {"far"}).at("far").to_tensor(), counting({3}));
}

// Machines with a GPU have the memory for it.
TEST_F(GpuFiles, ATensorOfMoreThanTwoGibibytesLoadsWhole) {
  if (!gpu.fits(large_bytes)) GTEST_SKIP() << "the device has no room for " << large_bytes << " bytes";
  const TemporaryFolder folder;
  const SafeTensors file(write_large_file(folder.path() / "large.safetensors"));
  EXPECT_EQ(floats(file.load(gpu).at("large").slice({-5}, {})), Floats({0, 0, 1, 2, 3}));
  EXPECT_EQ(file.tensor("large").bytes().back(), std::byte{3});
}

TEST_F(Files, DamagedSafetensorsNameTheFileAndTheTensor) {
  const auto expect_damaged = [&](const std::string& entries, std::string_view cause) {
    EXPECT_ERROR(file, ("made.safetensors", "\"w\"", cause), SafeTensors(safetensors(entries, "12345678")));
  };
  expect_damaged(entry("w", "U8", "9", 0, 9), "cut off");
  expect_damaged(entry("w", "F32", "1000,1000", 0, 4), "is given 4 bytes, but f32 [1000, 1000] takes 4000000");
  expect_damaged(entry("w", "F32", "4611686018427387904,4", 0, 0), "more than any file has");
  expect_damaged(entry("w", "U8", "-4", 0, 4), "shape");
  expect_damaged(entry("w", "U8", "4.0", 0, 4), "shape");
  expect_damaged(entry("w", "U8", "4", 8, 4), "data_offsets");
  expect_damaged(entry("w", "U8", "4", -4, 0), "data_offsets");
  expect_damaged(entry("w", "U8", "4", 0, 4) + "," + entry("v", "U8", "4", 3, 7), "overlap");
  expect_damaged(entry("w", "U8", "4", 0, 4) + "," + entry("w", "U8", "4", 4, 8), "twice");
  for (const char* value : {"3", "[]", "null", "{}"}) expect_damaged(formatted(R"("w":{})", value), "no dtype");

  EXPECT_ERROR(file, ("JSON is damaged"), SafeTensors(safetensors("\"w")));
  EXPECT_ERROR(file, ("out of range"), SafeTensors(safetensors(R"("w":1e999)")));
  EXPECT_ERROR(file, ("nested"), SafeTensors(safetensors(R"("w":)" + std::string(100000, '['))));
  EXPECT_ERROR(file, ("no object"), SafeTensors(write("list", with_length(8, "[]"))));
  EXPECT_ERROR(file, ("git lfs pull"), SafeTensors(write("pointer", "version 1\noid sha256:0\nsize 9\n")));
  EXPECT_ERROR(file, ("zip archive"), SafeTensors(fixture("npy/archive.npz")));
}

TEST_F(Files, AnyCutOrChangedByteIsReadOrRefused) {
  const auto fuzz = [&](const fs::path& original, auto read) {
    const std::string whole = contents(original);
    for (std::size_t at = 0; at < whole.size(); ++at) {
      EXPECT_ERROR(file, ("damaged"), read(write("damaged", whole.substr(0, at)))) << "cut at " << at;
      for (const char byte : {'\0', '9', '"', '\xFF'}) {
        try {
          read(write("damaged", std::string(whole).replace(at, 1, 1, byte)));
        } catch (const GpuError& error) {
          EXPECT_EQ(error.kind(), Kind::file) << error.what();
        }
      }
    }
  };
  fuzz(fixture("npy/fortran.npy"), [](const fs::path& file) { static_cast<void>(load_npy(file)); });
  fuzz(fixture("sharded/model-00001-of-00002.safetensors"), [](const fs::path& file) {
    const SafeTensors opened(file);
    for (const std::string& name : opened.names()) static_cast<void>(opened.tensor(name));
  });
}

TEST_F(Files, AFileThatShrinksAfterOpeningIsAnError) {
  const fs::path file = safetensors(entry("w", "U8", "4", 0, 4), "1234");
  const SafeTensors opened(file);
  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_ERROR(file, ("made.safetensors"), opened.tensor("w"));
  EXPECT_ERROR(file, ("made.safetensors"), opened.load(open_device("cpu")));
}

TEST_F(Files, WhatCannotBeLoadedIsRefusedBeforeAnyAllocation) {
  const Gpu cpu = open_device("cpu");
  cpu.reset_peak();
  EXPECT_ERROR(file, ("made.safetensors", "\"scales\"", "F8_E8M0"),
               SafeTensors(safetensors(entry("a", "U8", "1", 0, 1) + "," + entry("scales", "F8_E8M0", "1", 1, 2), "12"))
                   .load(cpu));
  EXPECT_USAGE(("\"f64\"", "check", "`names`"),
               SafeTensors(fixture("dtypes.safetensors")).load(open_device("check:apple9")));
  EXPECT_USAGE(("\"z\"", "no such tensor"), SafeTensors(fixture("sharded")).load(cpu, {"a", "z"}));
  EXPECT_EQ(cpu.peak(), cpu.used());
  EXPECT_USAGE(("names", "empty"), SafeTensors().names());
}

TEST_F(Files, AModelsFolderAndIndexMustLeadToItsTensors) {
  const auto index = [&](std::string_view shard) {
    return SafeTensors(write("index.json", formatted(R"({{"weight_map":{{"w":"{}"}}}})", shard)));
  };
  EXPECT_ERROR(file, ("no .safetensors file"), SafeTensors(path("")));
  save_safetensors(path("a.safetensors"), {{"v", counting({1})}});
  save_safetensors(path("b.safetensors"), {{"w", counting({2})}});
  EXPECT_ERROR(file, ("a.safetensors, b.safetensors"), SafeTensors(path("")));
  expect_same(index("b.safetensors").tensor("w"), counting({2}));
  EXPECT_ERROR(file, ("a.safetensors", "no tensor \"w\"", "index.json"), index("a.safetensors"));
  EXPECT_ERROR(file, ("gone.safetensors", "No such file"), index("gone.safetensors"));
  EXPECT_ERROR(file, ("\"w\"", "index's folder"), index("x/../../b.safetensors"));
  EXPECT_ERROR(file, ("\"w\"", "index's folder"), index(path("b.safetensors").string()));
  EXPECT_ERROR(file, ("weight_map"), SafeTensors(write("config.json", R"({"layers":[2]})")));
}

TEST_F(Files, OnlyRegularFilesAreOpened) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_ERROR(file, ("pipe", "not a regular file"), load_npy(path("pipe")));
  EXPECT_ERROR(file, ("pipe", "not a regular file"), save_npy(path("pipe"), counting({1})));
  EXPECT_ERROR(file, ("missing.npy", "No such file"), load_npy(path("missing.npy")));
  EXPECT_ERROR(file, ("no/x.npy", "No such file"), save_npy(path("no/x.npy"), counting({1})));
}

TEST_F(Files, SavingKeepsLinksAndModes) {
  const fs::path file = write("x.npy", "old");
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("x.npy", path("link.npy"));
  save_npy(path("link.npy"), counting({2}));
  EXPECT_TRUE(fs::is_symlink(path("link.npy")));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  expect_same(load_npy(file), counting({2}));
  fs::permissions(file, fs::perms::owner_read);
  EXPECT_ERROR(file, ("x.npy", "read-only"), save_npy(file, counting({3})));
}

TEST_F(Files, ANewFileHasTheModeThatTheUmaskLeaves) {
  const mode_t before = umask(002);
  save_npy(path("new.npy"), counting({1}));
  umask(before);
  EXPECT_EQ(fs::status(path("new.npy")).permissions(), static_cast<fs::perms>(0664));
}

TEST_F(Files, ASaveThatIsKilledLeavesNothingBehind) {
  const auto save_until_killed = [&] {
    const rlimit small = {1000, 1000}, none = {};
    setrlimit(RLIMIT_CORE, &none);
    setrlimit(RLIMIT_FSIZE, &small);
    save_npy(path("large.npy"), counting({1000}));
  };
  EXPECT_EXIT(save_until_killed(), testing::KilledBySignal(SIGXFSZ), "");
  save_npy(path("large.npy"), counting({1}));  // Where files cannot be made unnamed, this clears up.
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 1);
}

TEST_F(Files, AFailedSaveLeavesTheOldFileAndNothingElse) {
  const fs::path file = write("x.safetensors", "old");
  EXPECT_USAGE(("__metadata__"), save_safetensors(file, {{"__metadata__", counting({1})}}));
  EXPECT_USAGE(("UTF-8"), save_safetensors(file, {{"\xFF", counting({1})}}));
  EXPECT_USAGE(("\"w\"", "empty"), save_safetensors(file, {{"w", Tensor()}}));

  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small = {1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const auto refused =
      throws(Kind::file, {"x.safetensors", "too large"}, [&] { save_safetensors(file, {{"w", counting({1000})}}); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);
  EXPECT_EQ(contents(file), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 1);
}

}  // namespace
}  // namespace giz::test
