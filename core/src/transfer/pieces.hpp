// Sharing the pieces of a large copy among threads.
#pragma once

#include "core/src/device/device.hpp"

namespace giz::core {

/// One thread moves a few GB/s through host memory, and this many fill the bus even on a busy host.
inline constexpr std::int64_t most_copying_threads = 12;

/// Calls `copy` once for each piece from 0 to `count`, on up to `threads` threads, which take the caller's mode and
/// queue. With one thread the pieces go in order. After an exception no more begin, and the first is thrown when all
/// have ended.
void copy_pieces(Device& device, std::int64_t count, std::int64_t threads, detail::Callback<void(std::int64_t)> copy);

}  // namespace giz::core
