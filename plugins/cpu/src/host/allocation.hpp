// Aligned host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace giz::cpu {

struct FreeAllocation {
  void operator()(std::byte* memory) const;
};
using Allocation = std::unique_ptr<std::byte, FreeAllocation>;

/// Aligned to 1024 bytes, and on Linux in huge pages if it is large. Throws `memory` if the system refuses.
[[nodiscard]] Allocation allocate_host(std::int64_t bytes);

}  // namespace giz::cpu
