// Choosing the schedule for short rows, long rows, columns and one huge row.
#include "tensor/src/lines/plan.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/kernels/indexing.hpp"
#include "tensor/src/kernels/processor.hpp"

namespace giz::tensor {
namespace {

/// How lines are cut: into enough parts to give `threads` threads work, within these bounds on a part's steps.
struct Cut {
  std::int64_t threads, fewest_steps, most_steps;
};

/// With fewer, a large GPU cannot keep its memory busy.
constexpr std::int64_t enough_threads = 1 << 15;

/// The teams that would have work if no line were cut.
std::int64_t uncut_teams(const LineSchedule& schedule, const ArrayData& lines) {
  return lines.size(0) * ceil_div(lines.size(2), schedule.width);
}

/// Those that decide how a line is cut.
std::int64_t teams_to_plan_for(const LineSchedule& schedule, const ArrayData& lines) {
  return lines.gpu.batch_invariant() ? ceil_div(lines.size(2), schedule.width) : uncut_teams(schedule, lines);
}

int row_team(const LineSchedule& schedule, std::int64_t length, LineWork work, const Target& target) {
  constexpr int small_team = 32, large_team = 512;
  // A normalization reads its line once if the team can hold it. The others gain more from needing no barrier.
  const int largest = work == LineWork::normalize
                          ? static_cast<int>(std::bit_floor<unsigned>(std::min(large_team, target.max_threads)))
                          : std::max(small_team, target.subgroup_size);
  const std::int64_t needed = ceil_div(length, schedule.width * schedule.depth);
  // Each size is a kernel, so only the lengths that can run at full speed get every power of two.
  const bool is_ragged = length % schedule.width != 0;
  int team = 1;
  while (team < needed && team < largest) team *= is_ragged || team < small_team / 2 ? 4 : 2;
  return std::min(team, largest);
}

int column_team(const LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  const std::int64_t length = lines.size(1);
  if (length <= 16) return 1;
  if (work == LineWork::scan) {
    // A scan that is cut into parts reads its lines twice, so its teams grow instead.
    const std::int64_t teams = teams_to_plan_for(schedule, lines);
    if (length < 64 || teams >= 2 * enough_threads) return 1;
    return teams * 8 >= enough_threads || length < 256 ? 8 : 64;
  }
  return length >= 256 && lines.size(2) < 16 * schedule.width ? 64 : 8;
}

Cut cut_for_reduction(const LineSchedule& schedule, const ArrayData& lines) {
  // So many steps take as long as a second kernel, and hide a team's meetings. Past that, filling the device is first.
  constexpr std::int64_t worthwhile_steps = 8;
  const std::int64_t steps = ceil_div(lines.size(1), schedule.step());
  const std::int64_t filling_steps = teams_to_plan_for(schedule, lines) * schedule.team * steps / enough_threads;
  const std::int64_t fewest =
      steps <= worthwhile_steps ? steps : std::clamp<std::int64_t>(filling_steps, 1, worthwhile_steps);
  // Columns take more registers, so fewer threads are resident at once.
  return schedule.columns ? Cut{1 << 17, fewest, 128} : Cut{1 << 18, fewest, 64};
}

Cut schedule_for_gpu(LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  const auto element = static_cast<int>(size_of(lines.dtype));
  const std::int64_t length = lines.size(1);
  schedule.width = std::min(8, widest_access / element);
  schedule.depth = 4;
  schedule.team =
      schedule.columns ? column_team(schedule, lines, work) : row_team(schedule, length, work, lines.gpu.target());
  schedule.threads = std::max(schedule.columns ? 256 : 128, schedule.team);
  const bool scans_in_teams = work == LineWork::scan && schedule.columns && schedule.team > 1;
  if (scans_in_teams) schedule.depth = 8;  // Meetings are dear, with a number for each column.
  schedule.single_step = work == LineWork::normalize && !schedule.columns && length <= schedule.step();
  const std::int64_t starts = lines.stride(0) | (schedule.columns ? lines.stride(1) | lines.size(2) : length);
  schedule.whole_vectors = starts % schedule.width == 0 && lines.alignment() >= schedule.width * element;
  // Only a reduction can be cut without reading its lines again.
  if (work == LineWork::reduce) return cut_for_reduction(schedule, lines);
  return {scans_in_teams ? enough_threads / 2 : 1 << 16, 8, 256};
}

Cut schedule_for_wide_vectors(LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  constexpr std::int64_t tasks = 64;
  const bool reduces = work == LineWork::reduce;
  schedule.width = std::max(2, lines.gpu.target().vector_bytes / 4);
  schedule.depth = 4;
  // A core with narrow vectors reads faster so. One with wide vectors gains little, or loses half.
  schedule.two_streams = !schedule.columns && schedule.width < 16;
  if (reduces && !schedule.columns && wants_far_lookahead(lines.gpu.target())) schedule.ahead = {.first = 4096};
  if (!schedule.columns) return {tasks, 256, reduces ? 256 : 4096};

  const bool is_broad = lines.size(2) >= 4 * schedule.width;
  if (is_broad) {
    schedule.width *= 4;
    schedule.depth = 2;
  }
  schedule.whole_vectors = lines.size(2) % schedule.width == 0;
  // Each row of a broad part is a stream of its own, and a prefetcher follows only a few dozen.
  // Long rows also tend to meet in the same sets of a cache.
  if (reduces && lines.size(2) >= 1024) return {tasks, 4, 4};
  return is_broad && work != LineWork::normalize ? Cut{tasks, 16, 16} : Cut{tasks, 64, reduces ? 64 : 256};
}

}  // namespace

ArrayData as_lines(std::string_view operation, const ArrayData& array, std::optional<std::size_t> axis) {
  return as_lines(operation, array, axis ? AxisRun{*axis, *axis + 1} : AxisRun{0, array.shape.size()});
}

Shape AxisRun::lines_of(const Shape& shape) const {
  Shape lines = {1, 1, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) lines[axis < first ? 0 : axis < last ? 1 : 2] *= shape[axis];
  return lines;
}

AxisRun longest_run(const Shape& shape, AxisSet axes) {
  AxisRun longest = {shape.size(), shape.size()};
  std::int64_t most = 0, elements = 1;
  for (std::size_t first = 0, axis = 0; axis < shape.size(); ++axis) {
    if (!axes[axis] && shape[axis] != 1) {
      first = axis + 1;
      elements = 1;
    } else if (elements *= shape[axis]; axes[axis] && elements >= most) {
      longest = {first, axis + 1};
      most = elements;
    }
  }
  return longest;
}

ArrayData as_lines(std::string_view operation, const ArrayData& array, AxisRun run) {
  const Shape shape = run.lines_of(array.shape);
  const std::size_t innermost = shape[2] > 1 ? 2 : 1;
  const std::optional<Strides> strides = reshaped_strides(array, shape);
  const bool in_place = strides && (shape[innermost] == 1 || (*strides)[innermost] == 1);

  ArrayData lines = in_place ? array : dense_copy(operation, array);
  lines.shape = shape;
  lines.strides = in_place ? *strides : dense_strides(shape);
  for (std::size_t single = 0; single < shape.size(); ++single)
    if (shape[single] == 1) lines.strides[single] = 0;
  return lines;
}

std::string LineSchedule::key() const {
  return formatted("{}.{}of{}.{}x{}{}{}{}.{}", columns ? "columns" : "rows", team, threads, depth, width,
                   single_step ? ".single" : "", whole_vectors ? ".whole" : "", ahead == Lookahead{} ? "" : ".ahead",
                   name_of(index));
}

LinePlan::LinePlan(const ArrayData& lines, LineWork work) {
  schedule.columns = lines.size(2) > 1;
  schedule.index = index_dtype(std::max(lines.offset + lines.span(), lines.shape.elements()));
  const Cut cut = is_processor(lines.gpu.target()) ? schedule_for_wide_vectors(schedule, lines, work)
                                                   : schedule_for_gpu(schedule, lines, work);
  const std::int64_t steps = ceil_div(lines.size(1), schedule.step());
  const std::int64_t wanted_parts = ceil_div(cut.threads, teams_to_plan_for(schedule, lines) * schedule.team);
  parts = ceil_div(steps, std::clamp(ceil_div(steps, wanted_parts), cut.fewest_steps, cut.most_steps));
  part_length = ceil_div(steps, parts) * schedule.step();
}

std::int64_t LinePlan::teams(const ArrayData& lines) const { return uncut_teams(schedule, lines) * parts; }

}  // namespace giz::tensor
