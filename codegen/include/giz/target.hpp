// What a device can do.
#pragma once

#include <giz/matrix_unit.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace giz {

/// A device's limits and capabilities. Kernels choose their schedule from these, never from `kind` or `arch`.
struct Target {
  /// The plugin's name and the instruction set, such as "cuda" and "sm_90".
  std::string kind = {}, arch = {};
  /// Threads that run in step; 1 where that is not fixed.
  int subgroup_size = 1;
  /// The most threads and workgroup memory of one workgroup.
  int max_threads = 0;
  std::int64_t shared_bytes = 0;
  /// Tiled views, with `tensor_load` and `tensor_store`.
  bool has_tma = false;

  /// `copy_async` overlaps other work. It is a plain copy elsewhere.
  bool has_async_copy = false;
  /// Arrival barriers and `barrier_among`, with which subgroups can take different roles.
  bool has_roles = false;
  /// `set_registers` moves registers between roles.
  bool has_register_budgets = false;
  /// `await_grid` lets a kernel start before the last one has ended.
  bool has_early_start = false;
  /// The most workgroups in a cluster; 1 without clusters.
  int max_cluster = 1;
  /// Fastest first.
  std::vector<MatrixUnit> matrix_units = {};

  /// Multiprocessors or cores. A GPU may split a sum by it, but no result on a processor depends on it.
  int compute_units = 1;
  /// For a processor whose best schedule is one thread using wide vectors: the size and number of its vector registers.
  /// 0 on a GPU.
  int vector_bytes = 0, vector_registers = 0;
  /// The data caches of one compute unit, or 0 where they are unknown.
  std::int64_t l1_bytes = 0, l2_bytes = 0;

  /// The most workgroups and buffers of one run, and the largest buffer.
  std::int64_t max_blocks = 0;
  int max_buffers = 0;
  std::int64_t max_buffer_bytes = 0;
  /// Buffers have addresses, as `Buffer::address` and `Gpu::launch` need.
  bool has_addresses = false;
  /// Memory takes 8- and 16-bit stores. Without them, one store to part of a word makes all of a kernel's accesses to
  /// that buffer atomic, and slower.
  bool has_narrow_stores = true;
  /// f32 arithmetic is IEEE's, subnormals and `fma` included, and so gives the same bits as on other such devices.
  bool exact_f32 = true;
  /// `fma` rounds once. Without it the product is rounded before the sum, and `exact_f32` is false.
  bool has_fused_fma = true;

  /// Kernels and arrays can have f64, whose arithmetic is then IEEE's.
  bool has_f64 = false;
  /// Atomics take a MemoryOrder, with which one workgroup can hand its stores to another.
  bool has_ordered_atomics = false;
  /// The workgroups of a run of at most `Gpu::slots` all make progress, and so may wait for each other.
  bool has_forward_progress = false;
  /// `dot_bytes` takes an instruction or a few, and not a dozen.
  bool has_byte_dots = false;
  /// A processor's units, for `multiply_in_memory`.
  std::vector<MatrixUnit> memory_units = {};

  /// Whether its best schedule is one thread with wide vectors, and not a GPU's many narrow ones.
  [[nodiscard]] bool is_processor() const { return vector_bytes > 0; }
};

}  // namespace giz
