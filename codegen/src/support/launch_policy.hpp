// How std::async starts work that may as well run later, on the thread that asks for it.
#pragma once

#include <future>

#include "codegen/src/support/browser.hpp"

namespace giz {

/// libc++ hangs if it tries a thread and gets none.
inline constexpr std::launch on_any_thread =
    in_browser ? std::launch::deferred : std::launch::async | std::launch::deferred;

}  // namespace giz
