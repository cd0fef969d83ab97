// How errors leave the plugin.
#pragma once

#include <giz/error.hpp>
#include <giz/plugin/status.hpp>
#include <memory>
#include <utility>

namespace giz::cpu {

/// Runs `body`, and gives what it throws as a failure.
template <class F>
plugin::Status as_status(F&& body) noexcept {
  return plugin::guarded([&]() -> plugin::Status {
    using plugin::FailureKind;
    try {
      body();
      return {};
    } catch (const GpuError& error) {
      switch (error.kind()) {
        case GpuError::Kind::memory: return plugin::fail(FailureKind::memory, error.what());
        case GpuError::Kind::unavailable: return plugin::fail(FailureKind::unavailable, error.what());
        case GpuError::Kind::usage: return plugin::fail(FailureKind::usage, error.what());
        case GpuError::Kind::compile: return plugin::fail(FailureKind::compile, error.what());
        default: return plugin::fail(FailureKind::driver, error.what(), error.call(), error.code());
      }
    }
  });
}

/// Makes an object for the core, which will destroy it.
template <class T, class Interface, class... Args>
plugin::Status hand_over(Interface*& made, Args&&... arguments) noexcept {
  return as_status([&] { made = std::make_unique<T>(std::forward<Args>(arguments)...).release(); });
}

}  // namespace giz::cpu
