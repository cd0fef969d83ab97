// What all kernels along an axis share: finding a team's part of a line, and stepping through it.
#pragma once

#include <functional>
#include <optional>

#include "tensor/src/kernels/indexing.hpp"
#include "tensor/src/lines/team.hpp"

namespace giz::tensor {

enum class Fold : std::uint8_t { sum, max, min, product };

[[nodiscard]] Value folded(Fold fold, const Value& a, const Value& b);

/// The dtype of a sum, or of running sums, of `dtype`.
[[nodiscard]] constexpr DType sum_dtype(DType dtype) {
  return !is_float(dtype) && size_of(dtype) < 4 ? DType::i64 : dtype;
}
/// The dtype in which a part of a line is worked on. A part has under 2^23 elements, so an i32 holds its sum of bytes.
[[nodiscard]] constexpr DType working_dtype(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f64 ? dtype : DType::f32;
  return size_of(dtype) == 1 ? DType::i32 : sum_dtype(dtype);
}
/// The dtype in which the results of parts wait to be folded.
[[nodiscard]] constexpr DType partial_dtype(Fold fold, DType dtype) {
  return working_dtype(fold == Fold::sum ? sum_dtype(dtype) : dtype);
}
/// The number of `dtype` that changes nothing when it is folded in.
[[nodiscard]] Scalar neutral_of(Fold fold, DType dtype);

/// One vector of a thread.
struct Slot {
  /// Of its first element, from the start of the part; an i32.
  Value position;
  /// Which of its elements exist: one boolean for all, or one for each. None where all do.
  std::optional<Value> inside;
};
using Step = std::vector<Slot>;

/// The place of a number that belongs to a line or a part, in a dense array of such numbers.
enum class Per : std::uint8_t { line, previous_part };

/// Lines in an array with strides of its own. A row's elements are adjacent.
struct StridedLines {
  Memory memory;
  /// Where the lines of this part's `outer` start, and the step along one.
  Value first, stride;
  /// Whether its columns are adjacent. If not, they are one in memory.
  bool has_columns = false;
};

/// The view that a schedule gathers from. It has the sizes of all axes but the first.
struct GatheredView {
  Value offset;
  std::vector<Divisor> sizes = {};
  std::vector<Value> strides = {};
};

/// A team's part of a row, or of a vector of columns. Loads give working dtypes, and stores convert from them.
class Part {
 public:
  /// Of its first element in the line.
  [[nodiscard]] const Value& start() const { return start_; }
  /// Its line's place along the outer axis.
  [[nodiscard]] const Value& outer() const { return outer_; }
  /// Of the first vector that this thread is given.
  [[nodiscard]] Value first_position() const;

  /// All threads of a workgroup take the same number of steps. With `single_step`, the body's values outlast the call.
  void for_each_step(const std::function<void(const Step&)>& body) const;
  /// The same, with what `load` gives for each step.
  void for_each_loaded_step(const Memory& lines, Scalar fill,
                            const std::function<void(const Step&, Team::Values)>& body) const;
  /// Folds the `width` elements that `terms` gives for each slot, over the whole part. All threads get the result.
  [[nodiscard]] Value fold(Fold fold, DType dtype, const std::function<Team::Values(const Step&)>& terms) const;
  /// The same for a sum of floats that stays accurate over any number of steps.
  [[nodiscard]] Value compensated_sum(DType dtype, const std::function<Team::Values(const Step&)>& terms) const;

  /// From the lines that the kernel was launched on. Elements that do not exist are `fill`.
  [[nodiscard]] Value load(const Memory& lines, const Slot& slot, Scalar fill) const;
  [[nodiscard]] Team::Values load(const Memory& lines, const Step& step, Scalar fill) const;
  /// From and to a dense array of the same shape.
  [[nodiscard]] Value load_dense(const Memory& array, const Slot& slot, Scalar fill) const;
  void store_dense(const Memory& array, const Slot& slot, const Value& value) const;
  /// From one row that serves all, and starts at `offset`.
  [[nodiscard]] Value load_common(const Memory& row, const Value& offset, const Slot& slot) const;

  /// These two give the stored dtype. The second is for lines that are one element all along.
  [[nodiscard]] Value load_strided(const StridedLines& lines, const Slot& slot) const;
  [[nodiscard]] Value load_repeated(const StridedLines& lines) const;

  /// One number for a row, or a vector for columns; `fill` where there is none.
  [[nodiscard]] Value load_number(const Memory& numbers, Per per, Scalar fill) const;
  /// The team's first thread stores the part's number.
  void store_number(const Memory& numbers, const Value& value) const;

 private:
  friend class LineFrame;
  Part(Builder& k, const LineSchedule& schedule, Team& team, const GatheredView& view)
      : k_(k), schedule_(schedule), team_(team), view_(view) {}

  /// The order still follows from the schedule and the part's length.
  void for_each_step_in_any_order(const std::function<void(const Step&)>& body) const;
  [[nodiscard]] Step step_at(const Value& first, int depth, bool may_end) const;
  [[nodiscard]] Value index_of(const Slot& slot, const Value& first, const Value& stride) const;
  [[nodiscard]] Value read_stored(const Memory& memory, const Value& index, const Slot& slot, Scalar fill) const;
  [[nodiscard]] Value read(const Memory& memory, const Value& index, const Slot& slot, Scalar fill) const;
  [[nodiscard]] Value gather(const Memory& memory, const Slot& slot, Scalar fill) const;
  [[nodiscard]] Value with_columns(const Value& condition) const;
  [[nodiscard]] Alignment alignment() const;

  Builder& k_;
  const LineSchedule& schedule_;
  Team& team_;
  const GatheredView& view_;
  Value exists_, outer_, column_, start_, count_, longest_;
  Value first_, stride_, dense_first_, inner_, line_place_, part_place_;
  /// Which columns of a vector exist, where some may not.
  std::optional<Value> columns_;
};

class LineFrame {
 public:
  /// Declares its scalars, which must be the kernel's last.
  LineFrame(Builder& k, const LineSchedule& schedule, const Target& target);

  /// Runs a kernel that has this frame, with its own `scalars` first.
  static void launch(const Kernel& kernel, const LinePlan& plan, const ArrayData& lines, List<Buffer> buffers,
                     List<Scalar> scalars = {});

  [[nodiscard]] Team& team() { return team_; }
  /// What `Part::load_common` gives for each slot of a single step, but as it is stored. It needs no part, so an early
  /// input can be read while the last kernel still runs.
  [[nodiscard]] Team::Values load_common(const Memory& row, const Value& offset);
  /// Awaits the grid, and then runs `body` for each of the team's parts. Past the last part, it gets empty ones.
  void for_each_part(const std::function<void(const Part&)>& body);

 private:
  [[nodiscard]] Part part_of(const Value& team);

  Builder& k_;
  LineSchedule schedule_;
  Team team_;
  // The scalars, in order.
  Value teams_, teams_per_block_, length_, inner_, part_length_, offset_, outer_stride_, stride_;
  Divisor vectors_, parts_;
  GatheredView view_;
};

}  // namespace giz::tensor
