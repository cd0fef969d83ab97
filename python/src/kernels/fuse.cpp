// Python's functions as fused expressions, and telling when a trace is out of date.
#include "python/src/kernels/kernels.hpp"
// After Python.h.
#include <giz/array/attention.hpp>

namespace giz::python {
namespace {

/// The function of a Fused, which it borrows.
struct TracedFunction {
  std::vector<Array> operator()(std::span<const Array> stand_ins) const {
    const Locked gil;
    nb::list arguments;
    for (const Array& stand_in : stand_ins) arguments.append(nb::cast(stand_in, nb::rv_policy::copy));
    const nb::object returned = function(*arguments);
    const bool is_one = nb::isinstance<Array>(returned);
    if (gives_tuple != nullptr) *gives_tuple = !is_one;
    if (is_one) return {nb::cast<const Array&>(returned)};
    if (std::vector<Array> several; nb::try_cast(returned, several, false)) return several;
    raise_error("TypeError", std::string("a fused function must return an Array or a tuple of them, but returned a ") +
                                 nb::inst_name(returned).c_str() + ".");
  }

  nb::handle function;
  bool* gives_tuple = nullptr;
};

/// The traces of a function. Python keeps the function, and makes a new one of these when a guard fails.
class Traces {
 public:
  Traces(nb::handle function, bool captures)
      : fused_(detail::make_fused(0, captures, TracedFunction{function, &gives_tuple_})) {}
  Traces(const Traces&) = delete;
  Traces& operator=(const Traces&) = delete;

  [[nodiscard]] nb::object run(const std::vector<Array>& inputs) const {
    std::vector<Array> results = without_gil([&] { return detail::run_fused(fused_, inputs); });
    return gives_tuple_ ? nb::tuple(nb::cast(std::move(results))) : nb::cast(std::move(results.front()));
  }

 private:
  bool gives_tuple_ = false;
  Fused fused_;
};

bool guard_holds(PyObject* guard) {
  PyObject *const holder = PyTuple_GetItem(guard, 0), *const key = PyTuple_GetItem(guard, 1);
  PyObject* const expected = PyTuple_GetItem(guard, 2);
  if (PyDict_CheckExact(holder)) {
    PyObject* const found = PyDict_GetItem(holder, key);
    return (found != nullptr ? found : Py_Ellipsis) == expected;
  }
  if (key == Py_None) return nb::handle(holder)().is(expected);
  return nb::getattr(holder, key, Py_Ellipsis).is(expected);
}

}  // namespace

std::optional<Fused> to_fused(nb::handle object) noexcept {
  if (PyCallable_Check(object.ptr()) == 0) return std::nullopt;
  return detail::make_fused(0, true, TracedFunction{object});
}

bool guards_hold(const nb::tuple& guards) {
  for (const nb::handle guard : guards)
    if (!guard_holds(guard.ptr())) return false;
  return true;
}

void bind_fuse(nb::module_& module) {
  nb::class_<Traces>(module, "_Traces")
      .def(nb::init<nb::handle, bool>())
      .def("run", &Traces::run, nb::sig("def run(self, inputs: collections.abc.Sequence[Array], /) -> typing.Any"));
  module.def("_guards_hold", guards_hold);
  module.def(
      "_lookup", [](const Array& table, const std::vector<Array>& indices) { return lookup(table, indices); },
      unlocked);
}

}  // namespace giz::python
