// Device addresses.
#pragma once

#include "plugins/common/src/streams/memory.hpp"
#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

using streams::address_of;

/// Some calls take device addresses as pointers.
[[nodiscard]] inline void* as_pointer(cu::Address address) { return reinterpret_cast<void*>(address); }

/// A usage error unless the context's GPU can reach that byte of the user's memory.
void require_reachable(DeviceContext& context, cu::Address address, const char* which_byte);

}  // namespace giz::cuda
