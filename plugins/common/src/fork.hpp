// Noticing a fork, after which a GPU driver must not be called at all.
#pragma once

namespace giz {

/// Call it once the driver has started. Calling it again changes nothing.
void watch_for_forks();
/// Whether this process is a fork of one that had called `watch_for_forks`.
[[nodiscard]] bool in_forked_child() noexcept;

}  // namespace giz
