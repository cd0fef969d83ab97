#include "codegen/src/interpret/scheduler.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

/// Trips round a loop with an atomic before the other strands get a turn.
constexpr std::uint32_t spins_per_turn = 16;

}  // namespace

Scheduler::Scheduler(Workgroup& workgroup)
    : workgroup_(workgroup),
      program_(workgroup.program()),
      trips_(static_cast<std::size_t>(workgroup.machine().plan.max_loop_depth),
             std::vector<std::uint32_t>(static_cast<std::size_t>(program_.threads))) {}

void Scheduler::start(std::int64_t block) {
  workgroup_.start(block);
  park(0, ThreadSet({0, program_.threads}));
}

bool Scheduler::advance() {
  moved_ = false;
  const auto wake_all = [&] {
    for (Strand& strand : strands_) strand.stalled = false;
  };
  wake_all();
  for (;;) {
    const auto ready = std::ranges::find(strands_, false, &Strand::stalled);
    if (ready == strands_.end()) return moved_;
    Strand strand = std::move(*ready);
    strands_.erase(ready);
    const std::uint64_t phases_ended = workgroup_.machine().phases_ended;
    run(std::move(strand));
    if (workgroup_.machine().phases_ended != phases_ended) wake_all();
  }
}

bool Scheduler::at_cluster_barrier() const {
  int waiting = 0;
  for (const Strand& strand : strands_)
    if (program_.instructions[strand.next].op == Op::cluster_barrier)
      for (const ThreadRange range : strand.threads) waiting += range.size();
  return waiting == program_.threads;
}

void Scheduler::pass_cluster_barrier() {
  for (Strand& strand : std::exchange(strands_, {})) park(strand.next + 1, std::move(strand.threads));
}

void Scheduler::run(Strand strand) {
  // Every place where threads can be parked is checked for company, but for the one that the strand has just left.
  for (bool fresh = true; strand.next < program_.instructions.size() && !strand.threads.empty(); fresh = false) {
    const Id id = strand.next;
    const Op op = program_.instructions[id].op;
    const bool has_team = workgroup_.step(id).team != 0;
    if (op == Op::cluster_barrier) return park(id, std::move(strand.threads), true);
    if (has_team || op == Op::await_phase) {
      if (!fresh && std::ranges::find(strands_, id, &Strand::next) != strands_.end()) break;
      if (!(has_team ? meet(strand) : await_phase(strand))) return;
      moved_ = true;
      continue;
    }
    moved_ = true;
    if (info_of(op).effect == Effect::control) {
      if (!branch(strand)) break;
      continue;
    }
    for (const ThreadRange range : strand.threads) execute(workgroup_, id, range);
    ++strand.next;
  }
  park(strand.next, std::move(strand.threads), strand.stalled);
}

bool Scheduler::branch(Strand& strand) {
  const Id id = strand.next;
  const Step& step = workgroup_.step(id);
  switch (program_.instructions[id].op) {
    case Op::if_begin:
    case Op::while_test: {
      const std::byte* const condition = workgroup_.value(workgroup_.operands(id)[0], 0);
      park(step.partner + 1, strand.threads.keep_if([&](int thread) { return condition[thread] != std::byte{0}; }));
      ++strand.next;
      break;
    }
    case Op::if_else: strand.next = step.partner + 1; break;
    case Op::break_loop: strand.next = workgroup_.step(step.partner).partner + 1; break;
    case Op::continue_loop: strand.next = workgroup_.step(step.partner).partner; break;
    case Op::exit: strand.next = program_.instructions.size(); break;
    case Op::loop_begin:
    case Op::while_begin: enter_loop(strand); break;
    case Op::loop_end:
    case Op::while_end: repeat_loop(strand); break;
    default: ++strand.next;
  }
  return !strand.stalled && std::ranges::none_of(strands_, [&](const Strand& other) {
    return other.next == strand.next || (other.next < strand.next && !other.stalled);
  });
}

void Scheduler::enter_loop(Strand& strand) {
  const Id loop = strand.next;
  count_trip(strand, true);
  ++strand.next;
  if (program_.instructions[loop].op == Op::while_begin) return;
  for (const ThreadRange range : strand.threads) {
    std::memcpy(workgroup_.value(loop, range.begin), workgroup_.value(workgroup_.operands(loop)[0], range.begin),
                workgroup_.step(loop).bytes * static_cast<std::size_t>(range.size()));
    for (int thread = range.begin; workgroup_.observer() != nullptr && thread < range.end; ++thread)
      require_positive_step(loop, thread);
  }
  leave_if_done(strand, loop);
}

