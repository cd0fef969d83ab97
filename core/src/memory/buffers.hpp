// Making buffers for the calling thread.
#pragma once

#include "core/src/device/handles.hpp"

namespace giz::core {

enum class Purpose {
  result,
  /// Counts in neither `used` nor `peak`.
  scratch,
  /// Is filled at once. A recording keeps it, and never gives its memory to another buffer.
  upload,
};

[[nodiscard]] Buffer make_buffer(Device& device, std::int64_t bytes, Purpose purpose);

}  // namespace giz::core
