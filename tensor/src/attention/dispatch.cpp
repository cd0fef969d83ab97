// Choosing how attention runs. Every choice here decides bits, so none is left to the tuner.
#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/attention/launch.hpp"
#include "tensor/src/attention/parameters.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz::tensor::attention {
namespace {

std::string key_of(const Tiling& tiling) {
  std::string text = formatted("{}x{}x{}", tiling.rows, tiling.keys, tiling.width);
  if (tiling.value_width != tiling.width) append_formatted(text, "x{}", tiling.value_width);
  append_formatted(text, ".t{}", tiling.threads);
  if (tiling.column_parts > 1) append_formatted(text, ".c{}", tiling.column_parts);
  if (tiling.key_parts > 1) append_formatted(text, ".p{}", tiling.key_parts);
  if (tiling.stages > 1) append_formatted(text, ".s{}", tiling.stages);
  if (!tiling.is_persistent()) return text;
  return formatted("{}.q{}r{}{}{}", text, tiling.query_stages, tiling.resident, tiling.tma_loads ? "" : ".copies",
                   tiling.tma_stores ? "" : ".direct");
}

std::string key_of(const Variant& variant) {
  std::string text;
  const auto add = [&](bool holds, std::string_view word) {
    if (holds) append_formatted(text, ".{}", word);
  };
  add(variant.cache_dtype != variant.dtype, name_of(variant.cache_dtype));
  add(variant.queries != Extent::whole, variant.is_ragged() ? "query_offsets" : "query_lengths");
  add(variant.keys != Extent::whole, variant.keys == Extent::offsets ? "key_offsets" : "key_lengths");
  add(variant.page_run > 0, formatted("pages{}", variant.page_run));
  add(variant.has_window, "window");
  add(variant.bit_masks > 0, formatted("masks{}", variant.bit_masks));
  add(variant.has_bias, variant.bias_has_cells ? "bias" : "dense_bias");
  add(variant.has_soft_cap, "cap");
  add(variant.has_key_scales, "key_scales");
  add(variant.has_value_scales, "value_scales");
  if (variant.sink_dtype) add(true, formatted("sinks_{}", name_of(*variant.sink_dtype)));
  add(variant.fast, variant.defers_scale ? "fast" : "fast_scaled");
  if (variant.score != nullptr) add(true, variant.score->key());
  return text;
}

struct AttentionKernel {
  const Mainloop* mainloop;
  Variant variant;
  Tiling tiling;

