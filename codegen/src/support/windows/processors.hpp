// How many processors Windows lets this process use.
#pragma once

#include <windows.h>

#include <bit>

namespace giz::win32 {

/// A mask covers one group of up to 64. A process that may use all of its group is taken to have the others too.
[[nodiscard]] inline int usable_processors() {
  DWORD_PTR own = 0, all = 0;
  const bool is_confined = GetProcessAffinityMask(GetCurrentProcess(), &own, &all) != 0 && own != all;
  return is_confined ? std::popcount(own) : static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

}  // namespace giz::win32
