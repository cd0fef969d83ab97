// The indices and masks of a kernel along an axis.
#include "tensor/src/lines/frame.hpp"

#include <boost/container/small_vector.hpp>

#include <limits>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {

Value folded(Fold fold, const Value& a, const Value& b) {
  return fold == Fold::sum ? a + b : fold == Fold::product ? a * b : fold == Fold::max ? max(a, b) : min(a, b);
}

Scalar neutral_of(Fold fold, DType dtype) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (fold == Fold::product) return 1;
  if (is_float(dtype)) return fold == Fold::sum ? -0.0f : fold == Fold::max ? -infinity : infinity;
  if (fold == Fold::sum) return 0;
  if (fold == Fold::max) return static_cast<std::int64_t>(traits_of(dtype).lowest);
  return UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_signed_integer(dtype) ? 1 : 0));
}

Value Part::first_position() const {
  return team_.member() * (schedule_.deals_in_turn() ? schedule_.advance() : schedule_.depth);
}

Value Part::with_columns(const Value& condition) const { return columns_ ? condition && *columns_ : condition; }

Alignment Part::alignment() const {
  return schedule_.whole_vectors && schedule_.threads > 1 ? Alignment::vector : Alignment::element;
}

Step Part::step_at(const Value& first, int depth, bool may_end) const {
  Step step;
  for (int i = 0; i < depth; ++i) {
    const Value position = first + i * (schedule_.deals_in_turn() ? schedule_.team * schedule_.advance() : 1);
    if (!may_end)
      step.push_back({position, columns_});
    else if (schedule_.columns || schedule_.whole_vectors)
      step.push_back({position, with_columns(position < count_)});
    else
      step.push_back({position, iota(k_, schedule_.width) < count_ - position});
  }
  return step;
}

void Part::for_each_step(const std::function<void(const Step&)>& body) const {
  const int step = schedule_.step(), depth = schedule_.depth;
  if (schedule_.single_step) {
    body(step_at(first_position(), depth, true));
  } else if (schedule_.threads > 1) {
    k_.loop(0, longest_, step, [&](const Value& first) { body(step_at(first + first_position(), depth, true)); });
  } else {
    // Masks are dear on a processor, so only the tail has them.
    const Value tail = count_ & -step;
    k_.loop(0, tail, step, [&](const Value& first) { body(step_at(first, depth, false)); });
    k_.loop(tail, count_, schedule_.advance(),
            [&](const Value& first) { body(step_at(first, 1, !schedule_.columns)); });
  }
}

void Part::for_each_loaded_step(const Memory& lines, Scalar fill,
                                const std::function<void(const Step&, Team::Values)>& body) const {
  if (!schedule_.columns || schedule_.team == 1)
    return for_each_step([&](const Step& step) { body(step, load(lines, step, fill)); });
  // Such a team waits at barriers, with few others to fill the time, so its next step's loads must be under way.
  const auto fetch = [&](const Slot& slot) { return read_stored(lines, index_of(slot, first_, stride_), slot, fill); };
  std::vector<Variable> ahead;
  for (const Slot& slot : step_at(first_position(), schedule_.depth, true)) ahead.push_back(k_.variable(fetch(slot)));
  for_each_step([&](const Step& step) {
    const Step next = step_at(step.front().position + schedule_.step(), schedule_.depth, true);
    Team::Values values;
    for (std::size_t i = 0; i < step.size(); ++i) {
      values.push_back(cast(ahead[i].get(), working_dtype(lines.dtype())));
      ahead[i].set(fetch(next[i]));
    }
    body(step, std::move(values));
  });
}

void Part::for_each_step_in_any_order(const std::function<void(const Step&)>& body) const {
  if (!schedule_.two_streams) return for_each_step(body);
  // Each stream must go on for some pages.
  constexpr int long_part = 4096;
  const int step = schedule_.step();
  const Value tail = count_ & -step, is_long = tail >= long_part, apart = select(is_long, tail, step) / 2;
  k_.loop(0, select(is_long, apart, tail), select(is_long, step / 2, step), [&](const Value& first) {
    Step both = step_at(first, schedule_.depth / 2, false);
    for (const Slot& slot : step_at(first + apart, schedule_.depth / 2, false)) both.push_back(slot);
    body(both);
  });
  k_.loop(tail, count_, schedule_.width, [&](const Value& first) { body(step_at(first, 1, true)); });
}

Value Part::fold(Fold fold, DType dtype, const std::function<Team::Values(const Step&)>& terms) const {
  const auto join = [fold](const Value& a, const Value& b) { return folded(fold, a, b); };
  const Variable total = k_.variable(splat(k_.constant(dtype, neutral_of(fold, dtype)), schedule_.width));
  for_each_step_in_any_order([&](const Step& step) {
    const Value of_step = join_as_tree(terms(step), join);
    total.set(schedule_.single_step ? of_step : join(total.get(), of_step));
  });
  const auto join_firsts = [&](const Team::Values& a, const Team::Values& b) { return Team::Values{join(a[0], b[0])}; };
  return team_.combine({total.get()}, join_firsts)[0];
}

