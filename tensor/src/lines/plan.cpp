// Choosing the schedule for short rows, long rows, columns and one huge row.
#include "tensor/src/lines/plan.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor {
namespace {

/// How lines are cut: into enough parts to give `threads` threads work, within these bounds on a part's steps.
struct Cut {
  std::int64_t threads, fewest_steps, most_steps;
};

/// With fewer, a large GPU cannot keep its memory busy.
constexpr std::int64_t enough_threads = 1 << 15;
/// So many steps take as long as a second kernel, and hide a team's meetings.
constexpr std::int64_t worthwhile_steps = 8;

/// The teams that would have work if no line were cut.
std::int64_t uncut_teams(const LineSchedule& schedule, const ArrayData& lines) {
  return lines.size(0) * ceil_div(lines.size(2), schedule.width);
}

/// Those that decide how a line is cut.
std::int64_t teams_to_plan_for(const LineSchedule& schedule, const ArrayData& lines) {
  return lines.gpu.batch_invariant() ? ceil_div(lines.size(2), schedule.width) : uncut_teams(schedule, lines);
}

/// For vectors that are dealt out in turn.
int row_team(const LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  constexpr int small_team = 32;
  const Target& target = lines.gpu.target();
  const std::int64_t length = lines.size(1), needed = ceil_div(length, schedule.advance() * schedule.depth);
  const int large_team =
      std::min(work == LineWork::normalize ? 512 : 256, static_cast<int>(std::bit_floor<unsigned>(target.max_threads)));
  const std::int64_t teams = teams_to_plan_for(schedule, lines);
  // A large team reads a line in one step, but has barriers. Many lines of small elements leave no time for those.
  const bool has_time = size_of(lines.dtype) >= 4 || teams * small_team < enough_threads;
  const bool is_large = work == LineWork::normalize || (work == LineWork::reduce && !schedule.columns &&
                                                        length >= 1024 && needed <= large_team && has_time);
  const int largest = is_large ? large_team : std::max(small_team, target.subgroup_size);
  // Each size is a kernel, so only large arrays, and lengths that can run at full speed, get every power of two.
  const bool is_fine = teams * needed >= 4 * enough_threads && (schedule.columns || needed == 2);
  const bool is_ragged = length % schedule.advance() != 0;
  int team = 1;
  while (team < needed && team < largest) team *= !is_fine && (is_ragged || team < small_team / 2) ? 4 : 2;
  return std::min(team, largest);
}

int column_team(const LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  const std::int64_t length = lines.size(1);
  const std::int64_t teams = teams_to_plan_for(schedule, lines);
  if (length <= 16 || (length <= 64 && work == LineWork::reduce && teams >= 2 * enough_threads)) return 1;
  if (work == LineWork::scan) {
    // A scan that is cut into parts reads its lines twice, so its teams grow instead.
    if (length < 64 || teams >= 2 * enough_threads) return 1;
    return teams * 8 >= enough_threads || length < 256 ? 8 : 64;
  }
  return length >= 256 && lines.size(2) < 16 * schedule.width ? 64 : 8;
}

/// A part has enough steps to hide its team's meetings, unless the device would then be short of threads. A line of up
/// to `uncut_steps` takes no longer than the further kernels would.
std::int64_t fewest_steps(const LineSchedule& schedule, const ArrayData& lines, std::int64_t uncut_steps) {
  const std::int64_t steps = ceil_div(lines.size(1), schedule.step());
  const std::int64_t filling_steps = teams_to_plan_for(schedule, lines) * schedule.team * steps / enough_threads;
  return steps <= uncut_steps ? steps : std::clamp<std::int64_t>(filling_steps, 1, worthwhile_steps);
}

/// The power of two that holds `count`, from 2 up to `most`.
int fitted(std::int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 2, most))));
}

/// A thread holds little more than a short line, or a few columns, can fill.
void size_vectors(LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  constexpr int depth = 4, most_narrow = 8;
  const int widest = std::min(8, widest_access / static_cast<int>(size_of(lines.dtype)));
  const std::int64_t length = lines.size(1), inner = lines.size(2);
  const std::int64_t elements = (lines.gpu.batch_invariant() ? 1 : lines.size(0)) * length * inner;
  schedule.narrow = schedule.columns && inner <= most_narrow && work != LineWork::scan;
  // Single columns give a small array more threads, and each of them less to wait for.
  const bool spreads = schedule.columns && !schedule.narrow && elements <= 16 * enough_threads;
  schedule.width = spreads ? 1 : fitted(schedule.columns ? inner : length, widest);
  schedule.depth = !schedule.columns && length <= widest ? 1
                                                         : fitted(ceil_div(length, schedule.advance()),
                                                                  schedule.narrow && inner == 2 ? 2 * depth : depth);
  if (schedule.columns || work == LineWork::scan || length <= widest || length % widest == 0) return;
  // Ragged rows get vectors that divide them, so that neighbouring threads still read neighbouring memory.
  // On long ones the further masks cost more than that saves.
  constexpr int wanted_team = 16;
  if (length % 2 != 0 ? length > 512 : length > 8192 && work == LineWork::reduce) return;
  schedule.width = static_cast<int>(length & -length);
  schedule.depth =
      std::max(depth, fitted(ceil_div(length, schedule.width * wanted_team), depth * widest / schedule.width));
}

