#include "tensor/src/product/launch.hpp"

#include <algorithm>
#include <tuple>

#include "codegen/src/support/fail.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/product/add_splits.hpp"
#include "tensor/src/product/parameters.hpp"

namespace giz::tensor::product {

std::string key_of(const Family& family, const KernelSpec& spec) {
  return formatted("giz.product.{}{}.{}", family.name, family.revision, spec.key());
}

Launcher::Launcher(const Gpu& gpu, const KernelSpec& spec, const Schedule& schedule)
    : spec_(schedule.spec_for(spec)),
      schedule_(schedule),
      main_(remembered_for_device(gpu, std::tuple(schedule.family, spec_, schedule.tiling),
                                  [&] { return compile(gpu, *schedule.family, spec_, schedule.tiling); })) {}

Launcher::Compiled Launcher::compile(const Gpu& gpu, const Family& family, const KernelSpec& spec,
                                     const Tiling& tiling) {
  const std::string key = formatted("{}.{}x{}x{}.{}x{}.s{}c{}{}r{}{}{}", key_of(family, spec), tiling.rows,
                                    tiling.columns, tiling.k, tiling.part_rows, tiling.part_columns, tiling.stages,
                                    tiling.cluster, tiling.multicast == Side::left ? "a" : "b", tiling.resident,
                                    tiling.ping_pong ? ".ping_pong" : "", tiling.swapped ? ".swapped" : "");
  Program program;
  const auto build = [&] { return program = family.build(gpu.target(), spec, tiling, key); };
  Compiled compiled = {library::compile(gpu, key, build),
                       std::make_shared<const ParameterList<Call>>(KernelParameters::list_for(spec, tiling))};
  if (!program) build();  // Another thread compiled it meanwhile.
  compiled.threads = program.threads();
  if (!family.persistent) return compiled;
  const std::int64_t slots = gpu.slots(compiled.kernel, compiled.threads);
  const std::int64_t clusters = (slots > 0 ? slots : gpu.target().compute_units) / tiling.cluster;
  compiled.most_blocks = std::max<std::int64_t>(clusters, 1) * tiling.cluster;
  return compiled;
}

void Launcher::launch(const Problem& problem, const Buffer& output) const {
  const auto& [left, right] = schedule_.copies;
  const Routes routes = route(problem, schedule_.tiling);
  if (!left && !right) return multiply(problem, routes, output);
  Problem aligned = problem;
  if (left)
    aligned.left = routes.order ? repack_in_order(problem, routes.order) : repack(problem.gpu, problem.left, *left);
  if (right) aligned.right = repack(problem.gpu, problem.right, *right);
  multiply(aligned, routes, output);
}

void Launcher::multiply(const Problem& problem, const Routes& routes, const Buffer& output) const {
  if (schedule_.decomposition == Decomposition::split_k) return split_k(problem, output);
  if (schedule_.decomposition == Decomposition::stream_k) return stream_k(problem, output);
  run_tiles({problem, output, {}, {.steps = schedule_.k_range / schedule_.tiling.k}, nullptr, routes}, 1);
}

/// Ranges that do not all fit the workspace go in passes. Each leaves its totals as the first range of the next.
void Launcher::split_k(const Problem& problem, const Buffer& output) const {
  const Sizes& sizes = problem.sizes;
  const std::int64_t range = schedule_.k_range, range_bytes = bytes_of_sums(spec_, sizes);
  const std::int64_t fitting = schedule_.ranges_in_workspace;
  const std::int64_t splits = giz::ceil_div(sizes.k, range), carried = splits > fitting ? 1 : 0;
  const std::int64_t in_pass = giz::ceil_div(splits, giz::ceil_div(splits, fitting - carried));
  const Buffer workspace = library::result(problem.gpu, (carried + in_pass) * range_bytes);
  for (std::int64_t first = 0; first < splits; first += in_pass) {
    const std::int64_t own = std::min(in_pass, splits - first), before = first > 0 ? 1 : 0;
    const Cuts cuts = {.steps = range / schedule_.tiling.k,
                       .k_begin = first * range,
                       .k_end = std::min((first + own) * range, sizes.k),
                       .splits = before + own};
    run_tiles({problem, workspace.view(before * range_bytes, own * range_bytes), {}, cuts}, own);
    if (first + own < splits) {
      carry_splits({problem, workspace, {}, cuts});
    } else {
      add_splits({problem, output, {}, cuts, &workspace}, Decomposition::split_k);
    }
  }
}

void Launcher::stream_k(const Problem& problem, const Buffer& output) const {
  const Stream stream(problem.gpu.target(), spec_, schedule_.tiling, problem.sizes);
  const Buffer workspace = library::result(problem.gpu, stream.most_splits() * bytes_of_sums(spec_, problem.sizes));
  const Cuts cuts = {.steps = stream.steps_in_share};
  run({problem, workspace, {}, cuts}, stream.workgroups());
  add_splits({problem, output, schedule_.tiling, cuts, &workspace}, Decomposition::stream_k);
}

void Launcher::run(const Call& call, std::int64_t blocks) const {
  const Arguments arguments = main_.parameters->arguments_for(call);
  call.problem.gpu.run(main_.kernel, blocks, main_.threads, arguments.buffers, arguments.scalars);
}

void Launcher::run_tiles(Call call, std::int64_t splits) const {
  const Problem& problem = call.problem;
  const Tiling& tiling = schedule_.tiling;
  Sizes sizes = problem.sizes;
  sizes.batches *= splits;
  if (schedule_.decomposition == Decomposition::split_k) sizes.k = schedule_.k_range;
  if (problem.experts) sizes.m = most_slabs(problem, tiling) * tiles::GroupedScheduler::slab_rows(tiling);
  if (spec_.trimmed) call.trim = schedule_.family->trim(problem.gpu.target(), spec_, tiling, sizes);
  const std::int64_t works = spec_.trimmed ? call.trim.count_tiles(spec_, sizes) : count_tiles(spec_, tiling, sizes);
  if (works > largest_size)
    throw_usage("matmul: the product has {} tiles, over {}. Split the operands.", works, largest_size);
  run(call, std::min(giz::ceil_div(works, schedule_.family->tiles_in_workgroup), main_.most_blocks));
}

}  // namespace giz::tensor::product
