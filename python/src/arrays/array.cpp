// The class Array: what it is, its copies, and its ways to and from the host.
#include "python/src/bindings.hpp"
// After Python.h.
#include <nanobind/ndarray.h>

#include <giz/array/manipulation.hpp>

#include "codegen/src/support/text.hpp"
#include "core/src/library.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/copies.hpp"

namespace giz::python {
namespace {

using HostBytes = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;

nb::object host_function(const char* name) { return nb::module_::import_("gizgpu._host").attr(name); }

/// A new NumPy array, whose bytes `fill` writes without the GIL.
nb::object new_numpy(DType dtype, const Shape& shape, const std::function<void(std::span<std::byte>)>& fill) {
  if (dtype == DType::bf16 || is_float8(dtype))
    raise_error("TypeError", formatted("NumPy has no {}. Convert the array first, with astype(gizgpu.float32).",
                                       python_name(dtype)));
  nb::object made = nb::module_::import_("numpy").attr("empty")(shape, python_name(dtype));
  const auto memory = nb::cast<nb::ndarray<>>(made);
  without_gil([&] { fill({static_cast<std::byte*>(memory.data()), memory.nbytes()}); });
  return made;
}

nb::object download(const Array& x) {
  return new_numpy(x.dtype(), x.shape(), [&](std::span<std::byte> to) {
    if (library::is_recording(x.gpu())) throw_usage("an array cannot be downloaded while recording.");
    const Array dense = x.contiguous();
    wait_for_queue(x.gpu());
    library::download_into(x.gpu(), dense.buffer(), to);
  });
}

/// Converts on the host, so that the device need not have `stored`.
Array upload(const HostBytes& host, DType stored, const Shape& shape, DType dtype, const Device& device) {
  const std::span bytes = std::as_bytes(std::span(host.data(), host.size()));
  const Gpu gpu = device.get();
  if (dtype != stored) return Tensor(stored, shape, {bytes.begin(), bytes.end()}).cast(dtype).on(gpu);
  tensor::expect_supported("asarray", gpu, dtype);
  if (std::ssize(bytes) != shape.elements() * size_of(dtype)) throw_usage("asarray: the bytes do not fit the shape.");
  return tensor::dense_array(gpu, gpu.upload_bytes(bytes), dtype, shape);
}

template <class T>
T only_element(const Array& x) {
  const Unlocked gil;
  wait_for_queue(x.gpu());
  return x.item<T>();
}

nb::object item_of(const Array& x) {
  if (x.dtype() == DType::boolean) return nb::cast(only_element<bool>(x));
  if (is_float(x.dtype())) return nb::cast(only_element<double>(x));
  return x.dtype() == DType::u64 ? nb::cast(only_element<std::uint64_t>(x)) : nb::cast(only_element<std::int64_t>(x));
}

Array moved_to(const Array& x, const Device& device) {
  const Gpu gpu = device.get(x.gpu());
  if (gpu.kind() != x.gpu().kind()) wait_for_queue(x.gpu());
  return x.on(gpu);
}

void expect_axis(const Array& x, const char* what) {
  if (x.shape().empty()) raise_error("TypeError", formatted("an array with no axes has no {}. Use item().", what));
}

void bind_attributes(nb::class_<Array>& arrays) {
  arrays.def_prop_ro("dtype", &Array::dtype, "The type of its elements.")
      .def_prop_ro("device", &Array::gpu, "Where it lies.")
      .def_prop_ro("shape", &Array::shape, "Its sizes, outermost first.")
      .def_prop_ro("dense", &Array::dense, "Whether the elements follow each other in row-major order.");
  const auto def_count = [&](const char* name, std::int64_t (*count)(const Array&), const char* doc) {
    arrays.def_prop_ro(name, count, doc);
  };
  def_count("ndim", [](const Array& x) -> std::int64_t { return std::ssize(x.shape()); }, "The number of axes.");
  def_count("size", [](const Array& x) { return x.shape().elements(); }, "The number of elements.");
  def_count("nbytes", [](const Array& x) { return x.shape().elements() * size_of(x.dtype()); }, "Their bytes.");
  const auto def_view = [&](const char* name, Array (*view)(const Array&), const char* doc) {
    arrays.def_prop_ro(name, view, doc);
  };
  def_view("T", [](const Array& x) { return x.transpose(); }, "A view with the axes reversed.");
  def_view("mT", matrix_transpose, "A view in which the last two axes change places.");

  arrays.def("__len__", [](const Array& x) {
    expect_axis(x, "length");
    return x.shape()[0];
  });
  arrays.def("__iter__", [](const Array& x) {
    expect_axis(x, "rows");
    return nb::typed<nb::iterator, Array>(nb::iter(nb::cast(unstack(x))));
  });
  arrays.def("__contains__",
             [](nb::handle_t<Array> x, nb::handle value) { return nb::bool_(x.attr("__eq__")(value).attr("any")()); });
  arrays.def(
      "__array_namespace__", [](const Array&, nb::handle version) { return host_function("namespace")(version); },
      nb::kw_only(), "api_version"_a = nb::none(),
      nb::sig("def __array_namespace__(self, *, api_version: str | None = None) -> typing.Any"));
  arrays.def("__repr__", [](nb::handle_t<Array> x) { return nb::str(host_function("describe")(x)); });
}

void bind_copies(nb::class_<Array>& arrays) {
  arrays.def("copy", copy_of, unlocked, "A dense copy.")
      .def("__copy__", copy_of, unlocked)
      .def(
          "__deepcopy__", [](const Array& x, const nb::dict&) { return copy_of(x); }, unlocked)
      .def("contiguous", &Array::contiguous, unlocked, "A dense copy, or the same memory if it is dense.")
      .def("cast", &Array::cast, "dtype"_a, unlocked, "In that dtype; the same memory if it has that already.")
      .def("on", moved_to, "device"_a.none(), unlocked, "A copy on that device, or the same memory if it is there.")
      .def(
          "to_device",
          [](const Array& x, const Device& device, std::optional<std::int64_t> stream) {
            if (stream) throw_usage("to_device: `stream` must be None. Choose a queue with OnQueue.");
            return moved_to(x, device);
          },
          "device"_a, nb::kw_only(), "stream"_a = nb::none(), unlocked, "The array API standard's name for `on`.");
}

void bind_downloads(nb::module_& module, nb::class_<Array>& arrays) {
  nb::class_<Pending>(module, "Pending", "A download under way, of what the array held when it was asked for.")
      .def("ready", &Pending::ready, unlocked, "Whether `get` would return without waiting.")
      .def(
          "get",
          [](const Pending& pending) {
            return to_numpy(without_gil([&] {
              wait_until([&] { return pending.ready(); });
              return pending.get();
            }));
          },
          nb::sig("def get(self) -> numpy.typing.NDArray[typing.Any]"), "Waits, if it must.");
  arrays
      .def("to_numpy", download, nb::sig("def to_numpy(self) -> numpy.typing.NDArray[typing.Any]"),
           "Waits for the array, and copies it to the host.")
      .def("to_numpy_async", &Array::to_tensor_async, unlocked, "Starts that download, and returns at once.")
      .def("item", item_of, nb::sig("def item(self) -> typing.Any"), "Waits for its only element.")
      .def(
          "tolist", [](nb::handle_t<Array> x) { return host_function("widened")(x).attr("tolist")(); },
          nb::sig("def tolist(self) -> typing.Any"), "Its elements, in nested lists.")
      .def("__format__",
           [](nb::pointer_and_handle<Array> x, const nb::str& style) {
             return nb::len(style) == 0 ? nb::repr(x.h) : nb::str(item_of(*x.p).attr("__format__")(style));
           })
      .def("__bool__", [](const Array& x) { return only_element<double>(x) != 0; })
      .def("__float__", only_element<double>)
      .def("__int__", [](const Array& x) { return nb::int_(item_of(x)); })
      .def("__index__", [](const Array& x) {
        if (!is_integer(x.dtype()) || !x.shape().empty())
          raise_error("TypeError", "only an array of integers with no axes can serve as an integer.");
        return nb::int_(item_of(x));
      });
  arrays.def(
      "__array__",
      [](const Array& x, nb::handle dtype, std::optional<bool> copy) {
        if (copy == false) throw_usage("NumPy can only copy an Array. To share its memory, use numpy.from_dlpack.");
        return nb::module_::import_("numpy").attr("asarray")(download(x), dtype);
      },
      "dtype"_a = nb::none(), "copy"_a = nb::none(),
      nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
              "numpy.typing.NDArray[typing.Any]"));
  arrays.def(
      "__array_function__",
      [](const Array&, nb::handle function, nb::handle, nb::handle arguments, nb::handle keywords) {
        return host_function("on_copies")(function, arguments, keywords);
      },
      nb::sig("def __array_function__(self, function: typing.Any, types: typing.Any, arguments: typing.Any, "
              "keywords: typing.Any, /) -> typing.Any"));
  // NumPy then leaves `numpy_scalar * x` to us, and downloads nothing by itself for an operator.
  arrays.attr("__array_ufunc__") = nb::none();
}

}  // namespace

Array copy_of(const Array& x) {
  return tensor::make_array(tensor::dense_copy("copy", *tensor::Argument("copy", "x", x)));
}

nb::object to_numpy(const Tensor& host) {
  return new_numpy(host.dtype(), host.shape(),
                   [&](std::span<std::byte> to) { std::ranges::copy(host.bytes(), to.begin()); });
}

void bind_array(nb::module_& module) {
  nb::class_<Array> arrays(module, "Array", nb::is_weak_referenceable(),
                           "Strided memory on a device. Operations queue their work and return at once.");
  bind_attributes(arrays);
  bind_copies(arrays);
  bind_downloads(module, arrays);
  module.def("_upload", upload, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), unlocked);
}

}  // namespace giz::python
