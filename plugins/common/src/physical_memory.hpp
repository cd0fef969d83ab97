// How much memory the machine has.
#pragma once

#include <cstdint>

namespace giz {

[[nodiscard]] std::int64_t physical_memory_bytes();

}  // namespace giz
