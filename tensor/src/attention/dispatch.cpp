// Choosing how attention runs. Every choice here decides bits, so none is left to the tuner.
#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tensor/src/attention/frame.hpp"
#include "tensor/src/kernels/find_kernel.hpp"

namespace giz::tensor::attention {
namespace {

struct AttentionKernel {
  const Schedule* schedule;
  Form form;
  Tiling tiling;

  auto operator<=>(const AttentionKernel&) const = default;

  [[nodiscard]] std::string key() const {
    std::string text = formatted("giz.sdpa.{}.{}.{}x{}x{}.t{}", schedule->name, name_of(form.dtype), tiling.rows,
                                 tiling.keys, tiling.width, tiling.threads);
    if (form.mask != MaskKind::none) text += form.mask == MaskKind::boolean ? ".mask" : ".added";
    if (form.has_lengths) text += ".lengths";
    if (form.fast) text += ".fast";
    return text;
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), tiling.threads, target);
    schedule->record(k, target, form, tiling);
    return k.finish();
  }
};

AttentionKernel choose_kernel(const Problem& problem) {
  const Gpu& gpu = problem.q.gpu;
  Form form = {.dtype = problem.q.dtype,
               .mask = MaskKind::none,
               .has_lengths = problem.key_lengths != nullptr,
               .fast = problem.q.dtype != DType::f32 && !gpu.exact()};
  if (problem.mask != nullptr) form.mask = problem.mask->dtype == DType::boolean ? MaskKind::boolean : MaskKind::added;
  for (const Schedule* schedule : {&matrix_schedule, &wide_schedule, &plain_schedule})
    if (const std::optional<Tiling> tiling = schedule->tiling(gpu.target(), form, problem.rows(), problem.depth()))
      return {schedule, form, *tiling};
  throw_unavailable("sdpa: no schedule suits {}:{}", gpu.kind(), gpu.arch());
}

/// How many workgroups share the keys of one tile of rows.
std::int64_t count_splits(const Problem& problem, const Tiling& tiling) {
  // Enough to fill a large device, though fixed, since the size of the device must not decide the bits.
  const std::int64_t wanted_tiles = problem.q.gpu.target().vector_bytes > 0 ? 64 : tiling.rows > 32 ? 128 : 512;
  const std::int64_t tiles = problem.k.size(0) * problem.k.size(1) * ceil_div(problem.rows(), tiling.rows);
  // With four keys or more for each row, the records stay a fraction of the keys and values.
  const std::int64_t fewest_keys = std::max<std::int64_t>(128, 4 * problem.rows());
  return std::max<std::int64_t>(1, std::min(wanted_tiles / tiles, problem.keys() / fewest_keys));
}

}  // namespace

void run(const Problem& problem) {
  const ArrayData& output = problem.output;
  const AttentionKernel spec = choose_kernel(problem);
  const Kernel& kernel = find_kernel(output.gpu, spec);
  const std::int64_t splits = count_splits(problem, spec.tiling);
  if (splits == 1) return Frame::launch(kernel, spec.tiling, problem, 1, output.buffer);

  const Buffer records = output.gpu.buffer(output.span() / problem.depth() * splits * (problem.depth() + record_tail));
  Frame::launch(kernel, spec.tiling, problem, splits, records);
  merge_splits(output, records, splits);
}

}  // namespace giz::tensor::attention
