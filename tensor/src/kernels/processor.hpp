// Telling processors from GPUs.
#pragma once

#include <giz/target.hpp>

namespace giz::tensor {

/// Whether its best schedule is one thread with wide vectors, and not a GPU's many narrow ones.
[[nodiscard]] inline bool is_processor(const Target& target) { return target.vector_bytes > 0; }

}  // namespace giz::tensor
