#include "core/src/system/exit_status.hpp"

#include <cstdlib>

namespace giz::core {

bool call_at_exit(void (*handler)(int status)) {
  static void (*kept)(int) = nullptr;
  kept = handler;
#ifdef __GLIBC__
  return on_exit([](int status, void*) { kept(status); }, nullptr) == 0;
#else
  return std::atexit([] { kept(0); }) == 0;
#endif
}

}  // namespace giz::core
