// Choosing a product's schedule, by the rule and then by the tuner.
#include <algorithm>
#include <future>
#include <optional>
#include <tuple>

#include "codegen/src/support/launch_policy.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/product/launch.hpp"
#include "tensor/src/product/shortlist.hpp"

namespace giz::tensor::product {
namespace {

/// The tuner's number for the vendor's library.
constexpr std::int64_t vendor_choice = 0;

/// No launcher stands for the vendor's library.
void launch(const std::optional<Launcher>& launcher, const Problem& problem, const Buffer& output) {
  if (launcher) return launcher->launch(problem, output);
  const Sizes& sizes = problem.sizes;
  problem.gpu.vendor_matmul(output, problem.left.buffer, problem.right.buffer, problem.left.dtype,
                            problem.epilogue.result, sizes.m, sizes.k, sizes.n, problem.left.major() == Major::mn,
                            problem.right.major() == Major::k);
}

/// Sizes in one bucket share a tuning, as long as the cost model leaves them the same choices.
std::string tuning_key(const ProductClass& kind, bool vendor_may_run, const Shortlist& list) {
  const Sizes buckets = buckets_of(kind.sizes);
  std::string key = formatted("{} {}x{}x{}x{}{}", key_of(*kind.family, kind.spec), buckets.batches, buckets.m,
                              buckets.n, buckets.k, vendor_may_run ? " vendor" : "");
  if (kind.family->cost == nullptr) return key;
  std::vector<std::int64_t> choices(list.promising);
  std::ranges::transform(std::span(list.schedules).first(list.promising), choices.begin(), &Schedule::number);
  std::ranges::sort(choices);
  for (const std::int64_t choice : choices) append_formatted(key, " {}", choice);
  return key;
}

/// So that the first call waits for one compilation. A failure shows again when that schedule is tried.
void compile_together(const Gpu& gpu, const KernelSpec& spec, std::span<const Schedule> schedules) {
  std::vector<std::future<Launcher>> launchers;
  launchers.reserve(schedules.size());
  for (const Schedule& schedule : schedules)
    launchers.push_back(std::async(on_any_thread, [&gpu, &spec, &schedule] { return Launcher(gpu, spec, schedule); }));
}

std::optional<Launcher> tune(const ProductClass& kind, bool vendor_may_run, const Problem& problem,
                             std::int64_t output_bytes) {
  const Gpu& gpu = problem.gpu;
  Shortlist list = shortlist(gpu.target(), kind);
  if (!library::wants_every_choice(gpu)) list.schedules.resize(list.promising);
  std::vector<std::int64_t> choices(list.schedules.size());
  std::ranges::transform(list.schedules, choices.begin(), &Schedule::number);
  if (vendor_may_run) choices.push_back(vendor_choice);
  const auto launcher_of = [&](std::int64_t choice) -> std::optional<Launcher> {
    if (choice == vendor_choice) return std::nullopt;
    return Launcher(gpu, kind.spec, *std::ranges::find(list.schedules, choice, &Schedule::number));
  };

  Buffer scratch;
  return launcher_of(library::tune(gpu, tuning_key(kind, vendor_may_run, list), choices, [&](std::int64_t choice) {
    if (!scratch) {
      if (kind.family->cost != nullptr) compile_together(gpu, kind.spec, list.schedules);
      scratch = library::scratch(gpu, output_bytes);
    }
    launch(launcher_of(choice), problem, scratch);
  }));
}

bool vendor_may_run(const Problem& problem) {
  const auto dense = [](const Matrices& matrices) {
    return matrices.count() == 1 || matrices.pitch() == matrices.length();
  };
  const Gpu& gpu = problem.gpu;
  if (!gpu.vendor_blas() || gpu.exact() || gpu.batch_invariant()) return false;
  const DType dtype = problem.left.dtype;
  const bool has_one_dtype = dtype != DType::f64 && problem.right.dtype == dtype && problem.epilogue.result == dtype;
  return has_one_dtype && problem.epilogue.then == nullptr && !problem.epilogue.bias && !problem.experts &&
         problem.windows.empty() && problem.sizes.batches == 1 && problem.sizes.k != 0 &&
         problem.right.packed == nullptr && dense(problem.left) && dense(problem.right);
}

}  // namespace

void run(Problem problem, const Buffer& output) {
  const Gpu& gpu = problem.gpu;
  const Modes modes = {gpu.exact(), gpu.tf32(), gpu.batch_invariant()};
  const Family& family = choose_family(gpu.target(), problem.plain_spec(), modes, problem.right_kind, problem.by_shape);
  const KernelSpec spec = prepare_operands(problem, family);
  const auto straddles = [&](const Matrices& operand) {
    return operand.packed == nullptr && operand.pitch() * size_of(operand.dtype) % Straddling::bytes != 0;
  };
  const ProductClass kind = {.family = &family,
                             .spec = spec,
                             .sizes = rounded_for(gpu.target(), problem.experts ? problem.by_shape : problem.sizes),
                             .by_shape = rounded_for(gpu.target(), problem.by_shape),
                             .may_stream = problem.right_kind == RightKind::weight &&
                                           problem.sizes.k * size_of(spec.dtype) % tiles::widest_alignment == 0,
                             .straddling = {straddles(problem.left), straddles(problem.right)},
                             .batch_invariant = modes.batch_invariant};
  const bool with_vendor = vendor_may_run(problem);
  // So a product of a known class makes no text.
  launch(remembered_for_device(gpu, std::tuple(library::tuning_epoch(gpu), kind, with_vendor),
                               [&] { return tune(kind, with_vendor, problem, output.bytes()); }),
         problem, output);
}

}  // namespace giz::tensor::product
