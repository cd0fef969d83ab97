// Aligned host memory. It comes from the C library, so that memory checkers know its bounds.
#include "plugins/cpu/src/host/allocation.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "codegen/src/support/fail.hpp"

namespace giz::cpu {

void FreeAllocation::operator()(std::byte* memory) const { std::free(memory); }

Allocation allocate_host(std::int64_t bytes) {
  constexpr std::size_t least_alignment = 1024, huge_page = std::size_t{2} << 20;
  const auto size = static_cast<std::size_t>(bytes);
  void* memory = nullptr;
  if (posix_memalign(&memory, size >= huge_page ? huge_page : least_alignment, size) != 0)
    throw_error(GpuError::Kind::memory, "the system refused {} bytes", bytes);
#ifdef MADV_HUGEPAGE
  if (size >= huge_page) madvise(memory, size, MADV_HUGEPAGE);  // Only a hint, so a failure does not matter.
#endif
  return Allocation(static_cast<std::byte*>(memory));
}

}  // namespace giz::cpu
