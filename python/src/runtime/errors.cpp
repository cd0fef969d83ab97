// The library's errors, as the classes of gizgpu/_errors.py.
#include "python/src/bindings.hpp"
// After Python.h.
#include "codegen/src/support/fail.hpp"

namespace giz::python {
namespace {

nb::object error_class(const char* name) {
  const nb::object ours = nb::getattr(nb::module_::import_("gizgpu._errors"), name, nb::none());
  return ours.is_none() ? nb::object(nb::module_::import_("builtins").attr(name)) : ours;
}

nb::object new_error(const char* class_name, const char* message) {
  // A message may quote a file's name, which need not be UTF-8.
  return error_class(class_name)(
      nb::module_::import_("gizgpu._errors")
          .attr("_in_python")(nb::bytes(message).attr("decode")("utf-8", "backslashreplace")));
}

const char* class_name_of(GpuError::Kind kind) {
  using enum GpuError::Kind;
  switch (kind) {
    case memory: return "OutOfMemoryError";
    case driver: return "DriverError";
    case unavailable: return "UnavailableError";
    case usage: return "UsageError";
    case compile: return "CompileError";
    case file: return "FileError";
    case fault: return "FaultError";
  }
  return "GpuError";
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const GpuError& error) {
    const nb::object raised = new_error(class_name_of(error.kind()), error.what());
    if (error.kind() == GpuError::Kind::memory) {
      raised.attr("requested") = error.requested();
      raised.attr("room") = error.room();
    } else if (error.kind() == GpuError::Kind::driver) {
      raised.attr("call") = error.call();
      raised.attr("code") = error.code();
    }
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace

void raise_error(const char* class_name, const std::string& message) {
  const Locked gil;
  const nb::object raised = new_error(class_name, message.c_str());
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
  throw nb::python_error();
}

std::size_t place_among(std::string_view keyword, std::string_view value, List<std::string_view> names) {
  const auto* const found = std::ranges::find(names, value);
  if (found == names.end()) throw_usage("`{}` is \"{}\", but must be one of {}.", keyword, value, joined(names));
  return static_cast<std::size_t>(found - names.begin());
}

void bind_errors(nb::module_&) { nb::register_exception_translator(translate); }

}  // namespace giz::python
