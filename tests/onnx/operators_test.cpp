// Each ONNX operator that the library has, and the conformance suite's reference for it, against ONNX's outputs.
#include <algorithm>
#include <map>
#include <numeric>

#include "conformance/src/reference/elementwise.hpp"
#include "conformance/src/reference/lines.hpp"
#include "conformance/src/reference/product.hpp"
#include "conformance/src/reference/views.hpp"
#include "tests/onnx/case.hpp"

namespace giz::test {
namespace {

using namespace conformance;
using enum DType;
using Case = const OnnxCase&;
/// From ONNX's names to ours.
using Names = std::map<std::string, std::string_view>;

const ReferenceOperation& elementwise(std::string_view name) {
  for (const auto* table : {&reference_functions(), &reference_arithmetic()})
    for (const ReferenceOperation& operation : *table)
      if (operation.name == name) return operation;
  throw std::out_of_range(std::string(name));
}

std::vector<double> numbers(const Array& x) { return OnnxCase::numbers(x.to_tensor()); }

std::size_t from_start(std::int64_t axis, std::size_t rank) {
  return static_cast<std::size_t>(axis < 0 ? axis + static_cast<std::int64_t>(rank) : axis);
}

/// As a matrix, with the axes from `axis` on in its rows.
Array flattened(const Array& x, int axis) {
  const Shape shape = x.shape();
  const std::int64_t* const cut = shape.begin() + from_start(axis, shape.size());
  return x.reshape({std::accumulate(shape.begin(), cut, std::int64_t{1}, std::multiplies()), -1});
}

/// These gathers refuse negative indices, which in ONNX count from the end.
Array indices_into(Case c, std::int64_t size) { return c.input(1).remainder(size).cast(i32); }

TEST(Onnx, ElementwiseOperators) {
  const Names names = {{"Abs", "abs"},         {"Acos", "acos"},
                       {"Acosh", "acosh"},     {"Add", "add"},
                       {"Asin", "asin"},       {"Asinh", "asinh"},
                       {"Atan", "atan"},       {"Atanh", "atanh"},
                       {"Ceil", "ceil"},       {"Cos", "cos"},
                       {"Cosh", "cosh"},       {"Div", "div"},
                       {"Equal", "equal"},     {"Erf", "erf"},
                       {"Exp", "exp"},         {"Floor", "floor"},
                       {"Greater", "greater"}, {"GreaterOrEqual", "greater_equal"},
                       {"Less", "less"},       {"LessOrEqual", "less_equal"},
                       {"Log", "log"},         {"Max", "maximum"},
                       {"Min", "minimum"},     {"Mod", "remainder"},
                       {"Mul", "mul"},         {"Neg", "neg"},
                       {"Pow", "pow"},         {"Relu", "relu"},
                       {"Round", "round"},     {"Sigmoid", "sigmoid"},
                       {"Sign", "sign"},       {"Sin", "sin"},
                       {"Sinh", "sinh"},       {"Sqrt", "sqrt"},
                       {"Sub", "sub"},         {"Sum", "add"},
                       {"Tan", "tan"},         {"Tanh", "tanh"}};
  for (const auto& names_of_one : names) {
    for_each_case(names_of_one.first, [&](Case c) {
      OnnxCase::lacks(c.integer("fmod") != 0, "remainder with the dividend's sign");
      Array result = c.input();
      const bool divides_integers = names_of_one.second == "div" && !is_float(result.dtype());
      const ReferenceOperation& operation = elementwise(divides_integers ? "floor_divide" : names_of_one.second);
      const auto spread = [&](const Array& x) { return Data(x.broadcast_to(c.output().shape()).to_tensor()); };
      Data reference = spread(result);
      // A function of one ignores its second operand. Max, Min and Sum fold any number.
      for (int i = operation.of_one != nullptr ? 0 : 1; c.has_input(i); ++i) {
        const Array other = c.input(i).cast(result.dtype());
        result = operation.run(result, other);
        reference = reference_result(operation, reference, spread(other));
      }
      c.expect(result);
      c.expect_reference(reference.numbers());
    });
  }
}

TEST(Onnx, LogicAndShortExpressions) {
  for_each_case("And", [](Case c) { c.expect(c.input().logical_and(c.input(1))); });
  for_each_case("Or", [](Case c) { c.expect(c.input().logical_or(c.input(1))); });
  for_each_case("Xor", [](Case c) { c.expect(logical_xor(c.input(), c.input(1))); });
  for_each_case("Not", [](Case c) { c.expect(c.input().logical_not()); });
  for_each_case("Where", [](Case c) { c.expect(where(c.input(), c.input(1), c.input(2))); });
  for_each_case("IsNaN", [](Case c) { c.expect(isnan(c.input())); });
  for_each_case("Reciprocal", [](Case c) { c.expect(1 / c.input()); });
  for_each_case("Softplus", [](Case c) { c.expect(fuse([](const Array& x) { return x.exp().log1p(); })(c.input())); });
  for_each_case("Clip", [](Case c) {
    const auto bound = [&](int number) {
      return c.has_input(number) ? std::optional<Term>(c.input(number)) : std::nullopt;
    };
    c.expect(clip(c.input(), bound(1), bound(2)));
  });
  for_each_case("Range", [](Case c) {
    const auto number = [&](int input) { return c.input(input).item<double>(); };
    c.expect(Array::arange(c.input().gpu(), c.input().dtype(), number(0), number(1), number(2)));
  });
}

TEST(Onnx, Casts) {
  // The data holds bf16 as u16, and has no cast of a real u16.
  const auto with_bf16 = [](const Tensor& x) {
    return x.dtype() == u16 ? Tensor(bf16, x.shape(), {x.bytes().begin(), x.bytes().end()}) : x;
  };
  for_each_case("Cast", [&](Case c) {
    const Tensor x = with_bf16(c.tensor("input_0")), want = with_bf16(c.output());
    // ONNX 1.12 made these outputs by dropping the lower bits.
    OnnxCase::lacks(want.dtype() == bf16, "cast to bf16 that truncates");
    const auto expect_bits = [&](std::string_view who, const Data& got) {
      if (const auto wrong = compare_bits(got, want)) ADD_FAILURE() << who << ": " << wrong->text;
    };
    expect_bits("the host", x.cast(want.dtype()));
    expect_bits("the reference", reference_cast(x, want.dtype()));
    expect_bits("the device", x.on(c.input().gpu()).cast(want.dtype()).to_tensor());
  });
}

TEST(Onnx, Reshapes) {
  for_each_case("Flatten", [](Case c) { c.expect(flattened(c.input(), c.integer("axis", 1))); });
  for_each_case("Reshape", [](Case c) {
    Shape shape = c.ints("input_1");
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] == 0 && c.integer("allowzero") == 0) shape[axis] = c.input().shape()[axis];
    c.expect(c.input().reshape(shape));
  });
  for (const char* const name : {"Squeeze", "Unsqueeze"})
    for_each_case(name, [](Case c) { c.expect(c.input().reshape(c.output().shape())); });
}

