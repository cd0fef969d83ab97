// Running a program with every check on.
#pragma once

#include <giz/ir/program.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plugins/check/src/address_range.hpp"
#include "plugins/check/src/inspect/footprint.hpp"
#include "plugins/check/src/inspect/written_bytes.hpp"

namespace giz::check {

struct CheckedBuffer {
  std::span<std::byte> data;
  /// Null for memory that the device does not own, all of which counts as written.
  WrittenBytes* written = nullptr;

  [[nodiscard]] AddressRange range() const { return AddressRange::of(data); }
};

struct CheckedRun {
  int subgroup_size = 1;
  std::int64_t blocks = 1;
  std::vector<CheckedBuffer> buffers = {};
  std::span<const std::uint64_t> scalars = {};
  /// The kernel may start while the one before it still writes `previous_outputs`.
  bool starts_early = false;
  std::vector<AddressRange> previous_outputs = {};
  /// What copies on other queues may still be writing.
  std::vector<AddressRange> copy_targets = {};
  bool may_read_unwritten = false;
  /// Gets each access to a buffer, unless it is null.
  Footprint* footprint = nullptr;
};

/// Stops at the first `fault`, and throws it.
void run_checked(const ir::Program& program, const CheckedRun& run);

}  // namespace giz::check
