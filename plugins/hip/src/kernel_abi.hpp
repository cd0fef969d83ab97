// What the printer and the launcher agree on.
//
// A kernel's parameters are its buffers, its scalars, and last the number of workgroups as an i32.
#pragma once

#include <cstdint>

namespace giz::hip {

/// HIP counts the threads along one axis of a grid in 32 bits. So a run with more workgroups than this lies in rows of
/// this many, and those of the last row that are past its end return at once.
inline constexpr std::int64_t blocks_in_row = 1 << 21;

}  // namespace giz::hip