/// A step of 0 does no harm where the loop has no trip.
void Scheduler::require_positive_step(Id loop, int thread) const {
  const auto operand = [&](int place) { return workgroup_.integer(workgroup_.operands(loop)[place], thread); };
  if (operand(2) < 0 || (operand(2) == 0 && operand(0) < operand(1)))
    throw_fault(program_, workgroup_.site(loop, thread),
                formatted("the loop's step is {}, but must be positive", operand(2)));
}

void Scheduler::repeat_loop(Strand& strand) {
  const Step& step = workgroup_.step(strand.next);
  const Id loop = step.partner;
  if (workgroup_.observer() != nullptr) workgroup_.observer()->repeat_loop();
  count_trip(strand, false);
  strand.next = loop + 1;
  strand.stalled = step.may_spin && ++spins_ % spins_per_turn == 0;
  if (program_.instructions[loop].op == Op::while_begin) return;
  for (const ThreadRange range : strand.threads) {
    std::byte* const counters = workgroup_.value(loop, range.begin);
    const std::byte* const terms[] = {counters, workgroup_.value(workgroup_.operands(loop)[2], range.begin)};
    workgroup_.step(loop).compute(counters, terms, static_cast<std::size_t>(range.size()));
  }
  leave_if_done(strand, loop);
}

void Scheduler::leave_if_done(Strand& strand, Id loop) {
  const Id end = workgroup_.operands(loop)[1];
  park(workgroup_.step(loop).partner + 1, strand.threads.keep_if([&](int thread) {
    return workgroup_.integer(loop, thread) < workgroup_.integer(end, thread);
  }));
}

void Scheduler::count_trip(const Strand& strand, bool first) {
  const Step& step = workgroup_.step(strand.next);
  if (!step.counts_trips) return;
  std::uint32_t* const trips = trips_[static_cast<std::size_t>(step.loop_depth)].data();
  for (const ThreadRange range : strand.threads)
    for (int thread = range.begin; thread < range.end; ++thread) trips[thread] = first ? 0 : trips[thread] + 1;
}

void Scheduler::require_same_trip(Id id, ThreadRange team) const {
  for (int depth = 0; depth < workgroup_.step(id).loop_depth; ++depth) {
    const std::uint32_t* const trips = trips_[static_cast<std::size_t>(depth)].data();
    const std::uint32_t* behind = std::adjacent_find(trips + team.begin, trips + team.end, std::not_equal_to());
    if (behind == trips + team.end) continue;
    const std::uint32_t* ahead = behind + 1;
    if (*ahead < *behind) std::swap(behind, ahead);
    throw_fault(program_, workgroup_.site(id, static_cast<int>(behind - trips)),
                formatted("thread {} misses this {} on trip {} of a loop around it, and only comes on trip {}",
                          ahead - trips, action_of(program_, id), *behind, *ahead));
  }
}

bool Scheduler::meet(Strand& strand) {
  const Id id = strand.next;
  const int size = workgroup_.step(id).team;
  ThreadSet complete;
  for (const ThreadRange range : strand.threads) {
    for (int begin = (range.begin + size - 1) / size * size; begin < range.end; begin += size) {
      const ThreadRange team = {begin, std::min(begin + size, program_.threads)};
      if (team.end > range.end) break;
      require_same_trip(id, team);
      execute_together(workgroup_, id, team);
      complete.append(team);
    }
  }
  strand.threads.remove(complete);
  park(id, std::exchange(strand.threads, std::move(complete)), true);
  ++strand.next;
  return !strand.threads.empty();
}

bool Scheduler::await_phase(Strand& strand) {
  const Id id = strand.next++;
  park(id, strand.threads.keep_if([&](int thread) { return try_await_phase(workgroup_, id, thread); }), true);
  return !strand.threads.empty();
}

void Scheduler::park(Id next, ThreadSet threads, bool stalled) {
  if (threads.empty() || next == program_.instructions.size()) return;
  const auto place = std::ranges::lower_bound(strands_, next, {}, &Strand::next);
  if (place == strands_.end() || place->next != next) {
    strands_.insert(place, {next, std::move(threads), stalled});
    return;
  }
  place->threads.merge(threads);
  place->stalled = stalled;
}

}  // namespace giz::ir
