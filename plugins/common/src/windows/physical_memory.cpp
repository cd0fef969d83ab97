#include "plugins/common/src/physical_memory.hpp"

#include <windows.h>

namespace giz {

std::int64_t physical_memory_bytes() {
  MEMORYSTATUSEX status = {};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<std::int64_t>(status.ullTotalPhys);
}

}  // namespace giz
