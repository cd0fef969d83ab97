#include "plugins/check/src/inspect/ordering.hpp"

#include <algorithm>

namespace giz::check {
namespace {

bool has_async_work(const ir::Program& program) {
  return program.uses(ir::Op::copy_async) || program.uses(ir::Op::tile_multiply) || program.uses(ir::Op::tensor_store);
}

}  // namespace

Ordering::Ordering(const ir::Program& program)
    : threads_(static_cast<std::size_t>(program.threads) * static_cast<std::size_t>(program.cluster)),
      releases_(program) {
  const std::uint32_t tracks = has_async_work(program) ? track_count : 1;
  for (Knowledge& knowledge : threads_) {
    knowledge.first_agent = first_barrier_agent_;
    knowledge.tracks = tracks;
    first_barrier_agent_ += tracks;
  }
  for (const ir::Memory& memory : program.memories) {
    first_barrier_by_memory_.push_back(barriers_per_rank_);
    if (memory.space == ir::Space::barriers) barriers_per_rank_ += static_cast<std::uint32_t>(memory.count);
  }
  barriers_.resize(barriers_per_rank_ * static_cast<std::size_t>(program.cluster));
  start_ = std::make_shared<Clock>(Clock{std::vector<Time>(first_barrier_agent_ + barriers_.size())});
}

void Ordering::begin_cluster(std::uint32_t cluster) {
  cluster_ = cluster;
  for (Knowledge& knowledge : threads_) {
    knowledge.common = start_;
    knowledge.own = {};
    knowledge.acquired = {};
    knowledge.on(Track::run) = 1;
  }
  std::ranges::fill(barriers_, Barrier{});
}

bool Ordering::known_to_all(ir::ThreadRange threads, Epoch epoch) const {
  for (int one = threads.begin; one < threads.end; ++one)
    if (!thread(one).includes(epoch)) return false;
  return true;
}

bool Ordering::known_to_any(ir::ThreadRange threads, Epoch epoch) const {
  for (int one = threads.begin; one < threads.end; ++one)
    if (thread(one).includes(epoch)) return true;
  return false;
}

bool Ordering::precedes(std::uint32_t cluster, Epoch epoch, ir::ThreadRange threads) const {
  for (int one = threads.begin; one < threads.end; ++one) {
    const Knowledge& knowledge = thread(one);
    if ((cluster != cluster_ || !knowledge.includes(epoch)) && !releases_.tell_of(knowledge, cluster, epoch))
      return false;
  }
  return true;
}

void Ordering::meet(ir::ThreadRange threads) {
  const SharedClock& first = thread(threads.begin).common;
  Gathering all = {*first, first};
  for (int one = threads.begin; one < threads.end; ++one) release(thread(one), all);
  const SharedClock common = std::make_shared<Clock>(std::move(all.clock));
  for (int one = threads.begin; one < threads.end; ++one) {
    thread(one).common = common;
    thread(one).acquired = {};
  }
}

void Ordering::learn(ir::ThreadRange threads, Epoch epoch) {
  SharedClock before;
  std::shared_ptr<Clock> after;
  for (int one = threads.begin; one < threads.end; ++one) {
    SharedClock& common = thread(one).common;
    if (common != before) {
      before = common;
      after = std::make_shared<Clock>(*common);
      after->times[epoch.agent] = std::max(after->times[epoch.agent], epoch.time);
    }
    common = after;
  }
}

void Ordering::publish(int thread) {
  Knowledge& knowledge = this->thread(thread);
  knowledge.on(Track::published) = knowledge.on(Track::run)++;
  knowledge.on(Track::published_copies) = knowledge.on(Track::copies);
}

Epoch Ordering::end_of(const ir::BarrierPhase& barrier) const {
  return {first_barrier_agent_ + static_cast<Agent>(barrier.rank) * barriers_per_rank_ +
              first_barrier_by_memory_[barrier.memory] + static_cast<Agent>(barrier.which),
          static_cast<Time>(barrier.phase + 1)};
}

void Ordering::arrive(int thread, const ir::BarrierPhase& barrier) {
  release(this->thread(thread), state_of(barrier).arrivals);
}

void Ordering::deliver(int thread, const ir::BarrierPhase& barrier) {
  const std::vector<Time>& known = this->thread(thread).common->times;
  std::vector<Time>& times = state_of(barrier).arrivals.clock.times;
  for (Agent agent = first_barrier_agent_; agent < times.size(); ++agent)
    times[agent] = std::max(times[agent], known[agent]);
}

void Ordering::end_phase(const ir::BarrierPhase& barrier) {
  Barrier& state = state_of(barrier);
  const Epoch end = end_of(barrier);
  state.arrivals.clock.times[end.agent] = end.time;
  state.ended = std::make_shared<Clock>(state.arrivals.clock);
  state.waiter_before = nullptr;
}

void Ordering::pass(int thread, const ir::BarrierPhase& barrier) {
  if (barrier.phase == 0) return;
  Barrier& state = state_of(barrier);
  SharedClock& common = this->thread(thread).common;
  if (common != state.waiter_before) {
    const auto after = std::make_shared<Clock>(*common);
    join(*after, *state.ended);
    state.waiter_before = common;
    state.waiter_after = after;
  }
  common = state.waiter_after;
}

void Ordering::join(Clock& into, const Clock& other) {
  std::ranges::transform(into.times, other.times, into.times.begin(), [](Time a, Time b) { return std::max(a, b); });
  into.acquired.join(other.acquired);
}

void Ordering::release(Knowledge& thread, Gathering& into) {
  if (thread.common != into.last_added) {
    join(into.clock, *thread.common);
    into.last_added = thread.common;
  }
  into.clock.acquired.join(thread.acquired);
  Time* const times = &into.clock.times[thread.first_agent];
  for (std::uint32_t track = 0; track < thread.tracks; ++track)
    times[track] = std::max(times[track], thread.own[track]);
  ++thread.on(Track::run);
}

Ordering::Barrier& Ordering::state_of(const ir::BarrierPhase& barrier) {
  Barrier& state = barriers_[end_of(barrier).agent - first_barrier_agent_];
  if (state.arrivals.clock.times.empty()) state.arrivals.clock = *start_;
  return state;
}

}  // namespace giz::check
