// Making and rearranging arrays, and contractions.
#include "python/src/arrays/promotion.hpp"
// After Python.h.
#include <giz/array/contraction.hpp>
#include <giz/array/creation.hpp>
#include <giz/array/manipulation.hpp>

#include "tensor/src/array/argument.hpp"

namespace giz::python {
namespace {

using MaybeDType = std::optional<DType>;
using ArrayTuple = nb::typed<nb::tuple, Array, nb::ellipsis>;

ArrayTuple tuple_of(const std::vector<Array>& arrays) { return nb::tuple(nb::cast(arrays)); }

void bind_creation(nb::module_& module) {
  const auto dtype = "dtype"_a = nb::none(), device = "device"_a = nb::none();
  const auto def_filled = [&](const char* name, Array (*make)(const Gpu&, DType, Shape), const char* doc) {
    module.def(
        name,
        [make](const Shape& shape, MaybeDType type, const Device& on) {
          return make(on.get(), type.value_or(default_float), shape);
        },
        "shape"_a, dtype, nb::kw_only(), device, unlocked, doc);
  };
  def_filled("empty", Array::empty, "A new array with undefined contents.");
  def_filled("zeros", Array::zeros, "A new array of zeros.");
  def_filled("ones", Array::ones, "A new array of ones.");
  module.def(
      "full",
      [](const Shape& shape, const ArrayOrNumber& value, MaybeDType type, const Device& on) {
        if (value.array == nullptr) return Array::full(on.get(), type.value_or(value.kind), shape, value.number);
        const Array& given = *value.array;
        return copy_of(given.on(on.get(given.gpu())).cast(type.value_or(given.dtype())).broadcast_to(shape));
      },
      "shape"_a, "fill_value"_a, dtype, nb::kw_only(), device, unlocked, "A new array with that value everywhere.");
  module.def(
      "eye",
      [](Integer rows, std::optional<Integer> columns, Integer diagonal, MaybeDType type, const Device& on) {
        return Array::eye(on.get(), type.value_or(default_float), rows, columns, diagonal);
      },
      "n_rows"_a, "n_cols"_a = nb::none(), nb::kw_only(), "k"_a = 0, dtype, device, unlocked,
      "Ones on the diagonal `k`, which lies above the main one if it is positive.");
  module.def(
      "_arange",
      [](Scalar start, Scalar stop, Scalar step, DType type, const Gpu& gpu) {
        return Array::arange(gpu, type, start, stop, step);
      },
      unlocked);
  module.def(
      "linspace",
      [](double start, double stop, Integer count, MaybeDType type, const Device& on, bool endpoint) {
        return Array::linspace(on.get(), type.value_or(default_float), start, stop, count, endpoint);
      },
      "start"_a, "stop"_a, "num"_a, nb::kw_only(), dtype, device, "endpoint"_a = true, unlocked,
      "`num` evenly spaced floats.");
  module.def(
      "normal",
      [](const Shape& shape, MaybeDType type, std::uint64_t seed, const Device& on) {
        return Array::normal(on.get(), type.value_or(default_float), shape, seed);
      },
      "shape"_a, dtype, nb::kw_only(), "seed"_a, device, unlocked,
      "Floats with mean 0 and variance 1. A seed gives the same numbers on every device.");
  module.def("uniform", Array::uniform, "counter"_a, "shape"_a, nb::kw_only(), "seed"_a, unlocked,
             "float32 in [0, 1), from the seed and one int32 on the device. Add to that for new numbers.");

  const auto def_triangle = [&](const char* name, Array (*triangle)(const Array&, Integer), const char* doc) {
    module.def(name, triangle, "x"_a, "k"_a = 0, unlocked, doc);
  };
  def_triangle("tril", tril, "Each matrix, with zeros above the diagonal `k`.");
  def_triangle("triu", triu, "Each matrix, with zeros below the diagonal `k`.");
  module.def(
      "_meshgrid",
      [](List<Array> vectors, std::string_view indexing) {
        return meshgrid(vectors, choice<GridIndexing>("indexing", indexing, {"xy", "ij"}));
      },
      unlocked);
}

Array reshaped(const Array& x, const Shape& shape, std::optional<bool> copy) {
  if (copy == true) return copy_of(x).reshape(shape);
  Array result = x.reshape(shape);
  if (tensor::data_of(result).detached == tensor::data_of(x).detached) return result;
  if (copy == false) throw_usage("reshape: the strides of `x` force a copy, but `copy` is False.");
  return result.contiguous();  // It is a copy in NumPy too, and so may be written.
}

Array converted(const Array& x, DType dtype, bool copy, const Device& device) {
  if (!device.gpu && !device.name && x.dtype() != dtype) return x.cast(dtype);
  if (tensor::data_of(x).trace) return x;
  const Gpu gpu = device.get(x.gpu());
  if (x.dtype() == dtype && gpu.same(x.gpu())) return copy ? copy_of(x) : x;
  return gpu.supports(x.dtype()) ? x.on(gpu).cast(dtype) : x.cast(dtype).on(gpu);
}

void bind_views(nb::module_& module) {
  def_with_method(module, "reshape", reshaped, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
                  "One size may be -1. It copies only when the strides force it.");
  def_with_method(module, "astype", converted, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
                  "Floats round to nearest even. To an integer they go toward zero, and saturate.");
  def_with_method(module, "broadcast_to", &Array::broadcast_to, "shape"_a,
                  "A view that repeats axes of size 1, and adds axes in front.");
  class_of<Array>()
      .def("transpose", &Array::transpose, "order"_a = nb::tuple(), unlocked,
           "A view whose axis i is axis order[i]. No order reverses the axes.")
      .def(
          "transpose",
          [](nb::handle_t<Array> x, int first, const nb::args& rest) {
            return x.attr("transpose")(nb::make_tuple(first) + rest);
          },
          nb::sig("def transpose(self, first: int, /, *rest: int) -> Array"))
      .def(
          "reshape",
          [](nb::handle_t<Array> x, Integer first, Integer second, const nb::args& rest) {
            return x.attr("reshape")(nb::make_tuple(first.value(), second.value()) + rest);
          },
          nb::sig("def reshape(self, first: int, second: int, /, *rest: int) -> Array"))
      .def(
          "split", [](const Array& x, Integer parts, Integer axis) { return x.split(parts, axis); }, "parts"_a,
          "axis"_a, unlocked, "Views of equal parts.");
  module.def("permute_dims", permute_dims, "x"_a, "axes"_a, unlocked, "A view whose axis i is axis axes[i].")
      .def("matrix_transpose", matrix_transpose, "x"_a, unlocked, "A view in which the last two axes change places.")
      .def("expand_dims", expand_dims, "x"_a, "axis"_a = 0, unlocked, "A view with axes of size 1 at these places.")
      .def("squeeze", squeeze, "x"_a, "axis"_a = nb::none(), unlocked, "A view without these axes of size 1.")
      .def("moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a, unlocked,
           "A view in which the other axes keep their order.")
      .def(
          "unstack", [](const Array& x, Integer axis) { return tuple_of(unstack(x, axis)); }, "x"_a, "axis"_a = 0,
          "A view of each slice along the axis.")
      .def(
          "sliding_window_view",
          [](const Array& x, const PerAxis& window, const Axes& axes) {
            return sliding_window_view(x, window.numbers(), axes);
          },
          "x"_a, "window_shape"_a, "axis"_a = nb::none(), unlocked, "A view of every window that fits.")
      .def("_broadcast_shapes", broadcast_shapes)
      .def("_broadcast_arrays", broadcast_arrays);
}

Array joined_along(List<Array> arrays, Axis axis) {
  std::vector<Array> parts = promoted(arrays);
  if (!axis.index())
    for (Array& part : parts) part = part.reshape({part.shape().elements()});
  return concat(parts, axis.index().value_or(0));
}

Array padded(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& ends, std::string_view mode,
             Scalar value) {
  std::vector<PadWidth> widths;
  widths.reserve(ends.size());
  for (const auto& [before, after] : ends) widths.emplace_back(before, after);
  return pad(x, widths, {choice<PadMode>("mode", mode, {"constant", "edge", "reflect", "symmetric", "wrap"}), value});
}

Array repeated(const Array& x, const ArrayOrNumber& counts, Axis axis) {
  if (counts.array != nullptr) {
    wait_for_queue(x.gpu());
    return repeat(x, *counts.array, axis);
  }
  if (counts.kind != DType::i64) raise_error("TypeError", "repeat: `repeats` must be an integer or an array.");
  return repeat(x, static_cast<std::int64_t>(counts.number.bits(DType::i64)), axis);
}

void bind_rearranging(nb::module_& module) {
  module.def("concat", joined_along, "arrays"_a, "axis"_a.none() = 0, unlocked, "Joined. With no axis, flattened.")
      .def(
          "stack", [](List<Array> arrays, Integer axis) { return stack(promoted(arrays), axis); }, "arrays"_a,
          "axis"_a = 0, unlocked, "Joined along a new axis.")
      .def("flip", flip, "x"_a, "axis"_a = nb::none(), unlocked,
           "Reversed. NumPy's is a view, so that writing to this copy is refused.")
      .def(
          "roll", [](const Array& x, const PerAxis& shift, const Axes& axes) { return roll(x, shift.numbers(), axes); },
          "x"_a, "shift"_a, "axis"_a = nb::none(), unlocked, "Moved toward the end, and around.")
      .def("repeat", repeated, "x"_a, "repeats"_a, "axis"_a = nb::none(), unlocked,
           "Each slice so many times over. It waits for an array of counts.")
      .def(
          "tile", [](const Array& x, const PerAxis& counts) { return tile(x, counts.numbers()); }, "x"_a,
          "repetitions"_a, unlocked, "The whole, so many times along each of the last axes.")
      .def("pad", padded, "x"_a, "widths"_a, nb::kw_only(), "mode"_a = "constant", "value"_a = 0, unlocked,
           "With (before, after) for each axis. The modes are NumPy's constant, edge, reflect, symmetric and wrap.");
}

Array promoted_matmul(const Array& a, const Array& b) {
  const DType dtype = promoted(a.dtype(), b.dtype());
  return a.cast(dtype).matmul(b.cast(dtype));
}

Array promoted_tensordot(const Array& a, const Array& b, const std::variant<int, std::pair<PerAxis, PerAxis>>& axes) {
  const std::vector<Array> both = promoted({a, b});
  if (const int* const count = std::get_if<int>(&axes)) return tensordot(both[0], both[1], *count);
  return tensordot(both[0], both[1], std::get<1>(axes).first.numbers(), std::get<1>(axes).second.numbers());
}

void bind_contractions(nb::module_& module) {
  module.def("matmul", promoted_matmul, unlocked, "[..., m, k] times [..., k, n]. The batch axes broadcast.")
      .def("tensordot", promoted_tensordot, "x1"_a, "x2"_a, "axes"_a = 2, unlocked,
           "Sums over so many of the last axes of x1 and the first of x2, or over two lists of axes.")
      .def(
          "vecdot",
          [](const Array& a, const Array& b, Integer axis) {
            const std::vector<Array> both = promoted({a, b});
            return vecdot(both[0], both[1], axis);
          },
          "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, unlocked, "The dot products along an axis.")
      .def(
          "_einsum", [](std::string_view equation, List<Array> all) { return einsum(equation, promoted(all)); },
          unlocked);
  class_of<Array>().def("__matmul__", promoted_matmul, nb::is_operator(), unlocked);
  class_of<Array>().def("__imatmul__", [](nb::pointer_and_handle<Array> self, const Array& other) {
    without_gil([&] {
      const Array product = promoted_matmul(*self.p, other);
      if (product.shape() != self.p->shape()) throw_usage("@=: the product has another shape than its target.");
      self.p->assign(product);
    });
    return nb::handle_t<Array>(self.h);
  });
}

}  // namespace

void bind_functions(nb::module_& module) {
  bind_creation(module);
  bind_views(module);
  bind_rearranging(module);
  bind_contractions(module);
}

}  // namespace giz::python
