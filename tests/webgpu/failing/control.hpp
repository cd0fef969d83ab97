// How a test steers the library that stands between the plugin and the real wgpu-native.
//
// It passes every call on, and makes one fail by spoiling an argument. So the error is the real library's, as is its
// abort if the plugin lets that error go uncaught or submits work that had one.
#pragma once

#include <optional>
#include <string>

namespace giz::webgpu::failing {

/// One thread at a time may use it and the library.
struct Control {
  static constexpr char symbol[] = "failing_wgpu_control";

  /// Set it before the first call.
  std::string real_library;
  /// Of the calls that can be spoiled.
  std::optional<int> successes_before_failure;
  /// Whether errors are filed under a lack of memory.
  bool lacks_memory = false;
  /// Those to instances and adapters, which last as long as the process, do not count.
  int device_references = 0, other_references = 0;
};

}  // namespace giz::webgpu::failing
