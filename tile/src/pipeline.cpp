#include <giz/tile/pipeline.hpp>

#include "tile/src/support/coordinates.hpp"

namespace giz::tiles {

PipelineSlot PipelineSlot::of_step(const Value& step, int stages) {
  if (is_power_of_two(stages)) {
    const auto [laps, stage] = divide(step, stages);
    return {stage, laps & 1};
  }
  const Value count = cast(step, DType::u32), laps = count / stages;
  return {cast(count - laps * stages, DType::i32), cast(laps & 1, DType::i32)};
}

PipelineState::PipelineState(Builder& k, int stages) : stages_(stages), stage_(k.variable(0)), phase_(k.variable(0)) {}

void PipelineState::advance() const {
  const Value next = stage() + 1, wraps = next == stages_;
  phase_.set(phase_ ^ cast(wraps, DType::i32));
  stage_.set(select(wraps, 0, next));
}

void PipelineState::skip(const Value& steps) const {
  const Value place = stage() + steps, laps = place / stages_;
  phase_.set(phase_ ^ (laps & 1));
  stage_.set(place - laps * stages_);
}

Pipeline::Pipeline(Builder& k, int stages, int producers, int consumers, int cluster)
    : k_(k),
      cluster_(cluster),
      full_(k.arrival_barriers(stages, producers)),
      empty_(k.arrival_barriers(stages, consumers * cluster)) {}

/// On the first lap it waits for the phase before the first, which passes at once.
void Pipeline::producer_acquire(const PipelineSlot& slot) const { empty_.await_phase(slot.stage, slot.phase ^ 1); }

void Pipeline::producer_commit(const Value& stage) const { full_.arrive(stage); }

void Pipeline::producer_expect(const Value& stage, std::int64_t bytes) const { full_.arrive_expecting(stage, bytes); }

void Pipeline::consumer_wait(const PipelineSlot& slot) const { full_.await_phase(slot.stage, slot.phase); }

void Pipeline::consumer_release(const Value& stage, const Value& thread) const {
  k_.when(thread < cluster_, [&] { cluster_ > 1 ? empty_.arrive_at(stage, thread) : empty_.arrive(stage); });
}

}  // namespace giz::tiles
