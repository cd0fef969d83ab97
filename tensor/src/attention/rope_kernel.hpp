// Running the rotation of rope. The arguments have been checked.
#pragma once

#include <giz/array/attention.hpp>

#include "tensor/src/attention/cache_arguments.hpp"

namespace giz::tensor::attention {

struct Rotation {
  const Rope& options;
  /// x has elements.
  Array x, result;
  /// Empty handles where there are no caches, or the options have none.
  Array keys = {}, values = {}, pages = {}, key_scales = {}, value_scales = {};
  Extents steps = {};
};

void run_rope(const Rotation& rotation);

}  // namespace giz::tensor::attention
