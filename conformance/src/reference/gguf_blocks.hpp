// GGUF's blocks as they lie in a file, and their values on the host.
#pragma once

#include <giz/array.hpp>

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

struct GgufWeight {
  Quantized packed;
  /// f32.
  Tensor values;
};

/// Random bytes of that type, but for scales that keep the values near 1.
[[nodiscard]] GgufWeight random_gguf_weight(Trial& trial, std::string_view type, const Shape& shape);

}  // namespace giz::conformance