TEST(Onnx, Views) {
  const auto tracked = [](Case c) { return TrackedView(c.input().gpu(), c.tensor("input_0"), c.input().shape()); };
  const auto expect = [](Case c, const TrackedView& view) {
    c.expect(view.array());
    c.expect_reference(view.elements().numbers());
  };
  for_each_case("Expand", [&](Case c) { expect(c, tracked(c).broadcast_to(c.output().shape())); });
  for_each_case("Transpose", [&](Case c) {
    const Ints order = c.ints("perm");
    if (order.empty())
      c.expect(c.input().transpose());
    else
      expect(c, tracked(c).transpose(std::vector<int>(order.begin(), order.end())));
  });
  for_each_case("Slice", [](Case c) {
    const Ints starts = c.ints("input_1"), ends = c.ints("input_2"), axes = c.ints("input_3", {0, 1, 2});
    const Ints steps = c.ints("input_4", {1, 1, 1});
    std::vector<Subscript> slices(c.input().shape().size(), Slice{});
    for (std::size_t i = 0; i < starts.size(); ++i)
      slices[from_start(axes.at(i), slices.size())] = Slice{starts[i], ends[i], steps.at(i)};
    c.expect(c.input().index(slices));
  });
  for_each_case("Split", [](Case c) {
    OnnxCase::lacks(c.has_input(1), "split into unequal parts");
    const int parts = c.has("output_2") ? 3 : 2;
    for (int number = 0; const Array& part : c.input().split(parts, c.integer("axis"))) c.expect(part, number++);
  });
  for_each_case("Concat", [](Case c) { c.expect(concat(c.inputs(), c.integer("axis"))); });
}

TEST(Onnx, Gathers) {
  for_each_case("GatherElements", [](Case c) {
    const Array x = c.input();
    c.expect(
        x.take_along(indices_into(c, x.shape()[from_start(c.integer("axis"), x.shape().size())]), c.integer("axis")));
  });
  for_each_case("Gather", [](Case c) {
    const int axis = c.integer("axis");
    const Array table = flattened(c.input(), axis + 1);
    const std::int64_t rows = c.input().shape()[static_cast<std::size_t>(axis)], batches = table.shape()[0] / rows;
    const Array indices = indices_into(c, rows).reshape({-1});
    const Array picked = batches == 1 ? embedding(table, indices)
                                      : gather_rows(table.reshape({batches, rows, -1}),
                                                    indices.broadcast_to({batches, indices.shape()[0]}));
    c.expect(picked.reshape(c.output().shape()));
  });
}

/// `right` is transposed.
std::vector<double> reference_product(const Array& left, const Array& right) {
  std::vector<double> sums;
  for (const Dot& each : all_dots(left.to_tensor(), right.to_tensor())) sums.push_back(each.exact);
  return sums;
}

