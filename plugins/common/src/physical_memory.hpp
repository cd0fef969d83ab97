// How much memory the machine has.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace giz {

[[nodiscard]] inline std::int64_t physical_memory_bytes() {
  return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
}

}  // namespace giz
