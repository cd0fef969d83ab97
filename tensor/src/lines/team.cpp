// A team's meetings: a butterfly, whose steps beyond a subgroup are taken up to three at a time.
#include "tensor/src/lines/team.hpp"

#include <algorithm>
#include <bit>

namespace giz::tensor {
namespace {

int log2_of(int power) { return std::countr_zero(static_cast<unsigned>(power)); }

template <class F>
Team::Values mapped(const Team::Values& values, F change) {
  Team::Values changed;
  for (const Value& value : values) changed.push_back(change(value));
  return changed;
}

}  // namespace

Team::Team(Builder& k, const LineSchedule& schedule, const Target& target) : k_(k), schedule_(schedule) {
  // Neighbouring threads read neighbouring memory: they share a line, or take different ones.
  const int teams = schedule.threads / schedule.team;
  const bool interleaves = schedule.deals_in_turn() == schedule.transposed;
  const int adjacent = interleaves ? teams : schedule.team;
  const Value low = k.thread() & (adjacent - 1), high = k.thread() >> log2_of(adjacent);
  member_ = schedule.team == 1 ? k.constant(DType::i32, 0) : interleaves ? high : low;
  number_ = teams == 1 ? k.constant(DType::i32, 0) : interleaves ? low : high;

  const int nearest = interleaves ? teams : 1, end = nearest * schedule.team;
  for (int distance = nearest; distance < end; distance *= meetings_.back().count) {
    const bool by_shuffle = distance < target.subgroup_size;
    meetings_.push_back({distance, by_shuffle ? 2 : std::min(8, end / distance), by_shuffle});
  }
}

Team::Values Team::exchange(const Value& value, const Meeting& meeting) {
  const Value bits = bitcast(value, DType::u32), thread = k_.thread();
  const int words = bits.elements();
  Memory& scratch = scratch_[words];
  if (!scratch) scratch = k_.shared(DType::u32, std::int64_t{words} * schedule_.threads);
  k_.barrier();  // The last exchange may still be reading.
  scratch.store_vector(thread * words, bits);
  k_.barrier();
  const Value first = thread & ~((meeting.count - 1) * meeting.distance);
  Values all;
  for (int other = 0; other < meeting.count; ++other)
    all.push_back(bitcast(scratch.load_vector((first + other * meeting.distance) * words, words), value.dtype()));
  return all;
}

Team::Values Team::combine(Values values, const Join& join) {
  for (int half = schedule_.columns ? 0 : values.front().elements() / 2; half > 0; half /= 2) {
    const Values lower = mapped(values, [&](const Value& value) { return extract(value, 0, half); });
    values = join(lower, mapped(values, [&](const Value& value) { return extract(value, half, half); }));
  }
  for (const Meeting& meeting : meetings_) {
    if (meeting.by_shuffle) {
      values = join(values, mapped(values, [&](const Value& value) { return shuffle_xor(value, meeting.distance); }));
      continue;
    }
    std::vector<Values> members(static_cast<std::size_t>(meeting.count));
    for (const Value& value : values) {
      const Values all = exchange(value, meeting);
      for (std::size_t other = 0; other < all.size(); ++other) members[other].push_back(all[other]);
    }
    values = join_as_tree(std::move(members), join);
  }
  return values;
}

Value Team::any_of_neighbours(const Value& condition) {
  const int teams = schedule_.threads / schedule_.team;
  if (teams == 1 || meetings_.empty()) return condition;
  const Value own = cast(condition, DType::u32);
  if (std::ranges::all_of(meetings_, &Meeting::by_shuffle)) return subgroup_max(own) != 0;
  const Memory flags = k_.shared(DType::u32, teams);
  k_.barrier();
  k_.when(member_ == 0, [&] { flags.store(number_, own); });
  k_.barrier();
  Value any = own;
  for (int team = 0; team < teams; ++team) any = any | flags.load(team);
  return any != 0;
}

Team::Sums Team::scan(const Value& value, const Value& zero,
                      const std::function<Value(const Value&, const Value&)>& add) {
  Sums sums = {splat(zero, value.elements()), value};
  for (const Meeting& meeting : meetings_) {
    const Value place = k_.thread() >> log2_of(meeting.distance) & (meeting.count - 1);
    if (meeting.by_shuffle) {
      const Value other = shuffle_xor(sums.total, meeting.distance);
      sums.before = select(place != 0, add(sums.before, other), sums.before);
      sums.total = add(sums.total, other);
      continue;
    }
    const Values all = exchange(sums.total, meeting);
    for (std::size_t other = 0; other + 1 < all.size(); ++other)
      sums.before = select(place > other, add(sums.before, all[other]), sums.before);
    sums.total = join_as_tree(all, add);
  }
  return sums;
}

}  // namespace giz::tensor
