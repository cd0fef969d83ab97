// Each limit that the manual states: what reaches it works, and what passes it is refused.
#include <giz/array.hpp>
#include <giz/kernel.hpp>

#include <fstream>

#include "codegen/src/support/text.hpp"
#include "core/src/tuning/tunings_file.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {
namespace {

namespace fs = std::filesystem;
using enum DType;

void nest(Builder& k, int depth, const Memory& out) {
  if (depth == 0) return out.store(0, 1);
  k.when(k.thread() < depth, [&] { nest(k, depth - 1, out); });
}

TEST(KernelLimits, Nesting) {
  Builder k("deep", 1);
  const Memory out = k.output(f32);
  nest(k, 256, out);
  const Program deepest = k.finish();
  for (const char* target : {"cuda:sm_90", "hip:gfx942", "metal:apple9", "webgpu", "cpu"})
    EXPECT_GT(emit(deepest, target).size(), 256U);

  Builder deeper("deeper", 1);
  EXPECT_TRUE(throws(Kind::usage, {"limits_test.cpp", "256 deep"}, [&] { nest(deeper, 257, deeper.output(f32)); }));
}

TEST(KernelLimits, Operations) {
  Builder k("long", 1);
  for (int count = 0; count < 1 << 22; ++count) k.barrier();
  EXPECT_TRUE(throws(Kind::usage, {"limits_test.cpp", "over 4194304 operations"}, [&] { k.barrier(); }));
}

TEST(KernelLimits, Declarations) {
  Builder k("wide", 1);
  for (int count = 0; count < 1024; ++count) {
    EXPECT_TRUE(k.input(f32));
    EXPECT_EQ(k.scalar(f32).dtype(), f32);
  }
  EXPECT_TRUE(throws(Kind::usage, {"over 1024 buffers"}, [&] { return k.shared(f32, 1); }));
  EXPECT_TRUE(throws(Kind::usage, {"over 1024 scalars"}, [&] { return k.scalar(f32); }));
}

TEST(ArrayLimits, TheSizeOfAnExpression) {
  const Array x = Array::full(open_device("check"), i32, {}, 3);
  const auto negated = [&](int times) {
    return fuse([times](Array value) {
      for (int step = 0; step < times; ++step) value = -value;
      return value;
    })(x);
  };
  EXPECT_EQ(negated(16383).cast(f32).to_tensor().floats(), std::vector<float>{-3});
  EXPECT_TRUE(throws(Kind::usage, {"fuse", "over 16384"}, [&] { return negated(INT32_MAX); }));
}

class FileLimits : public testing::Test {
 protected:
  /// The rest of `size` is a hole, which takes no time to write.
  fs::path write(std::string_view name, const std::string& start, std::uintmax_t size = 0) const {
    const fs::path file = folder_.path() / name;
    std::ofstream(file, std::ios::binary) << start;
    if (size != 0) fs::resize_file(file, size);
    return file;
  }
  static std::string number(std::uint64_t value, std::size_t bytes) {
    return {reinterpret_cast<const char*>(&value), bytes};
  }
  [[nodiscard]] fs::path safetensors(const std::string& header, const std::string& data = "") const {
    return write("x.safetensors", number(header.size(), 8) + header + data);
  }
  [[nodiscard]] fs::path npy(std::string_view shape, std::size_t header_bytes) const {
    const std::string header = formatted("{{'descr': '|u1', 'fortran_order': False, 'shape': ({})}}", shape);
    return write("x.npy", formatted("\x93NUMPY\x02{}{}{:<{}}7", '\0', number(header_bytes, 4), header, header_bytes));
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(FileLimits, Headers) {
  EXPECT_EQ(load_npy(npy("1,", 1 << 20)).shape(), Shape({1}));
  EXPECT_TRUE(throws(Kind::file, {"x.npy", "most is 1048576"}, [&] { return load_npy(npy("1,", (1 << 20) + 1)); }));
  EXPECT_TRUE(throws(Kind::file, {"x.safetensors", "is 100000000"},
                     [&] { return SafeTensors(write("x.safetensors", number(100'000'001, 8), 200'000'000)); }));
  EXPECT_TRUE(
      throws(Kind::file, {"x.json", "is 100000000"}, [&] { return SafeTensors(write("x.json", "{", 100'000'001)); }));
}

TEST_F(FileLimits, Rank) {
  EXPECT_EQ(load_npy(npy("1,1,1,1,1,1,1,1", 128)).shape().size(), 8U);
  EXPECT_TRUE(throws(Kind::file, {"more than 8 axes"}, [&] { return load_npy(npy("1,1,1,1,1,1,1,1,1", 128)); }));
  const SafeTensors file(safetensors(R"({"w":{"dtype":"U8","shape":[1,1,1,1,1,1,1,1,1],"data_offsets":[0,1]}})", "7"));
  EXPECT_TRUE(throws(Kind::file, {"\"w\"", "9 axes"}, [&] { return file.tensor("w"); }));
  EXPECT_TRUE(throws(Kind::usage, {"8"}, [] { return Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}); }));
}

TEST_F(FileLimits, Nesting) {
  const auto nested = [&](std::size_t depth) {
    return SafeTensors(safetensors(formatted(R"({{"__metadata__":{:[<{}}{:]<{}}}})", "", depth - 1, "", depth - 1)));
  };
  EXPECT_TRUE(nested(16).names().empty());
  EXPECT_TRUE(throws(Kind::file, {"x.safetensors", "16 deep"}, [&] { return nested(17); }));
}

TEST_F(FileLimits, TuningsAreNeitherReadNorWrittenPastTheirs) {
  core::TuningsFile large(write("large.tunings.yaml", "format: 1\n", (16 << 20) + 1));
  large.read();
  EXPECT_TRUE(throws(Kind::file, {"more than the 16777216"}, [&] { return large.add("model", {{"a", 1}}); }));

  const std::string start = "format: 1\ntunings:\n  \"a\": 1\n";
  core::TuningsFile small(write("small.tunings.yaml", start));
  small.read();
  EXPECT_TRUE(
      throws(Kind::file, {"would have more"}, [&] { return small.add("model", {{std::string(16 << 20, 'k'), 1}}); }));
  EXPECT_EQ(fs::file_size(small.path()), start.size());
}

TEST_F(FileLimits, AnIndexCannotLeaveItsFolderThroughALink) {
  const fs::path outside = safetensors(R"({"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})", "7");
  const fs::path folder = outside.parent_path();
  fs::create_directories(folder / "model");
  fs::create_directory_symlink(folder / "model", folder / "model/link");
  const fs::path index = write("model/index.json", R"({"weight_map": {"w": "link/../x.safetensors"}})");
  EXPECT_TRUE(throws(Kind::file, {"model/x.safetensors", "No such file"}, [&] { return SafeTensors(index); }));
  // A download cache keeps each shard as a link.
  fs::create_symlink(outside, folder / "model/x.safetensors");
  EXPECT_EQ(SafeTensors(index).info("w").bytes, 1);
  write("model/._x.safetensors", "from macOS");
  EXPECT_EQ(SafeTensors(folder / "model").info("w").bytes, 1);
}

}  // namespace
}  // namespace giz::test
