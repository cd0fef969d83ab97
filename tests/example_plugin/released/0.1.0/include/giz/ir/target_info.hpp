// A plugin's statement of what it can run, as plain data.
#pragma once

#include <giz/ir/ops.hpp>
#include <giz/matrix_unit.hpp>

#include <cstdint>

namespace giz::ir {

/// The core lowers every program to this, and derives the public `Target` from it; see there for the shared fields.
/// The defaults describe a device with the plain tier alone.
struct TargetInfo {
  std::uint32_t size = sizeof(TargetInfo);
  /// What `describe` takes to give this target.
  char arch[60] = {};
  /// The plugin is handed no other operation.
  OpSet ops = OpSet{}.with(Tier::plain);

  // The limits of a run.
  std::int32_t subgroup_size = 1;
  std::int32_t max_threads = 1024;
  std::int32_t max_cluster = 1;
  std::int32_t max_buffers = 64;
  std::int64_t shared_bytes = 49152;
  std::int64_t max_blocks = INT32_MAX;
  std::int64_t max_buffer_bytes = INT64_MAX;

  // What schedules are chosen by. Only the first `matrix_unit_count` units count.
  std::int32_t compute_units = 1;
  std::int32_t vector_bytes = 0, vector_registers = 0;
  std::int32_t matrix_unit_count = 0;
  std::int64_t l1_bytes = 0, l2_bytes = 0;
  MatrixUnit matrix_units[8] = {};

  /// Without it, i64 values become pairs of 32-bit words, an index is the lower word, and a buffer has at most 2 GiB.
  bool has_i64 = true;
  /// Without them, those floats are moved as u16 and converted with integer operations.
  bool has_f16 = true, has_bf16 = true;
  /// Without it, there are no 8- and 16-bit values: memory is reached in whole words, and narrow stores are atomic.
  /// A word may then be loaded while another thread's compare_exchange changes its other bytes.
  bool has_narrow_types = true;
  /// Whether Buffer::address gives one.
  bool has_addresses = false;
  /// Whether several buffers may share one allocation.
  bool splits_allocations = true;
  /// Whether f32 arithmetic is IEEE's, subnormals and `fma` included.
  bool exact_f32 = true;
  /// For a target without narrow types whose hardware converts f16 all the same. It is then handed f16 only in pairs,
  /// between a cast to or from f32 and a bitcast from or to one u32.
  bool converts_f16_pairs = false;
};

}  // namespace giz::ir
