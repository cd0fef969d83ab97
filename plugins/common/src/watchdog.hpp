// What to tell the user whose GPU Windows has reset.
#pragma once

#include <string_view>

namespace giz {

/// Drivers report that reset under several errors, which have other causes too.
inline constexpr std::string_view windows_watchdog_advice =
    "Windows resets a GPU that one kernel keeps busy for 2 seconds. If that was the cause, split the work, or raise "
    "TdrDelay in the registry. GIZLANG_DEVICE=check finds a fault in a kernel";

}  // namespace giz
