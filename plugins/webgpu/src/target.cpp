#include "plugins/webgpu/src/target.hpp"

#include <algorithm>
#include <giz/plugin/status.hpp>
#include <thread>

#include "plugins/webgpu/src/wgsl/matrices.hpp"

namespace giz::webgpu {
namespace {

/// The driver picks a size for each kernel. This is one that divides whatever it picks.
int dependable_subgroup_size(const Adapter& adapter, int seen) {
  constexpr std::uint32_t intel = 0x8086, not_known = 0;
  if (adapter.least_subgroup_size > 0) return std::min({seen, adapter.least_subgroup_size, 32});
  // Intel's run from 8 to 32, and AMD's are 32 or 64.
  return std::min(seen, adapter.vendor_id == intel || adapter.vendor_id == not_known ? 8 : 32);
}

/// WebGPU does not say. The guess decides the tilings that the tuner tries, and where K is split.
int likely_compute_units(const Adapter& adapter) {
  if (adapter.type == wgpu::AdapterType::cpu) return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return adapter.type == wgpu::AdapterType::discrete ? 128 : 16;
}

void set_limits(ir::TargetInfo& target, const wgpu::Limits& limits) {
  // An index is 32 bits, and a buffer is bound whole.
  const std::uint64_t bytes = std::min({limits.storage_binding_bytes, limits.buffer_bytes, std::uint64_t{INT32_MAX}});
  target.max_buffer_bytes = static_cast<std::int64_t>(bytes - bytes % 256);
  target.max_threads = static_cast<int>(std::min({limits.workgroup_threads, limits.workgroup_size[0], 1024U}));
  target.max_buffers = static_cast<int>(std::min(limits.storage_buffers, 64U));
  target.shared_bytes = limits.workgroup_bytes;
}

}  // namespace

ir::TargetInfo baseline_target() {
  ir::TargetInfo target = {.max_threads = 256, .max_buffers = 8, .shared_bytes = 16384, .max_buffer_bytes = 128 << 20};
  plugin::set_text(target.arch, architecture);
  target.ops = target.ops.with({ir::Op::fast_exp2, ir::Op::fast_log2, ir::Op::fast_reciprocal, ir::Op::fast_rsqrt});
  target.dtypes = {DType::boolean, DType::i32, DType::u32, DType::f32};
  target.splits_allocations = false;
  target.exact_f32 = false;
  return target;
}

ir::TargetInfo target_on(const Adapter& adapter, const wgpu::Limits& limits, const Findings& findings,
                         const Options& options) {
  ir::TargetInfo target = baseline_target();
  const ir::TargetInfo baseline = target;
  set_limits(target, limits);
  if (!options.adapter_limits) {  // A borrowed device has its own, whatever is asked for.
    target.max_buffer_bytes = std::min(target.max_buffer_bytes, baseline.max_buffer_bytes);
    target.max_threads = std::min(target.max_threads, baseline.max_threads);
    target.max_buffers = std::min(target.max_buffers, baseline.max_buffers);
    target.shared_bytes = std::min(target.shared_bytes, baseline.shared_bytes);
  }
  target.compute_units = likely_compute_units(adapter);
  target.has_fused_fma = findings.fuses_fma;
  target.converts_f16_pairs = options.f16 && findings.converts_f16;
  if (options.subgroups && findings.subgroup_size > 1) {
    target.subgroup_size = dependable_subgroup_size(adapter, findings.subgroup_size);
    target.ops = target.ops.with(ir::Tier::subgroup);
  }
  // A unit's threads are one of the hardware's subgroups, so those must have one size.
  const bool suits_matrices = target.converts_f16_pairs && target.subgroup_size == adapter.most_subgroup_size;
  if (findings.matrix_side > 0 && suits_matrices && options.matrices.value_or(adapter.type != wgpu::AdapterType::cpu)) {
    target.ops = target.ops.with(ir::Tier::matrix);
    target.matrix_units[target.matrix_unit_count++] = wgsl::matrix_unit(findings.matrix_side);
    target.shared_bytes -= wgsl::bytes_kept_for_matrices;
  }
  return target;
}

}  // namespace giz::webgpu
