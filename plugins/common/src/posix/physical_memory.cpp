#include "plugins/common/src/physical_memory.hpp"

#include <unistd.h>

namespace giz {

std::int64_t physical_memory_bytes() { return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

}  // namespace giz
