// DType, under the array API standard's names.
#include "python/src/bindings.hpp"

namespace giz::python {
namespace {

constexpr const char* dtype_names[] = {"bool",     "int8",    "uint8",   "int16",         "uint16",
                                       "int32",    "uint32",  "int64",   "uint64",        "float16",
                                       "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"};
static_assert(std::size(dtype_names) == std::size(dtype_table));

}  // namespace

const char* python_name(DType dtype) { return dtype_names[static_cast<std::size_t>(dtype)]; }

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType", "The type of an array's elements.");
  for (std::size_t row = 0; row < std::size(dtype_names); ++row)
    dtypes.value(dtype_names[row], static_cast<DType>(row));
  for (const char* const method : {"__repr__", "__str__"})
    dtypes.def(method, [](DType dtype) { return std::string("gizgpu.") + python_name(dtype); });
  dtypes.def_prop_ro("itemsize", &size_of, "The bytes of one element.");

  module.def("_float_traits", [](DType dtype) {
    const DTypeTraits traits = traits_of(dtype);
    return nb::typed<nb::tuple, double, int, int>(
        nb::make_tuple(traits.highest, traits.exponent_bits, traits.fraction_bits));
  });
}

}  // namespace giz::python
