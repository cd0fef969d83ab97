#include "plugins/cpu/src/host/allocation.hpp"

#include <malloc.h>

#include "codegen/src/support/fail.hpp"

namespace giz::cpu {

void FreeAllocation::operator()(std::byte* memory) const { _aligned_free(memory); }

Allocation allocate_host(std::int64_t bytes) {
  constexpr std::size_t alignment = 1024;
  void* const memory = _aligned_malloc(static_cast<std::size_t>(bytes), alignment);
  if (memory == nullptr) throw_error(GpuError::Kind::memory, "the system refused {} bytes", bytes);
  return Allocation(static_cast<std::byte*>(memory));
}

}  // namespace giz::cpu
