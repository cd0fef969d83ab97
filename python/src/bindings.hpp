// What the sources of the module gizgpu._core share. DType, Gpu, Queue and Array are bound as themselves.
#pragma once

#include "python/src/casters.hpp"

namespace giz::python {

using namespace nb::literals;

void bind_errors(nb::module_& module);
void bind_dtypes(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_queues(nb::module_& module);
void bind_group(nb::module_& module);
void bind_array(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_products(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_files(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_kernels(nb::module_& module);

/// A class that is bound already, to add methods to.
template <class T>
[[nodiscard]] nb::class_<T> class_of() {
  return nb::borrow<nb::class_<T>>(nb::type<T>());
}

/// Lets go of the GIL. Any call that queues work must, since it may wait for a thread that is about to call Python.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

/// For `def`: the function runs without the GIL, and so takes and gives no Python object by value.
inline constexpr nb::call_guard<Unlocked> unlocked;

/// Binds a function of the module whose first argument is `x`, and the same as a method of Array.
template <class F, class... Extra>
void def_with_method(nb::module_& module, const char* name, F function, const Extra&... extra) {
  module.def(name, function, "x"_a, extra..., unlocked);
  class_of<Array>().def(name, function, extra..., unlocked);
}

template <class F>
auto without_gil(F work) {
  const Unlocked gil;
  return work();
}

/// Holds the GIL, for a callback from the library.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

// These come before a call that would wait, and without the GIL. Unlike that call, Ctrl-C ends them.
void wait_until(const std::function<bool()>& is_done);
void wait_for_queue(const Gpu& gpu);
void wait_for_all_queues(const Gpu& gpu);

/// Raises a class of gizgpu._errors, or a built-in one. It needs no GIL. A GpuError is translated by itself.
[[noreturn]] void raise_error(const char* class_name, const std::string& message);

/// Python's name, such as "float32".
[[nodiscard]] const char* python_name(DType dtype);

/// The place of the keyword's value among `names`. A usage error if it is none of them.
[[nodiscard]] std::size_t place_among(std::string_view keyword, std::string_view value, List<std::string_view> names);
/// The same for the names of an enum's values, in their order.
template <class Enum>
[[nodiscard]] Enum choice(std::string_view keyword, std::string_view value, List<std::string_view> names) {
  return static_cast<Enum>(place_among(keyword, value, names));
}

[[nodiscard]] Array copy_of(const Array& x);
/// It needs the GIL.
[[nodiscard]] nb::object to_numpy(const Tensor& host);
/// The device of a `__dlpack_device__`. It needs the GIL.
[[nodiscard]] Gpu open_dlpack_device(std::pair<int, int> device);
/// An Array as it is, or another library's tensor through DLPack, which is copied only for a negative stride. The
/// tensor's stream is ordered before the thread's queue. It needs the GIL.
[[nodiscard]] Array borrow_array(nb::handle object, bool may_copy = true);

}  // namespace giz::python