TEST(Onnx, Products) {
  for_each_case("MatMul", [](Case c) {
    c.expect(c.input().matmul(c.input(1)));
    std::vector<int> order(c.input(1).shape().size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[order.size() - 2]);
    c.expect_reference(reference_product(c.input(), c.input(1).transpose(order)));
  });
  for_each_case("Gemm", [](Case c) {
    const Array x = c.integer("transA") != 0 ? c.input().transpose() : c.input();
    const Array w = c.integer("transB") != 0 ? c.input(1) : c.input(1).transpose();
    if (!c.has_input(2)) {
      c.expect(linear(x, w));
      c.expect_reference(reference_product(x, w));
      return;
    }
    const Fused scaled = fuse([alpha = c.real("alpha", 1), beta = c.real("beta", 1)](
                                  const Array& sum, const Array& term) { return sum * alpha + term * beta; });
    c.expect(linear(x, w, {.then = scaled, .with = {c.input(2)}}));
  });
}

TEST(Onnx, Reductions) {
  using Method = Array (*)(const Array&, Axis, bool);
#define GIZ_METHOD(name) #name, [](const Array& x, Axis axis, bool keep) { return x.name(axis, keep); }
  const std::tuple<std::string, std::string_view, Method> reductions[] = {
      {"ReduceSum", GIZ_METHOD(sum)}, {"ReduceMean", GIZ_METHOD(mean)}, {"ReduceMax", GIZ_METHOD(max)},
      {"ReduceMin", GIZ_METHOD(min)}, {"ArgMax", GIZ_METHOD(argmax)},   {"ArgMin", GIZ_METHOD(argmin)}};
#undef GIZ_METHOD
  for (const auto& row : reductions) {
    for_each_case(std::get<0>(row), [&](Case c) {
      const auto& [onnx_name, name, method] = row;
      OnnxCase::lacks(c.integer("select_last_index") != 0, "choice of the last on a tie");
      const bool locates = name.starts_with("arg");
      const Ints axes = locates ? c.ints("axis", {0}) : c.ints("axes", c.ints("input_1"));
      OnnxCase::lacks(axes.empty() && c.integer("noop_with_empty_axes") != 0, "reduction over no axis");
      ASSERT_LE(axes.size(), 1U);
      const Array x = c.input(), y = method(x, axes.empty() ? Axis() : axes[0], c.integer("keepdims", 1) != 0);
      c.expect(locates ? y.cast(i64) : y);
      c.expect_reference(map_lines(numbers(x), axes.empty() ? Shape{x.shape().elements()} : x.shape(),
                                   axes.empty() ? 0 : static_cast<int>(axes[0]), line_operation(name).of_line));
    });
  }
}

TEST(Onnx, OtherOperatorsAlongAnAxis) {
  const auto expect = [](Case c, std::string_view name, int axis) {
    c.expect(line_operation(name).run(c.input(), axis));
    c.expect_reference(map_lines(numbers(c.input()), c.input().shape(), axis, line_operation(name).of_line));
  };
  for_each_case("Softmax", [&](Case c) { expect(c, "softmax", c.integer("axis", -1)); });
  for_each_case("CumSum", [&](Case c) {
    OnnxCase::lacks(c.integer("exclusive") != 0 || c.integer("reverse") != 0, "exclusive or reversed cumsum");
    expect(c, "cumsum", c.integer("input_1"));
  });
  for_each_case("TopK", [](Case c) {
    const Array x = c.input();
    const int k = c.integer("input_1");
    ASSERT_EQ(from_start(c.integer("axis", -1), 2), 1U);
    const bool largest = c.integer("largest", 1) != 0;
    const auto [values, indices] = largest ? x.top_k(k) : std::pair(x.sort(), x.argsort());
    c.expect(values.slice({}, {INT64_MAX, k}));
    c.expect(indices.slice({}, {INT64_MAX, k}).cast(i64), 1);
    const auto places = [&](const Line& line) {
      Line all = largest ? places_of_largest(line, line.size()) : line_operation("argsort").of_line(line);
      all.resize(static_cast<std::size_t>(k));
      return all;
    };
    c.expect_reference(map_lines(numbers(x), x.shape(), 1, places), 1);
  });
  for_each_case("LayerNormalization", [](Case c) {
    const Array x = flattened(c.input(), c.integer("axis", -1));
    const Array weight = c.input(1).reshape({-1}), bias = c.input(2).reshape({-1});
    const float eps = c.real("epsilon", 1e-5f);
    c.expect(x.layer_norm(weight, bias, eps).reshape(c.input().shape()));
    const Line weights = numbers(weight), biases = numbers(bias);
    c.expect_reference(map_lines(numbers(x), x.shape(), 1, [&](const Line& line) {
      Line normed = reference_norm(line, true, eps);
      for (std::size_t i = 0; i < normed.size(); ++i) normed[i] = normed[i] * weights[i] + biases[i];
      return normed;
    }));
  });
}

}  // namespace
}  // namespace giz::test
