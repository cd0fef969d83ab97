// What plugins do while they look for a device.
#pragma once

#include <giz/plugin/entry.hpp>

#include <string>

#include "plugins/common/src/failure.hpp"

namespace giz {

/// Empty when it is not set.
[[nodiscard]] inline std::string setting_text(const plugin::Settings* settings, const char* key) {
  const char* const value = settings != nullptr ? settings->get(key) : nullptr;
  return value != nullptr ? value : "";
}

/// Until a device is open, whatever the driver refuses means that there is none to be had.
template <class F>
Status while_opening(F&& body) noexcept {
  return as_status([&] {
    try {
      body();
    } catch (Failed& failed) {
      if (failed.kind != FailureKind::usage) failed.kind = FailureKind::unavailable;
      throw;
    }
  });
}

}  // namespace giz
