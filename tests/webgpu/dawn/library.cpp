// The real Dawn, as the library that its own build would give.
//
// The one registry's copy with the stable header lies inside a Python extension, which exports none of Dawn's calls.
// But cffi has made it a table of them, which the extension hands to Python as it starts. This takes Python's place.
#include <cstdlib>
#include <string_view>

#include "plugins/webgpu/src/driver/wgpu_abi.hpp"

namespace giz::webgpu::wgpu {
namespace {

// cffi's structures, as far as they matter here.
struct Global {
  const char* name;
  void *for_python, *type;
  void (*function)();
};
struct Types {
  void* types;
  const Global* globals;
  void* others[4];
  int global_count;
};
struct Start {
  void* others[3];
  const Types* types;
};

const Types* dawns_types = nullptr;

template <class Result, class... Parameters>
using Signature = Result(Parameters...);

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): Python's own names
extern "C" {

void* PyInit__wgpu_dawn();

char _Py_NoneStruct[16];
void* PyImport_ImportModule(const char* /*name*/) {
  static std::intptr_t module[2] = {INT32_MAX};  // Its count of references.
  return module;
}
/// It then fails, and so the extension gives up.
void* PyLong_FromVoidPtr(const Start* start) {
  dawns_types = start->types;
  return nullptr;
}
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

namespace {

template <class Function>
Function* find_in_dawn(std::string_view name) {
  if (dawns_types == nullptr) PyInit__wgpu_dawn();
  for (int at = 0; at < dawns_types->global_count; ++at)
    if (const Global& global = dawns_types->globals[at]; global.name == name)
      return reinterpret_cast<Function*>(global.function);
  return nullptr;
}

}  // namespace

extern "C" {

#define GIZ_EXPORT(name, exported, ...)                                                                \
  Signature<__VA_ARGS__>* resolve_##name() { return find_in_dawn<Signature<__VA_ARGS__>>(#exported); } \
  [[gnu::ifunc("resolve_" #name)]] Signature<__VA_ARGS__> exported;
GIZ_WGPU_CALLS(GIZ_EXPORT)
GIZ_WGPU_LIBRARY_CALLS(GIZ_EXPORT)
GIZ_EXPORT(tick, wgpuDeviceTick, void, Device*)
GIZ_EXPORT(destroy, wgpuDeviceDestroy, void, Device*)
GIZ_EXPORT(instance_limits, wgpuGetInstanceLimits, Status, Unused*)
#undef GIZ_EXPORT

// The extension names these, for calls from Python.
#define GIZ_UNUSED(name) \
  void name() { std::abort(); }
// clang-format off
GIZ_UNUSED(PyArg_UnpackTuple) GIZ_UNUSED(PyErr_Occurred) GIZ_UNUSED(PyEval_RestoreThread) GIZ_UNUSED(PyEval_SaveThread)
GIZ_UNUSED(PyFloat_AsDouble) GIZ_UNUSED(PyLong_FromLong) GIZ_UNUSED(PyLong_FromUnsignedLong) GIZ_UNUSED(PyObject_CallMethod)
GIZ_UNUSED(PyObject_Free) GIZ_UNUSED(PyObject_Malloc) GIZ_UNUSED(_Py_Dealloc)
// clang-format on
#undef GIZ_UNUSED
}

}  // namespace giz::webgpu::wgpu