Value Part::compensated_sum(DType dtype, const std::function<Team::Values(const Step&)>& terms) const {
  if (schedule_.single_step) return fold(Fold::sum, dtype, terms);
  const auto add = [](const Value& a, const Value& b) { return a + b; };
  const Value zero = splat(k_.constant(dtype, 0), schedule_.width);
  const Variable total = k_.variable(zero), excess = k_.variable(zero);
  for_each_step([&](const Step& step) {
    const Value term = join_as_tree(terms(step), add) - excess, next = total + term;
    excess.set(select(abs(next) < std::numeric_limits<float>::infinity(), (next - total) - term, 0));
    total.set(next);
  });
  return team_.combine({total.get()},
                       [](const Team::Values& a, const Team::Values& b) { return Team::Values{a[0] + b[0]}; })[0];
}

Value Part::index_of(const Slot& slot, const Value& first, const Value& stride) const {
  const Value position = cast(slot.position, schedule_.index);
  return first + (schedule_.columns ? position * stride : position);
}

Value Part::read_stored(const Memory& memory, const Value& index, const Slot& slot, Scalar fill) const {
  schedule_.ahead.prefetch(memory, index);
  if (!slot.inside) return memory.load_vector(index, schedule_.width, alignment());
  return memory.load_vector(index, schedule_.width, *slot.inside, k_.constant(memory.dtype(), fill), alignment());
}

Value Part::read(const Memory& memory, const Value& index, const Slot& slot, Scalar fill) const {
  return cast(read_stored(memory, index, slot, fill), working_dtype(memory.dtype()));
}

Value Part::gather(const Memory& memory, const Slot& slot, Scalar fill) const {
  const Value first = index_of(slot, dense_first_, inner_), absent = k_.constant(memory.dtype(), fill);
  return vector_of(schedule_.width, [&](int i) {
    const Value index = view_.offset + offset_of(coordinates_of(first + i, view_.sizes), view_.strides);
    if (!slot.inside) return memory.load(index);
    return memory.load(index, slot.inside->elements() == 1 ? *slot.inside : extract(*slot.inside, i), absent);
  });
}

Value Part::load(const Memory& lines, const Slot& slot, Scalar fill) const {
  if (schedule_.view_rank > 0) return cast(gather(lines, slot, fill), working_dtype(lines.dtype()));
  return read(lines, index_of(slot, first_, stride_), slot, fill);
}

Team::Values Part::load(const Memory& lines, const Step& step, Scalar fill) const {
  Team::Values values;
  for (const Slot& slot : step) values.push_back(load(lines, slot, fill));
  return values;
}

Value Part::load_dense(const Memory& array, const Slot& slot, Scalar fill) const {
  return read(array, index_of(slot, dense_first_, inner_), slot, fill);
}

void Part::store_dense(const Memory& array, const Slot& slot, const Value& value) const {
  const Value index = index_of(slot, dense_first_, inner_), stored = cast(value, array.dtype());
  if (slot.inside)
    array.store_vector(index, stored, *slot.inside, alignment());
  else
    array.store_vector(index, stored, alignment());
}

Value Part::load_common(const Memory& row, const Value& offset, const Slot& slot) const {
  return read(row, offset + start_ + cast(slot.position, schedule_.index), slot, 0);
}

Value Part::load_strided(const StridedLines& lines, const Slot& slot) const {
  const Value first = lines.first + (schedule_.columns ? start_ * lines.stride : start_);
  const Value index = index_of(slot, first, lines.stride);
  if (!schedule_.columns || lines.has_columns) return read_stored(lines.memory, index + column_, slot, 0);
  return slot.inside ? lines.memory.load(index, extract(*slot.inside, 0), 0) : lines.memory.load(index);
}

Value Part::load_repeated(const StridedLines& lines) const {
  if (!lines.has_columns) return lines.memory.load(lines.first, exists_, 0);
  return lines.memory.load_vector(lines.first + column_, schedule_.width, with_columns(exists_), 0, alignment());
}

Value Part::load_number(const Memory& numbers, Per per, Scalar fill) const {
  const Value index = per == Per::line ? line_place_ : part_place_ - inner_;
  const Value exists = per == Per::previous_part ? exists_ && start_ > 0 : exists_;
  return numbers.load_vector(index, schedule_.columns ? schedule_.width : 1, with_columns(exists),
                             k_.constant(numbers.dtype(), fill), alignment());
}

void Part::store_number(const Memory& numbers, const Value& value) const {
  const Value stores = with_columns(exists_ && team_.member() == 0);
  numbers.store_vector(part_place_, cast(value, numbers.dtype()), stores, alignment());
}

