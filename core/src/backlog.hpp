// For a host that may not block in the driver, as one that must answer signals.
#pragma once

#include <giz/gpu.hpp>

#include <functional>

namespace giz::library {

/// The work queued so far: in the thread's queue, or in all.
enum class Backlog : std::uint8_t { of_queue, of_device };

/// A test of whether that work is done, which never waits for it. Inside `record`, where no wait is allowed, it is
/// true. It must not outlive the device.
[[nodiscard]] std::function<bool()> watch_backlog(const Gpu& gpu, Backlog backlog);

}  // namespace giz::library
