// Parts of weights: read alone from a file, or cut from packed ones.
#include <algorithm>

#include "tests/tensor/files.hpp"

namespace giz::test {
namespace {

class WeightParts : public Files {
 protected:
  template <class Packed>
  static void expect_cuts(const Packed& w, std::int64_t row, std::int64_t column) {
    const Array values = w.dequantize();
    const Shape shape = w.shape();
    const auto expect_part = [&](const Packed& part, std::size_t axis, std::int64_t begin, std::int64_t end) {
      std::vector<std::int64_t> first(shape.size()), last(shape.begin(), shape.end());
      first[axis] = begin;
      last[axis] = end;
      EXPECT_TRUE(
          std::ranges::equal(part.dequantize().to_tensor().bytes(), values.slice(first, last).to_tensor().bytes()))
          << "axis " << axis << " from " << begin;
    };
    const std::size_t rows = shape.size() - 2, columns = rows + 1;
    expect_part(copy_of_rows(w, 0, row), rows, 0, row);
    expect_part(copy_of_rows(w, row, shape[rows]), rows, row, shape[rows]);
    expect_part(copy_of_columns(w, 0, column), columns, 0, column);
    expect_part(copy_of_columns(w, column, shape[columns]), columns, column, shape[columns]);
  }

  Gpu device = open_device("check");
};

TEST_F(WeightParts, AreReadAlongAnyAxes) {
  const Tensor stored = counting({3, 4, 5});
  save_safetensors(path("w.safetensors"), {{"w", stored}});
  const SafeTensors file(path("w.safetensors"));
  const std::vector<std::int64_t> begins[] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 2}, {1, 2, 3}};
  for (const DType dtype : {DType::f32, DType::f16})
    for (const std::vector<std::int64_t>& begin : begins) {
      const Array part = Array::empty(device, dtype, {3 - begin[0], 4 - begin[1], 5 - begin[2]});
      file.load_into(part, "w", begin);
      expect_same(part.to_tensor(), stored.cast(dtype).on(device).slice(begin, {3, 4, 5}).to_tensor());
    }
  const Array two = Array::empty(device, DType::f32, {2, 1});
  EXPECT_USAGE(("load_into", "[3, 4, 5]"), file.load_into(two, "w", {0, 0}));
  const Gguf gguf(fixture("gguf/plain.gguf"));
  gguf.load_into(two, "f16", {0, 2});
  EXPECT_EQ(floats(two), Floats({2, 5}));
  EXPECT_USAGE(("load_into", "does not lie within"), gguf.load_into(two, "f16", {1, 0}));
  EXPECT_USAGE(("load_into", "does not lie within"), gguf.load_into(two, "f16", {0, -1}));
}

TEST_F(WeightParts, AreReadInPieces) {
  const Gpu cpu = open_device("cpu");
  const Array stored = Array::arange(cpu, DType::i32, 5 << 20).reshape({5, -1});
  save_safetensors(path("w.safetensors"), {{"w", stored.to_tensor()}});
  const Array want = stored.slice({0, 7}, {5, 1 << 20}), part = Array::empty(cpu, DType::f32, want.shape());
  SafeTensors(path("w.safetensors")).load_into(part, "w", {0, 7});
  EXPECT_EQ(floats((part - want.cast(DType::f32)).abs().max()), Floats({0}));
}

TEST_F(WeightParts, OfEachGgufType) {
  const Gguf file(fixture("gguf/blocks.gguf"));
  for (const std::string_view type : {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4"}) {
    SCOPED_TRACE(type);
    const Quantized w = file.quantized(device, type);
    const std::int64_t block = type.ends_with('K') ? 256 : 32;
    expect_cuts(w, 3, block);
    EXPECT_USAGE(("copy_of_columns", "not whole groups"), copy_of_columns(w, 0, block / 2));
  }
}

TEST_F(WeightParts, OfGroups) {
  const SafeTensors file(fixture("packed.safetensors"));
  expect_cuts(load_gptq(file, device, "gptq4"), 3, 128);
  expect_cuts(load_gptq(file, device, "gptq8", {.bits = 8, .group = -1, .v2 = true}), 1, 12);
  const Quantized experts = Quantized::from(Array::normal(device, DType::f16, {3, 5, 88}, 1), {.group = 16});
  expect_cuts(experts, 2, 48);
  EXPECT_USAGE(("copy_of_rows", "5 rows"), copy_of_rows(experts, 2, 6));

  const Quantized ordered = load_gptq(file, device, "desc_act", {.group = 32});
  expect_same(copy_of_rows(ordered, 1, 3).dequantize().to_tensor(), ordered.dequantize().slice({1}, {3}).to_tensor());
  EXPECT_USAGE(("copy_of_columns", "desc_act"), copy_of_columns(ordered, 0, 32));
}

TEST_F(WeightParts, OfBlocks) {
  const Array x = Array::normal(device, DType::f32, {2, 10, 40}, 1);
  for (const ScaleBlock block : {ScaleBlock{4, 16}, ScaleBlock{1, 0}, ScaleBlock{0, 0}, ScaleBlock{128, 128}})
    expect_cuts(Scaled::from(x, DType::f8_e4m3, block), 4, 16);
  EXPECT_USAGE(("copy_of_rows", "groups of 4"), copy_of_rows(Scaled::from(x, DType::i8, {4, 16}), 2, 4));
}

}  // namespace
}  // namespace giz::test