LineFrame::LineFrame(Builder& k, const LineSchedule& schedule, const Target& target)
    : k_(k),
      schedule_(schedule),
      team_(k, schedule, target),
      teams_(k.scalar(schedule.index)),
      teams_per_block_(k.scalar(schedule.index)),
      length_(k.scalar(schedule.index)),
      inner_(k.scalar(schedule.index)),
      part_length_(k.scalar(schedule.index)),
      offset_(k.scalar(schedule.index)),
      outer_stride_(k.scalar(schedule.index)),
      stride_(k.scalar(schedule.index)),
      vectors_(k, schedule.index),
      parts_(k, schedule.index),
      view_{.offset = offset_} {
  for (std::size_t axis = 0; axis < schedule.view_rank; ++axis) {
    if (axis > 0) view_.sizes.emplace_back(k, schedule.index);
    view_.strides.push_back(k.scalar(schedule.index));
  }
}

void LineFrame::launch(const Kernel& kernel, const LinePlan& plan, const ArrayData& lines, List<Buffer> buffers,
                       List<Scalar> scalars) {
  const LineSchedule& schedule = plan.schedule;
  const Target& target = lines.gpu.target();
  const std::int64_t teams = plan.teams(lines), at_once = schedule.threads / schedule.team;
  const std::int64_t turns = ceil_div(teams, at_once);
  // A workgroup takes enough turns to be worth starting, as long as that leaves a GPU plenty of workgroups.
  const bool is_task = schedule.threads == 1;
  const std::int64_t worthwhile_elements = is_task ? 16384 : 4096, plenty = is_task ? 1 : 4096;
  const std::int64_t part_length = is_task ? plan.part_length : std::min(plan.part_length, lines.size(1));
  const std::int64_t turn_elements = at_once * part_length * (schedule.columns ? schedule.width : 1);
  const std::int64_t per_block = at_once * std::max(ceil_div(turns, blocks_for(target, turns)),
                                                    std::min(worthwhile_elements / turn_elements, turns / plenty));

  boost::container::small_vector<Scalar, 20> all(scalars.begin(), scalars.end());
  all.insert(all.end(), {teams, per_block, lines.size(1), lines.size(2), plan.part_length, lines.offset,
                         lines.stride(0), lines.stride(1)});
  Divisor::append_arguments(all, schedule.index, ceil_div(lines.size(2), schedule.width));
  Divisor::append_arguments(all, schedule.index, plan.parts);
  for (std::size_t axis = 0; axis < schedule.view_rank; ++axis) {
    if (axis > 0) Divisor::append_arguments(all, schedule.index, plan.view[axis]);
    all.emplace_back(plan.view_strides[axis]);
  }
  lines.gpu.run(kernel, ceil_div(teams, per_block), schedule.threads, buffers, std::span(all.data(), all.size()));
}

// Teams are counted through [outer, parts, vectors of columns].
Part LineFrame::part_of(const Value& team) {
  const Value zero = k_.constant(schedule_.index, 0);
  const Value inner = schedule_.columns ? inner_ : k_.constant(schedule_.index, 1);
  const Value band = schedule_.columns ? vectors_.quotient(team) : team;
  const Value column = schedule_.columns ? (team - band * vectors_.size()) * schedule_.width : zero;
  const Value outer = schedule_.single_step ? band : parts_.quotient(band);

  Part part(k_, schedule_, team_, view_);
  part.exists_ = team < teams_;
  part.outer_ = outer;
  part.column_ = column;
  part.start_ = schedule_.single_step ? zero : (band - outer * parts_.size()) * part_length_;
  part.count_ = select(part.exists_, cast(min(length_ - part.start_, part_length_), DType::i32), 0);
  part.longest_ = cast(part_length_, DType::i32);
  part.first_ = offset_ + outer * outer_stride_ + (schedule_.columns ? part.start_ * stride_ + column : part.start_);
  part.stride_ = stride_;
  part.dense_first_ = (outer * length_ + part.start_) * inner + column;
  part.inner_ = inner;
  part.line_place_ = outer * inner + column;
  part.part_place_ = band * inner + column;
  if (schedule_.columns && !schedule_.whole_vectors)
    part.columns_ = iota(k_, schedule_.width) < cast(min(inner - column, schedule_.width), DType::i32);
  return part;
}

Team::Values LineFrame::load_common(const Memory& row, const Value& offset) {
  const Part first = part_of(k_.constant(schedule_.index, 0));
  Team::Values values;
  for (const Slot& slot : first.step_at(first.first_position(), schedule_.depth, true))
    values.push_back(first.read_stored(row, offset + cast(slot.position, schedule_.index), slot, 0));
  return values;
}

void LineFrame::for_each_part(const std::function<void(const Part&)>& body) {
  k_.await_grid();
  const Value first = cast(k_.block(), schedule_.index) * teams_per_block_;
  k_.loop(first, first + min(teams_per_block_, teams_ - first), schedule_.threads / schedule_.team,
          [&](const Value& turn) { body(part_of(turn + cast(team_.number(), schedule_.index))); });
}

}  // namespace giz::tensor
