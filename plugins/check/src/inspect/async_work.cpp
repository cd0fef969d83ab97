#include "plugins/check/src/inspect/async_work.hpp"

#include <algorithm>
#include <limits>

#include "codegen/src/interpret/plan.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::check {
namespace {

using ir::Op;

/// Raises `finished` to all but the newest `left_pending` of those started.
void finish(Time& finished, Time started, std::int64_t left_pending) {
  finished = static_cast<Time>(std::max<std::int64_t>(finished, started - left_pending));
}

}  // namespace

AsyncWork::AsyncWork(const ir::Program& program, Ordering& ordering)
    : program_(program),
      ordering_(ordering),
      multiply_team_(ir::multiply_team(program)),
      threads_(static_cast<std::size_t>(program.threads) * static_cast<std::size_t>(program.cluster)),
      multiplies_(program.products.empty() ? 0 : threads_.size() / static_cast<std::size_t>(multiply_team_)) {}

void AsyncWork::begin_cluster(std::int64_t first_block) {
  first_block_ = first_block;
  std::ranges::fill(threads_, ThreadState{});
  for (std::deque<Multiply>& pending : multiplies_) pending.clear();
  incoming_.clear();
}

void AsyncWork::end_cluster() const {
  for (int thread = 0; thread < std::ssize(threads_); ++thread) {
    if (ordering_.thread(thread).on(Track::box_stores) == state_of(thread).box_stores) continue;
    ir::throw_fault(program_, site_of(state_of(thread).last_box_store, thread),
                    "the workgroup ends with this tensor_store in flight. Call await_tensor_stores() first");
  }
  for (const auto& [key, incoming] : incoming_) {
    const int rank = key.first;
    if (ordering_.known_to_any({rank * program_.threads, (rank + 1) * program_.threads}, incoming.end)) continue;
    const bool is_load = program_.instructions[incoming.site.instruction].op == Op::tensor_load;
    ir::throw_fault(program_, incoming.site,
                    formatted("workgroup {} may end with this {} to it in flight. It must first await that phase{}",
                              first_block_ + rank, ir::action_of(program_, incoming.site.instruction),
                              is_load ? "" : ", or a cluster_barrier"));
  }
}

void AsyncWork::execute(ir::Id instruction, std::int64_t block, ir::ThreadRange threads) {
  const int first = static_cast<int>(block - first_block_) * program_.threads;
  threads = {first + threads.begin, first + threads.end};
  switch (const ir::Instruction& row = program_.instructions[instruction]; row.op) {
    case Op::barrier:
    case Op::barrier_among: return ordering_.meet(threads);
    case Op::tile_multiply: return start_multiply(instruction, threads);
    case Op::await_multiplies: return await_multiplies(threads, static_cast<std::size_t>(row.immediate));
    case Op::variable:
    case Op::get:
    case Op::set: return check_accumulator(instruction, threads);
    default:
      for (int thread = threads.begin; thread < threads.end; ++thread) execute_alone(instruction, thread);
  }
}

void AsyncWork::execute_alone(ir::Id instruction, int thread) {
  ThreadState& state = state_of(thread);
  Knowledge& knowledge = ordering_.thread(thread);
  switch (const ir::Instruction& row = program_.instructions[instruction]; row.op) {
    case Op::commit_copies: ++state.committed_batches; break;
    case Op::await_copies: finish(knowledge.on(Track::copies), state.committed_batches, row.immediate); break;
    case Op::await_tensor_stores: finish(knowledge.on(Track::box_stores), state.box_stores, row.immediate); break;
    case Op::publish_shared: ordering_.publish(thread); break;
    case Op::await_grid: state.awaited_grid = true; break;
    case Op::tensor_store:
      ++state.box_stores;
      state.last_box_store = instruction;
      break;
    default: break;
  }
}

void AsyncWork::arrive(const ir::Site& site, const ir::BarrierPhase& barrier) {
  require_phase_ended(site, barrier, 1);
  const int thread = thread_in_cluster(program_, site);
  if (first_block_ + barrier.rank != site.block) {
    const Knowledge& knowledge = ordering_.thread(thread);
    const Epoch now = {knowledge.agent(Track::run), knowledge.on(Track::run)};
    incoming_[{barrier.rank, now.agent}] = {site, now};
  }
  ordering_.arrive(thread, barrier);
}

