// Learning how the program ends.
#pragma once

namespace giz::core {

/// std::atexit for one handler, which is told the exit status, or 0 where the system does not say. False on failure.
[[nodiscard]] bool call_at_exit(void (*handler)(int status));

}  // namespace giz::core
