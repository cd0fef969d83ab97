// The plugin's own settings.
#pragma once

#include <optional>
#include <string>

#include "plugins/common/src/settings.hpp"

namespace giz::webgpu {

struct Options {
  /// Throws `usage` for a value that it cannot read.
  [[nodiscard]] static Options read(const OwnSettings& settings);

  std::string library = {};
  bool trust_version = false;
  bool low_power = false;
  bool adapter_limits = true, f16 = true, subgroups = true;
  /// Unset, only a real GPU has them: software takes minutes to compile a product for its own.
  std::optional<bool> matrices = {};
  /// Dispatches in one submit.
  int batch = 64;
  /// For a borrowed device, which cannot say what it is.
  std::string name = "borrowed WebGPU device";
};

}  // namespace giz::webgpu
