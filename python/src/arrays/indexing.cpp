// Python's subscripts, gathers and scatters.
#include "python/src/arrays/promotion.hpp"
// After Python.h.
#include <giz/array/indexing.hpp>

#include "codegen/src/support/text.hpp"

namespace giz::python {
namespace {

[[noreturn]] void refuse_subscript(nb::handle item) {
  raise_error("SubscriptError", formatted("a {} is no subscript. Use integers, slices, None, ... and arrays.",
                                          nb::inst_name(item).c_str()));
}

std::optional<Integer> slice_part(nb::handle slice, const char* name) {
  const nb::object part = slice.attr(name);
  const std::optional<Integer> number = to_integer(part);
  if (!number && !part.is_none()) refuse_subscript(part);
  return number;
}

/// A list, a tuple, or another library's array.
bool is_foreign_data(nb::handle item) {
  if (PyList_Check(item.ptr()) || PyTuple_Check(item.ptr())) return true;
  return !PyLong_Check(item.ptr()) && nb::hasattr(item, "__dlpack__") && !to_number(item);
}

Subscript subscript_of(const Array& x, nb::handle item) {
  if (item.is_none()) return new_axis;
  if (item.is(nb::ellipsis())) return ellipsis;
  if (PySlice_Check(item.ptr()))
    return Slice{slice_part(item, "start"), slice_part(item, "stop"), slice_part(item, "step").value_or(1)};
  if (nb::isinstance<Array>(item)) return nb::cast<const Array&>(item);
  // PyTorch would give a tensor of one element as an integer, even a mask.
  if (!is_foreign_data(item)) {
    if (const std::optional<Integer> index = to_integer(item)) return *index;
    refuse_subscript(item);
  }
  return nb::cast<Array>(nb::module_::import_("gizgpu._host").attr("indices")(item, x.gpu()));
}

/// Calls `work(subscripts)` without the GIL. What it refuses is an IndexError too.
void with_subscripts(const Array& x, nb::handle key, const std::function<void(List<Subscript>)>& work) {
  std::vector<Subscript> subscripts;
  if (PyTuple_Check(key.ptr()))
    for (const nb::handle item : key) subscripts.push_back(subscript_of(x, item));
  else
    subscripts.push_back(subscript_of(x, key));
  try {
    without_gil([&] { work(subscripts); });
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::usage) throw;
    raise_error("SubscriptError", error.what());
  }
}

bool has_mask(List<Subscript> subscripts) {
  return std::ranges::any_of(subscripts, [](const Subscript& subscript) {
    return subscript.as<Array>() != nullptr && subscript.as<Array>()->dtype() == DType::boolean;
  });
}

Array get_item(const Array& x, nb::handle key) {
  Array result;
  with_subscripts(x, key, [&](List<Subscript> subscripts) {
    if (has_mask(subscripts)) wait_for_queue(x.gpu());
    result = x.index(subscripts);
    // It is a copy in NumPy too, and so may be written.
    if (std::ranges::any_of(subscripts, &Subscript::as<Array>)) result = result.contiguous();
  });
  return result;
}

void def_write(const char* name, void (Array::*write)(List<Subscript>, const Term&) const, const char* doc) {
  class_of<Array>().def(
      name,
      [write](const Array& x, nb::handle key, const ArrayOrNumber& value) {
        with_subscripts(x, key, [&](List<Subscript> subscripts) { (x.*write)(subscripts, term_in(x.dtype(), value)); });
      },
      "key"_a.none(), "value"_a, doc);
  class_of<Array>().def(
      name,
      [name](nb::handle_t<Array> x, nb::handle key, nb::handle value) {
        if (!is_foreign_data(value))
          raise_error("TypeError", formatted("a {} is no array, list or number.", nb::inst_name(value).c_str()));
        x.attr(name)(key, nb::module_::import_("gizgpu._host")
                              .attr("asarray")(value, x.attr("dtype"), "device"_a = x.attr("device")));
      },
      "key"_a.none(), "value"_a);
}

void def_scatter(nb::module_& module, const char* name, decltype(&scatter) scatter, const char* doc) {
  module.def(
      name,
      [scatter](const Array& x, Integer axis, const Array& indices, const ArrayOrNumber& source) {
        return scatter(x, axis, indices, term_in(x.dtype(), source));
      },
      "x"_a, "axis"_a, "indices"_a, "source"_a, unlocked, doc);
}

}  // namespace

void bind_indexing(nb::module_& module) {
  class_of<Array>()
      .def("__getitem__", get_item, "key"_a.none(), "A view, or for arrays and negative steps a copy.")
      .def(
          "assign", [](const Array& x, const Array& source) { x.assign(source.cast(x.dtype())); }, "source"_a, unlocked,
          "`x[...] = source`.");
  def_write("__setitem__", &Array::assign_at, "An element that is named twice gets the later value.");
  def_write("add_at", &Array::add_at, "`x[key] += value`, where an element that is named twice gets both.");

  module.def("take", take, "x"_a, "indices"_a, "axis"_a = nb::none(), unlocked,
             "The slices that `indices` names. With no axis, elements in row-major order.");
  module.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1, unlocked,
             "Picks along the axis. `indices` has the rank of `x`.");
  def_scatter(module, "scatter", scatter, "A copy in which what take_along_axis would read is set to `source`.");
  def_scatter(module, "scatter_add", scatter_add, "The same, with `source` added in a fixed order.");
}

}  // namespace giz::python
