// What checking a fast path found.
#pragma once

#include <string>

namespace giz::core {

struct PathVerdict {
  /// A matrix unit or an async path, in words.
  std::string path = {};
  /// Why the device does without it. Empty if it is right.
  std::string problem = {};
};

}  // namespace giz::core