  auto operator<=>(const AttentionKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.sdpa.{}.{}.{}{}", mainloop->name, name_of(variant.dtype), key_of(tiling), key_of(variant));
  }
  [[nodiscard]] int threads(const Target& /*target*/) const { return tiling.threads; }
  void record(Builder& k, const Target& target, ParameterList<Call>& list) const {
    mainloop->record(Parameters(k, target, variant, tiling, list));
  }
};

AttentionKernel choose_kernel(const Gpu& gpu, const Problem& problem) {
  for (const Mainloop* mainloop :
       {&multistage_mainloop, &simd_gemv_mainloop, &simd_mainloop, &simt_mainloop, &gemv_mainloop})
    if (const std::optional<Tiling> tiling = mainloop->tiling(gpu.target(), problem.variant, problem.sizes))
      return {mainloop, problem.variant, *tiling};
  throw_unavailable("sdpa: no mainloop suits {}:{}", gpu.kind(), gpu.arch());
}

std::int64_t count_wanted_tiles(const Target& target, const Problem& problem, const Tiling& tiling) {
  if (target.is_processor()) return 64;
  if (tiling.rows > 32 || tiling.key_parts > 1) return full_wave;
  // Small workgroups share a compute unit, and unequal batches even out only over several waves of them.
  if (has_unequal_keys(problem.variant, problem.sizes)) return 12 * full_wave;
  // A lone subgroup without stages has few reads in flight.
  return (tiling.stages == 1 && tiling.threads <= target.subgroup_size ? 16 : 4) * full_wave;
}

/// How many workgroups share the keys of one tile of rows.
std::int64_t count_splits(const Target& target, const Problem& problem, const Tiling& tiling) {
  const Sizes& sizes = problem.sizes;
  // A workgroup with several teams reads this many elements of the keys sooner than a second kernel could start.
  constexpr std::int64_t quick_read = 1 << 15;
  if (sizes.batch_invariant || (tiling.key_parts > 1 && sizes.usual_keys * tiling.width <= quick_read)) return 1;
  const std::int64_t tiles =
      sizes.batches * sizes.key_heads * ceil_div(sizes.rows(), tiling.rows) * tiling.column_parts;
  // With four keys or more for each row, the records stay a fraction of the keys and values.
  const std::int64_t fewest_keys = std::max<std::int64_t>({128, tiling.keys, 4 * sizes.rows()});
  const std::int64_t wanted = count_wanted_tiles(target, problem, tiling) / tiles;
  return std::max<std::int64_t>(1, std::min(wanted, sizes.usual_keys / fewest_keys));
}

/// The bias itself if TMA can read it, or else a copy of what it does not repeat.
Array aligned_bias(const Array& bias) {
  const ArrayData& data = data_of(bias);
  ArrayData own = data, in_runs = data;
  in_runs.shape[3] = round_up(data.size(3), run_length);
  if (lies_in_vectors(in_runs, run_length)) return bias;
  for (std::size_t axis = 0; axis < 3; ++axis)
    if (data.strides[axis] == 0) own.shape[axis] = in_runs.shape[axis] = 1;
  const ArrayData copy = narrowed(data_of(new_array("sdpa", data.gpu, data.dtype, in_runs.shape)), 3, 0, data.size(3));
  copy_elements(copy, own);
  return make_array(broadcast(copy, data.shape));
}

/// Each tile of rows converts the 8-bit keys that it reads, so for many tiles a copy is cheaper. That is unless only
/// the device knows how much of the cache is in use.
void widen_cache_for_many_rows(Problem& problem) {
  constexpr std::int64_t many_rows = 512;
  Variant& variant = problem.variant;
  const Sizes& sizes = problem.sizes;
  if (variant.cache_dtype == variant.dtype || !variant.fast || variant.keys != Extent::whole || variant.page_run > 0 ||
      sizes.batch_invariant || sizes.rows() < many_rows || sizes.usual_keys < sizes.keys)
    return;
  problem.k = problem.k.cast(variant.dtype).contiguous();
  problem.v = problem.v.cast(variant.dtype).contiguous();
  variant.cache_dtype = variant.dtype;
}

void run_persistent(const Gpu& gpu, Problem& problem, const Tiling& tiling) {
  if (problem.variant.has_bias) problem.bias = aligned_bias(problem.bias);
  const std::int64_t tiles = count_tiles(problem.variant, problem.sizes, tiling);
  const std::int64_t blocks = std::min(tiles, std::int64_t{tiling.resident} * gpu.target().compute_units);
  launch(gpu, AttentionKernel{&warp_specialized_mainloop, problem.variant, tiling}, blocks,
         Call{.problem = problem, .records = {}, .blocks = blocks});
}

}  // namespace

void run(Problem problem) {
  widen_cache_for_many_rows(problem);
  const ArrayData& output = data_of(problem.output);
  const Gpu& gpu = output.gpu;
  const AttentionKernel spec = choose_kernel(gpu, problem);
  const std::int64_t splits = count_splits(gpu.target(), problem, spec.tiling);
  if (splits == 1)
    if (const auto tiling = warp_specialized_mainloop.tiling(gpu.target(), problem.variant, problem.sizes))
      return run_persistent(gpu, problem, *tiling);

  const std::int64_t record_bytes = size_of(DType::f32) * (output.size(3) + record_tail);
  const std::int64_t tiles = count_tiles(problem.variant, problem.sizes, spec.tiling) * splits;
  Call call = {problem, output.buffer, splits};
  if (splits > 1) call.records = library::result(gpu, output.span() / output.size(3) * splits * record_bytes);
  for (; call.first_tile < tiles; call.first_tile += call.blocks) {
    call.blocks = blocks_for(gpu.target(), tiles - call.first_tile);
    launch(gpu, spec, call.blocks, call);
  }
  if (splits > 1) merge_splits(output, call.records, splits);
}

}  // namespace giz::tensor::attention