Cut schedule_for_gpu(LineSchedule& schedule, const ArrayData& lines, LineWork work) {
  const std::int64_t length = lines.size(1);
  size_vectors(schedule, lines, work);
  schedule.team = schedule.deals_in_turn() ? row_team(schedule, lines, work) : column_team(schedule, lines, work);
  schedule.threads = std::max(schedule.deals_in_turn() ? 128 : 256, schedule.team);
  const bool scans_in_teams = work == LineWork::scan && schedule.columns && schedule.team > 1;
  if (scans_in_teams) schedule.depth = 8;  // Meetings are dear, with a number for each column.
  schedule.single_step = work == LineWork::normalize && length <= schedule.step();
  const std::int64_t starts = lines.stride(0) | (schedule.columns ? lines.stride(1) | lines.size(2) : length);
  schedule.whole_vectors = starts % schedule.width == 0 && lines.alignment() >= schedule.width * size_of(lines.dtype);
  if (work == LineWork::reduce) {
    const std::int64_t fewest = fewest_steps(schedule, lines, worthwhile_steps);
    // Columns take more registers, so fewer threads are resident at once.
    return schedule.columns ? Cut{1 << 17, fewest, 128} : Cut{1 << 18, fewest, 64};
  }
  // These read their lines again once they are cut, so they give up long parts only for many more threads.
  const std::int64_t threads = scans_in_teams ? enough_threads / 2 : 2 * enough_threads;
  const bool is_starved = 4 * teams_to_plan_for(schedule, lines) * schedule.team <= threads;
  return {threads, is_starved ? fewest_steps(schedule, lines, work == LineWork::scan ? 4 : 2) : worthwhile_steps, 256};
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

ArrayData as_lines(std::string_view operation, const ArrayData& array, std::size_t axis) {
  return as_lines(operation, array, AxisRun{axis, axis + 1});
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

std::optional<ArrayData> lines_in_place(const ArrayData& array, AxisRun run) {
  const Shape shape = run.lines_of(array.shape);
  const std::size_t innermost = shape[2] > 1 ? 2 : 1;
  const std::optional<Strides> strides = reshaped_strides(array, shape);
  if (!strides || (shape[innermost] != 1 && (*strides)[innermost] != 1)) return std::nullopt;
  ArrayData lines = array;
  lines.shape = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) lines.strides[axis] = shape[axis] == 1 ? 0 : (*strides)[axis];
  return lines;
}

ArrayData as_lines(std::string_view operation, const ArrayData& array, AxisRun run) {
  const std::optional<ArrayData> lines = lines_in_place(array, run);
  return lines ? *lines : as_lines(operation, dense_copy(operation, array), run);
}

ArrayData outline_of(const Gpu& gpu, DType dtype, const Shape& lines) {
  ArrayData outline = {.gpu = gpu, .dtype = dtype, .shape = lines, .strides = dense_strides(lines)};
  for (std::size_t axis = 0; axis < lines.size(); ++axis)
    if (lines[axis] == 1) outline.strides[axis] = 0;
  return outline;
}

std::string LineSchedule::key() const {
  const std::string view = view_rank == 0 ? "" : formatted(".{}{}", transposed ? "transposed" : "view", view_rank);
  return formatted("{}{}.{}of{}.{}x{}{}{}{}{}.{}", narrow ? "narrow_" : "", columns ? "columns" : "rows", team, threads,
                   depth, width, single_step ? ".single" : "", whole_vectors ? ".whole" : "",
                   ahead == Lookahead{} ? "" : ".ahead", view, name_of(index));
}

LinePlan::LinePlan(const ArrayData& lines, LineWork work) {
  schedule.columns = lines.size(2) > 1;
  schedule.index = index_dtype(std::max(lines.offset + lines.span(), lines.shape.elements()));
  const Cut cut = lines.gpu.target().is_processor() ? schedule_for_wide_vectors(schedule, lines, work)
                                                    : schedule_for_gpu(schedule, lines, work);
  const std::int64_t steps = ceil_div(lines.size(1), schedule.step());
  const std::int64_t wanted_parts = ceil_div(cut.threads, teams_to_plan_for(schedule, lines) * schedule.team);
  parts = ceil_div(steps, std::clamp(ceil_div(steps, wanted_parts), cut.fewest_steps, cut.most_steps));
  part_length = ceil_div(steps, parts) * schedule.step();
}

std::int64_t LinePlan::teams(const ArrayData& lines) const { return uncut_teams(schedule, lines) * parts; }

}  // namespace giz::tensor
