// A pipeline: stages of workgroup memory that producers fill and consumers drain, in turn.
#pragma once

#include <giz/kernel.hpp>

namespace giz::tiles {

/// One turn of a stage. Both are i32, and the phase is the parity of the laps so far.
struct PipelineSlot {
  Value stage, phase;

  /// That of a step that is counted from 0. One count then serves several pipelines, and saves registers.
  [[nodiscard]] static PipelineSlot of_step(const Value& step, int stages);
};

/// A role's place in the stages, which it goes round and round.
class PipelineState {
 public:
  PipelineState(Builder& k, int stages);

  /// Where it stands.
  [[nodiscard]] Value stage() const { return stage_.get(); }
  [[nodiscard]] Value phase() const { return phase_.get(); }
  operator PipelineSlot() const { return {stage(), phase()}; }
  /// Moves on by one stage, or by any number of them.
  void advance() const;
  void skip(const Value& steps) const;

 private:
  int stages_;
  Variable stage_, phase_;
};

/// A barrier for each stage that says "full", and one that says "empty". Needs Target::has_roles.
class Pipeline {
 public:
  /// A stage is full after `producers` arrivals. It is empty once `consumers` have released it in each workgroup of
  /// the cluster, since a multicast fills it in all of them.
  Pipeline(Builder& k, int stages, int producers, int consumers, int cluster = 1);

  /// Waits until the stage is empty.
  void producer_acquire(const PipelineSlot& slot) const;
  /// One producer's arrival. The second also makes the stage wait for that many bytes from TMA, on `full()`.
  void producer_commit(const Value& stage) const;
  void producer_expect(const Value& stage, std::int64_t bytes) const;
  [[nodiscard]] const ArrivalBarriers& full() const { return full_; }

  /// Waits until the stage is full.
  void consumer_wait(const PipelineSlot& slot) const;
  /// One consumer's release. All of its threads call it, each with its number among them.
  void consumer_release(const Value& stage, const Value& thread) const;

 private:
  Builder& k_;
  int cluster_;
  ArrivalBarriers full_, empty_;
};

}  // namespace giz::tiles