void AsyncWork::deliver(const ir::Site& site, const ir::BarrierPhase& barrier) {
  require_phase_ended(site, barrier, 1);
  end_of_box_load_ = ordering_.end_of(barrier);
  incoming_[{barrier.rank, end_of_box_load_.agent}] = {site, end_of_box_load_};
  ordering_.deliver(thread_in_cluster(program_, site), barrier);
}

void AsyncWork::pass(const ir::Site& site, const ir::BarrierPhase& barrier) {
  // Had the thread come two phases sooner, it would have seen the same parity and not waited at all.
  require_phase_ended(site, barrier, 2);
  ordering_.pass(thread_in_cluster(program_, site), barrier);
}

Epoch AsyncWork::end_of_access(Op op, int thread, const ir::Memory& memory) const {
  const Knowledge& knowledge = ordering_.thread(thread);
  switch (op) {
    case Op::copy_async: return {knowledge.agent(Track::copies), state_of(thread).committed_batches + 1};
    case Op::tile_multiply: return {knowledge.agent(Track::multiplies), state_of(thread).multiplies};
    case Op::tensor_load: return end_of_box_load_;
    case Op::tensor_store:
      // A kernel can wait for the box to be read, but never for it to be written.
      return {knowledge.agent(Track::box_stores),
              memory.is_buffer() ? std::numeric_limits<Time>::max() : state_of(thread).box_stores};
    default: return {knowledge.agent(Track::run), knowledge.on(Track::run)};
  }
}

std::deque<AsyncWork::Multiply>& AsyncWork::multiplies_of(int thread) {
  return multiplies_[static_cast<std::size_t>(thread / multiply_team_)];
}

ir::Site AsyncWork::site_of(ir::Id instruction, int thread) const {
  return {instruction, thread % program_.threads, first_block_ + thread / program_.threads};
}

void AsyncWork::start_multiply(ir::Id instruction, ir::ThreadRange unit) {
  const Epoch end = {ordering_.thread(unit.begin).agent(Track::multiplies), ++state_of(unit.begin).multiplies};
  const ir::Id accumulator = program_.operands_of(program_.instructions[instruction])[1];
  for (int thread = unit.begin; thread < unit.end; thread += multiply_team_)
    multiplies_of(thread).push_back({instruction, accumulator, end});
}

void AsyncWork::await_multiplies(ir::ThreadRange unit, std::size_t left_pending) {
  if (multiplies_.empty()) return;
  for (std::deque<Multiply>& pending = multiplies_of(unit.begin); pending.size() > left_pending; pending.pop_front()) {
    const bool next_implies_it = pending.size() > left_pending + 1 && pending[1].end.agent == pending[0].end.agent;
    if (!next_implies_it) ordering_.learn(unit, pending.front().end);
  }
}

void AsyncWork::check_accumulator(ir::Id instruction, ir::ThreadRange threads) {
  const ir::Instruction& row = program_.instructions[instruction];
  const ir::Id accumulator = row.op == Op::variable ? instruction : program_.operands_of(row)[0];
  for (int thread = threads.begin; thread < threads.end; thread = (thread / multiply_team_ + 1) * multiply_team_) {
    const std::deque<Multiply>& pending = multiplies_of(thread);
    const auto multiply = std::ranges::find(pending, accumulator, &Multiply::accumulator);
    if (multiply == pending.end()) continue;
    ir::throw_fault(program_, site_of(instruction, thread),
                    formatted("the accumulator is {} while the multiply at {} may still add to it. Call "
                              "await_multiplies first",
                              row.op == Op::get ? "read" : "set", ir::line_of(program_, multiply->instruction)));
  }
}

void AsyncWork::require_phase_ended(const ir::Site& site, const ir::BarrierPhase& barrier, int back) const {
  ir::BarrierPhase earlier = barrier;
  earlier.phase -= back;
  if (earlier.phase < 0 || ordering_.thread(thread_in_cluster(program_, site)).includes(ordering_.end_of(earlier)))
    return;
  ir::throw_fault(
      program_, site,
      formatted("race on index {} of {}, in workgroup {}: this {} is for phase {}, but no wait for the end of "
                "phase {} is ordered before it, so it may come during that one",
                barrier.which, ir::describe_memory(program_, barrier.memory), first_block_ + barrier.rank,
                ir::action_of(program_, site.instruction), earlier.phase + 1, earlier.phase));
}

}  // namespace giz::check
