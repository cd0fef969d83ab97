// Which of macOS's pages a program can still have.
#pragma once

#include <cstdint>

namespace giz::cpu {

/// From a `vm_statistics64`: the pages that are free, and those that the system empties when they are wanted, which are
/// cached files, active or not, and purgeable memory. Pages read ahead are in both the free count and that of files.
template <class Statistics>
[[nodiscard]] std::int64_t available_pages(const Statistics& pages) {
  return std::int64_t{pages.free_count} - pages.speculative_count + pages.external_page_count + pages.purgeable_count;
}

}  // namespace giz::cpu
