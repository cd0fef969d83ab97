// Copies between the host and the device, in the order of the thread's queue.
#pragma once

#include <span>

#include "core/src/device/device.hpp"

namespace giz::core {

/// Each place lies in `block`. `from` has its size, and is free again on return.
void write(Device& device, Block& block, const Place& to, const std::byte* from);
/// The same for at most one staging chunk of bytes, which `fill` puts straight into it.
void write_staged(Device& device, Block& block, const Place& to, detail::Callback<void(std::span<std::byte>)> fill);
/// What every copy starts with: it comes after all other work and copies that it conflicts with.
void order_copy(Device& device, Turn& turn, Block& block, const Place& place, bool writes);
/// Throws no fault.
void read(Device& device, Block& block, const Place& from, std::byte* to);
/// What every download ends with: it is counted, and throws the faults of its data and of the thread.
void end_download(Device& device, const Buffer& from);
/// What every write of the user's starts with. `to` is exactly what it fills.
void begin_write(Device& device, const Buffer& to);

}  // namespace giz::core
