#include "tensor/src/lines/views.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/src/array/shapes.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor {
namespace {

/// With fewer elements on either side of a transposition, neighbouring threads still share their cache lines.
constexpr std::int64_t shortest_transposed = 8;

/// The axis along which memory runs, if it is transposed with those after it.
std::optional<std::size_t> axis_of_memory(const ArrayData& array) {
  std::optional<std::size_t> nearest;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis)
    if (array.shape[axis] > 1 && array.strides[axis] != 0 &&
        (!nearest || array.strides[axis] <= array.strides[*nearest]))
      nearest = axis;
  if (!nearest) return std::nullopt;
  const std::int64_t side = std::min(array.shape[*nearest], axes_between(array.shape, *nearest + 1).elements());
  return side >= shortest_transposed ? nearest : std::nullopt;
}

/// Whether threads can be laid along `axis`: a team's along its columns, or those of different teams across rows.
bool can_follow(const LinePlan& plan, const Shape& shape, AxisRun run, std::size_t axis) {
  if (plan.schedule.columns) return !plan.schedule.narrow && axis + 1 == run.last;
  return plan.parts == 1 && axis + 1 == run.first && shape[axis] >= 2 * shortest_transposed;
}

/// Nothing where a copy is faster.
std::optional<LinePlan> plan_gather(const ArrayData& array, const ArrayData& outline, AxisRun run) {
  LinePlan plan(outline, LineWork::reduce);
  LineSchedule& schedule = plan.schedule;
  if (const std::optional<std::size_t> axis = axis_of_memory(array)) {
    if (!can_follow(plan, array.shape, run, *axis)) return std::nullopt;
    schedule.transposed = true;
    const auto most = static_cast<int>(std::bit_floor<unsigned>(std::min(512, array.gpu.target().max_threads)));
    if (!schedule.columns) schedule.threads = std::clamp(32 * schedule.team, schedule.threads, most);
  }
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] == 1) continue;
    if (plan.view.empty() || plan.view_strides[plan.view.size() - 1] != array.strides[axis] * array.shape[axis])
      plan.view.push_back(1);
    plan.view[plan.view.size() - 1] *= array.shape[axis];
    plan.view_strides[plan.view.size() - 1] = array.strides[axis];
  }
  schedule.view_rank = plan.view.size();
  if (index_dtype(array.offset + array.span()) == DType::i64) schedule.index = DType::i64;
  return plan;
}

using AxisOrder = std::array<std::size_t, Shape::max_rank>;

/// The axes before `run`, and those after it, each in the order of their memory. No line changes by that.
AxisOrder memory_order(const ArrayData& array, AxisRun run) {
  AxisOrder order;
  std::iota(order.begin(), order.end(), 0);
  const auto sort = [&](std::size_t first, std::size_t last) {
    std::ranges::sort(std::span(order).subspan(first, last - first), std::less(),
                      [&](std::size_t axis) { return std::pair(-array.strides[axis], axis); });
  };
  sort(0, run.first);
  sort(run.last, array.shape.size());
  return order;
}

ArrayData permuted(const ArrayData& array, const AxisOrder& order) {
  ArrayData view = array;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    view.shape[axis] = array.shape[order[axis]];
    view.strides[axis] = array.strides[order[axis]];
  }
  return view;
}

}  // namespace

void reduce_view(std::string_view operation, const ArrayData& array, AxisRun run, const ArrayData& result,
                 const ReduceLines& reduce) {
  const auto reduce_plainly = [&](const ArrayData& lines, const ArrayData& into) {
    reduce(lines, LinePlan(lines, LineWork::reduce), into);
  };
  if (const std::optional<ArrayData> lines = lines_in_place(array, run)) return reduce_plainly(*lines, result);

  ArrayData outline = outline_of(array.gpu, array.dtype, run.lines_of(array.shape));
  if (const auto plan = array.gpu.target().is_processor() ? std::nullopt : plan_gather(array, outline, run)) {
    outline.buffer = array.buffer;
    outline.offset = array.offset;
    return reduce(outline, *plan, result);
  }

  // It costs less to transpose the results than their terms.
  const AxisOrder order = memory_order(array, run);
  const std::optional<ArrayData> lines = lines_in_place(permuted(array, order), run);
  if (!lines) return reduce_plainly(as_lines(operation, array, run), result);
  ArrayData target = result;
  target.shape = reduced_shape(array.shape, run.axes(), true);
  target.strides = dense_strides(target.shape);
  target = permuted(target, order);
  const Array numbers = new_array(operation, array.gpu, result.dtype, target.shape);
  reduce_plainly(*lines, data_of(numbers));
  copy_elements(target, data_of(numbers));
}

}  // namespace giz::tensor
