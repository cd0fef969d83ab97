// Running the rotation of rope. The arguments have been checked.
#pragma once

#include <giz/array/attention.hpp>

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// `arrays` is x, which has elements, and the result, and then the keys and the values if there are caches.
void run_rope(List<const ArrayData*> arrays, const Rope& options);

}  // namespace giz::tensor
