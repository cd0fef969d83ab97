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
  /// Nor any other dtype. Every target has boolean, i32, u32 and f32. f64 needs i64 and IEEE's arithmetic, and a
  /// program that uses it is refused where it is missing. The core does without the rest:
  /// - i16 and u64 always become u16 and i64, which have their bits.
  /// - i64 values become pairs of 32-bit words, an index is the lower word, and a buffer has at most 2 GiB.
  /// - Narrow floats are moved as u16 or u8, and converted with integer operations.
  /// - i8, u8 and u16 are listed together, and narrow floats need them. Without them memory is reached in whole words,
  ///   and narrow stores are atomic. A word may then be loaded while a compare_exchange changes its other bytes.
  DTypes dtypes = {DType::boolean, DType::i8,  DType::u8,  DType::u16,  DType::i32,
                   DType::u32,     DType::i64, DType::f16, DType::bf16, DType::f32};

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
  MatrixUnit matrix_units[64] = {};

  /// Whether Buffer::address gives one.
  bool has_addresses = false;
  /// Whether several buffers may share one allocation.
  bool splits_allocations = true;
  /// Whether f32 arithmetic is IEEE's, subnormals and `fma` included, and whether `fma` at least rounds once.
  bool exact_f32 = true, has_fused_fma = true;
  /// For a target without narrow types whose hardware converts f16 all the same. It is then handed f16 only in pairs,
  /// between a cast to or from f32 and a bitcast from or to one u32.
  bool converts_f16_pairs = false;
  /// Without it, every atomic that the plugin is handed is relaxed.
  bool has_ordered_atomics = false;
  /// Whether the workgroups that Kernel::slots counts may wait for each other.
  bool has_forward_progress = false;
  /// Ends the struct with no padding, in which a later field would be overwritten.
  bool reserved = false;

  /// Whether there are values of 8 and 16 bits.
  [[nodiscard]] constexpr bool has_narrow_types() const { return dtypes.has(DType::u8); }
  /// The same target with the units turned off for which `is_off(unit)` holds.
  template <class F>
  [[nodiscard]] constexpr TargetInfo without_units(F is_off) const {
    TargetInfo fewer = *this;
    fewer.matrix_unit_count = 0;
    for (std::int32_t at = 0; at < matrix_unit_count; ++at)
      if (!is_off(matrix_units[at])) fewer.matrix_units[fewer.matrix_unit_count++] = matrix_units[at];
    return fewer;
  }
};

}  // namespace giz::ir
