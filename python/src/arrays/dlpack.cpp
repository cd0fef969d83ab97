// Python's side of DLPack: capsules, and the keywords of __dlpack__.
#include "python/src/bindings.hpp"
// After Python.h.
#include <giz/array/dlpack.hpp>

#include "codegen/src/support/fail.hpp"
#include "core/src/library.hpp"
#include "tensor/src/array/dlpack_abi.hpp"

namespace giz::python {
namespace {

/// DLPack's type of device, and the index among those.
using DLPackDevice = std::pair<int, int>;

constexpr int other_device_type = 12;

DLPackDevice dlpack_device(const Gpu& gpu) {
  for (const auto& [kind, type] : tensor::dlpack_device_types)
    if (kind == gpu.kind()) return {type, library::device_index(gpu)};
  return {other_device_type, 0};
}

template <class Managed>
struct CapsuleNames {
  static constexpr bool has_version = std::same_as<Managed, DLManagedTensorVersioned>;
  static constexpr const char* fresh = has_version ? "dltensor_versioned" : "dltensor";
  static constexpr const char* used = has_version ? "used_dltensor_versioned" : "used_dltensor";
};

/// Null unless the capsule has such a tensor, which nobody has taken.
template <class Managed>
Managed* tensor_in(PyObject* capsule) {
  const char* const name = CapsuleNames<Managed>::fresh;
  return PyCapsule_IsValid(capsule, name) != 0 ? static_cast<Managed*>(PyCapsule_GetPointer(capsule, name)) : nullptr;
}

template <class Managed>
nb::object capsule_of(Managed* tensor) {
  PyObject* const capsule = PyCapsule_New(tensor, CapsuleNames<Managed>::fresh, [](PyObject* self) {
    const nb::error_scope keeps_any_exception;
    if (auto* const untaken = tensor_in<Managed>(self)) untaken->deleter(untaken);
  });
  if (capsule != nullptr) return nb::steal(capsule);
  tensor->deleter(tensor);
  throw nb::python_error();
}

template <class Managed>
Array take_tensor(const Gpu& gpu, nb::handle capsule, Managed* tensor, bool may_copy) {
  const DLTensor& lent = tensor->dl_tensor;
  for (int axis = 0; !may_copy && lent.strides != nullptr && axis < lent.ndim; ++axis)
    if (lent.strides[axis] < 0 && lent.shape[axis] > 1)
      throw_usage("a negative stride takes a copy, but `copy` is False.");
  Array array = without_gil([&] { return from_dlpack(gpu, tensor); });
  PyCapsule_SetName(capsule.ptr(), CapsuleNames<Managed>::used);
  return array;
}

/// DLPack has BufferError for all that cannot be shared.
template <class F>
auto as_buffer_error(F share) {
  try {
    return share();
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::usage && error.kind() != GpuError::Kind::unavailable) throw;
    raise_error("BufferError", error.what());
  }
}

nb::object lend(const Array& x, std::optional<std::int64_t> stream, std::optional<std::pair<int, int>> max_version,
                std::optional<DLPackDevice> wanted, std::optional<bool> copy) {
  return as_buffer_error([&] {
    const bool moves = wanted && *wanted != dlpack_device(x.gpu());
    if (moves && copy == false) throw_usage("__dlpack__: `dl_device` is another device, but `copy` is False.");
    const Gpu gpu = moves ? open_dlpack_device(*wanted) : x.gpu();
    const bool has_version = max_version && max_version->first >= 1;
    const Array lent = without_gil([&] {
      if (moves) wait_for_queue(x.gpu());
      Array array = moves ? x.on(gpu) : copy == true ? copy_of(x) : x;
      if (!has_version || (gpu.kind() == "cpu" && !stream)) wait_for_queue(gpu);
      return array;
    });
    if (!has_version) return capsule_of(without_gil([&] { return to_dlpack(lent); }));
    DLManagedTensorVersioned* const tensor = without_gil([&] { return to_dlpack_versioned(lent, {.stream = stream}); });
    constexpr std::uint64_t is_copied_flag = 2;
    if (moves || copy == true) tensor->flags |= is_copied_flag;
    return capsule_of(tensor);
  });
}

nb::object ask_for_capsule(nb::handle object, const Gpu& gpu) {
  nb::object stream = nb::none();
  // CUDA's default stream is 0 to the driver, but 1 to DLPack.
  if (gpu.kind() != "cpu") stream = nb::cast(gpu.stream() == 0 && gpu.kind() == "cuda" ? 1 : gpu.stream());
  try {
    return object.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 1));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;  // The standard's way to find a lender from before version 1.
  }
  return object.attr("__dlpack__")("stream"_a = stream);
}

}  // namespace

Gpu open_dlpack_device(DLPackDevice device) {
  const Unlocked gil;
  if (device.first == kDLCPU || device.first == kDLCUDAHost) return Device{.name = "cpu"}.get();
  for (const auto& [kind, type] : tensor::dlpack_device_types)
    if (type == device.first) return Device{.name = formatted("{}:{}", kind, device.second)}.get();
  raise_error("BufferError", formatted("DLPack's device type {} is none of cpu, cuda and hip.", device.first));
}

Array borrow_array(nb::handle object, bool may_copy) {
  if (nb::isinstance<Array>(object)) return nb::cast<const Array&>(object);
  if (!nb::hasattr(object, "__dlpack__"))
    raise_error("TypeError", formatted("a {} is no Array, and has no __dlpack__. Convert it with gizgpu.asarray.",
                                       nb::inst_name(object).c_str()));
  const Gpu gpu = open_dlpack_device(nb::cast<DLPackDevice>(object.attr("__dlpack_device__")()));
  const nb::object capsule = ask_for_capsule(object, gpu);
  return as_buffer_error([&] {
    if (auto* const tensor = tensor_in<DLManagedTensorVersioned>(capsule.ptr()))
      return take_tensor(gpu, capsule, tensor, may_copy);
    if (auto* const tensor = tensor_in<DLManagedTensor>(capsule.ptr()))
      return take_tensor(gpu, capsule, tensor, may_copy);
    throw_usage("from_dlpack: __dlpack__ gave no capsule, or one that was used already.");
  });
}

void bind_dlpack(nb::module_& module) {
  class_of<Array>()
      .def("__dlpack_device__", [](const Array& x) { return dlpack_device(x.gpu()); })
      .def("__dlpack__", lend, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           "Lends its memory. The receiver's stream waits for its work, and on cpu the host does.");
  module.def("_borrow", borrow_array, "tensor"_a, "may_copy"_a = true);
}

}  // namespace giz::python
