// Aligned host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace giz::cpu {

struct FreeAllocation {
  void operator()(std::byte* memory) const { std::free(memory); }
};
using Allocation = std::unique_ptr<std::byte, FreeAllocation>;

/// Aligned to 1024 bytes, and in huge pages where it is large enough. Throws `memory` if the system refuses.
[[nodiscard]] Allocation allocate_host(std::int64_t bytes);

}  // namespace giz::cpu
