#include "python/src/bindings.hpp"

namespace giz::python {

void bind_kernels(nb::module_&) {}

}  // namespace giz::python
