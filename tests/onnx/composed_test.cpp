// The ONNX operators that the array API's functions, pooling and resizing stand for.
#include "tests/onnx/case.hpp"

namespace giz::test {
namespace {

using Given = const OnnxCase&;

Array channels_last(const Array& x) { return moveaxis(x, 1, -1); }
Array channels_first(const Array& x) { return moveaxis(x, -1, 1); }

TEST(Onnx, MoreElementwiseOperators) {
  for_each_case("BitShift", [](Given c) {
    c.expect(c.text("direction") == "LEFT" ? c.input() << c.input(1) : c.input() >> c.input(1));
  });
  for_each_case("IsInf", [](Given c) {
    const Array x = c.input();
    c.expect(isinf(x) &
             where(signbit(x), c.integer("detect_negative", 1), c.integer("detect_positive", 1)).cast(DType::boolean));
  });
  for_each_case("Softplus", [](Given c) { c.expect(logaddexp(c.input(), 0)); });
}

TEST(Onnx, Rearrangements) {
  for_each_case("Tile", [](Given c) { c.expect(tile(c.input(), c.ints("input_1"))); });
  for_each_case("Squeeze", [](Given c) { c.expect(squeeze(c.input(), c.ints("input_1"))); });
  for_each_case("Unsqueeze", [](Given c) { c.expect(expand_dims(c.input(), c.ints("input_1", c.ints("axes")))); });
  for_each_case("Trilu",
                [](Given c) { c.expect((c.integer("upper", 1) != 0 ? triu : tril)(c.input(), c.integer("input_1"))); });
  for_each_case("EyeLike", [](Given c) {
    const Shape shape = c.input().shape();
    c.expect(Array::eye(c.input().gpu(), DType::i32, shape[0], shape[1], c.integer("k"))
                 .to_tensor()
                 .cast(c.output().dtype()));
  });
  for_each_case("Pad", [](Given c) {
    const Ints ends = c.ints("input_1");
    std::vector<PadWidth> widths;
    widths.reserve(ends.size() / 2);
    for (std::size_t axis = 0; axis < ends.size() / 2; ++axis)
      widths.emplace_back(ends[axis], ends[axis + ends.size() / 2]);
    const std::string name = c.text("mode");
    const PadMode mode = name == "edge" ? PadMode::edge : name == "reflect" ? PadMode::reflect : PadMode::constant;
    c.expect(pad(c.input(), widths, {mode, c.real("input_2", 0)}));
  });
}

TEST(Onnx, IndexingAndSets) {
  for_each_case("Gather", [](Given c) { c.expect(take(c.input(), c.input(1), c.integer("axis"))); });
  for_each_case("GatherElements", [](Given c) { c.expect(take_along_axis(c.input(), c.input(1), c.integer("axis"))); });
  for_each_case("ScatterElements", [](Given c) {
    c.expect(
        (c.text("reduction") == "add" ? scatter_add : scatter)(c.input(), c.integer("axis"), c.input(1), c.input(2)));
  });
  for_each_case("ScatterND", [](Given c) {
    OnnxCase::lacks(c.text("reduction") == "mul", "scatter that multiplies");
    const Array x = c.input();
    const std::vector<Array> indices = unstack(c.input(1), -1);
    const std::vector<Subscript> subscripts(indices.begin(), indices.end());
    c.text("reduction") == "add" ? x.add_at(subscripts, c.input(2)) : x.assign_at(subscripts, c.input(2));
    c.expect(x);
  });
  for_each_case("Compress", [](Given c) {
    c.expect(take(c.input(), nonzero(c.input(1))[0], c.has("axis") ? Axis(c.integer("axis")) : Axis()));
  });
  for_each_case("NonZero", [](Given c) { c.expect(stack(nonzero(c.input())).cast(DType::i64)); });
  for_each_case("Unique", [](Given c) {
    OnnxCase::lacks(c.has("axis") || c.integer("sorted", 1) == 0, "unique slices, or unsorted ones");
    const UniqueElements unique = unique_all(c.input());
    c.expect(unique.values);
    for (int number = 1; const Array& each : {unique.indices, unique.inverse_indices, unique.counts})
      c.expect(each.cast(DType::i64), number++);
  });
}

TEST(Onnx, Statistics) {
  const auto reduction = [](const char* name, Array (*body)(const Array&, const Axes&, bool)) {
    for_each_case(name, [&](Given c) {
      const Axes axes = c.has("axes") ? Axes(c.ints("axes")) : Axes();
      c.expect(fuse([&](const Array& x) { return body(x, axes, c.integer("keepdims", 1) != 0); })(c.input()));
    });
  };
  reduction("ReduceProd", [](const Array& x, const Axes& axes, bool keep) { return x.prod(axes, keep); });
  reduction("ReduceL2", [](const Array& x, const Axes& axes, bool keep) { return sqrt(square(x).sum(axes, keep)); });
  reduction("ReduceLogSumExp", [](const Array& x, const Axes& axes, bool keep) { return log(exp(x).sum(axes, keep)); });
  for_each_case("LogSoftmax", [](Given c) { c.expect(c.input().log_softmax(c.integer("axis", -1))); });
  for_each_case("Einsum", [](Given c) { c.expect(einsum(c.text("equation"), c.inputs())); });
  for_each_case("InstanceNormalization", [](Given c) {
    const Array x = channels_last(c.input());
    c.expect(channels_first(group_norm(x, x.shape().back(), c.input(1), c.input(2), c.real("epsilon", 1e-5F))));
  });
}

TEST(Onnx, PoolingAndResizing) {
  const auto pooling = [](const char* name, Array (*pool)(const Array&, const PoolOptions&)) {
    for_each_case(name, [&](Given c) {
      OnnxCase::lacks(c.has("auto_pad"), "padding that differs between the ends");
      Ints padding = c.ints("pads", {0, 0});
      padding.resize(padding.size() / 2);
      c.expect(channels_first(pool(channels_last(c.input()),
                                   {c.ints("kernel_shape"), c.ints("strides", {1}), padding, c.ints("dilations", {1}),
                                    c.integer("ceil_mode") != 0, c.integer("count_include_pad") != 0})));
    });
  };
  pooling("MaxPool", max_pool);
  pooling("AveragePool", avg_pool);
  for_each_case("Resize", [](Given c) {
    const std::string mode = c.text("mode"), coordinates = c.text("coordinate_transformation_mode", "half_pixel");
    OnnxCase::lacks(
        mode == "cubic" || c.has("nearest_mode") || (coordinates != "half_pixel" && coordinates != "align_corners"),
        "such sampling");
    const Shape shape = c.output().shape();
    OnnxCase::lacks(shape[3] < c.input().shape()[3] && !c.has_input(3), "scale apart from the sizes");
    // ONNX takes the lower pixel on a tie and PyTorch the higher, so the image is turned over.
    const Array turned = flip(channels_last(c.input()));
    const ResizeOptions options = {mode == "linear" ? ResizeMode::linear : ResizeMode::nearest_exact,
                                   coordinates == "align_corners"};
    c.expect(channels_first(flip(resize(turned, {shape[2], shape[3]}, options))));
  });
}

}  // namespace
}  // namespace giz::test
