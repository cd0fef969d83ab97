// The interpreter, which defines what a program means.
#pragma once

#include <giz/ir/program.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace giz::ir {

struct HostRun {
  int subgroup_size = 1;
  std::int64_t blocks = 1;
  std::span<const std::span<std::byte>> buffers = {};
  std::span<const std::uint64_t> scalars = {};
};

/// Runs a verified program, lowered or not, on the calling thread. Throws a `fault` for a failed `require`, a deadlock
/// or an access outside memory, which touches nothing.
void interpret(const Program& program, const HostRun& run);

}  // namespace giz::ir
