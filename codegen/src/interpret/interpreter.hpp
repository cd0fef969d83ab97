// The interpreter, which defines what a program means.
#pragma once

#include <giz/ir/program.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace giz::ir {

class Observer;

struct HostRun {
  int subgroup_size = 1;
  std::int64_t blocks = 1;
  std::span<const std::span<std::byte>> buffers = {};
  std::span<const std::uint64_t> scalars = {};
  /// Hears of every access and every wait, if it is set.
  Observer* observer = nullptr;
  /// The grid's sizes along y and z, which divide `blocks`.
  std::int64_t grid_y = 1, grid_z = 1;
};

/// Runs a verified program, lowered or not, on the calling thread. Throws a `fault` for a failed `require`, a deadlock,
/// a barrier or subgroup operation that some threads miss, or an access outside memory, which touches nothing. Only a
/// lowered program prints.
void interpret(const Program& program, const HostRun& run);

}  // namespace giz::ir
