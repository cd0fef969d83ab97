// The state of a running workgroup, and the operations on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/interpret/observer.hpp"
#include "codegen/src/interpret/plan.hpp"

namespace giz::ir {

class Workgroup;

/// What the workgroups of a run have in common.
struct Machine {
  const Program& program;
  const HostRun& run;
  Plan plan;
  /// The running cluster, by rank. libc++ 17 takes no span of a class that is not complete.
  std::vector<Workgroup>* cluster = nullptr;
  /// Rises whenever a wait that failed is worth another try.
  std::uint64_t phases_ended = 0;
  /// The fault of the first `require` that failed.
  std::string failed_requirement = {};
};

struct ArrivalBarrier {
  std::int64_t phase = 0;
  /// What the running phase still waits for. Bytes may come before they are expected.
  std::int64_t missing_arrivals = 0, missing_bytes = 0;
};

class Workgroup {
 public:
  Workgroup(Machine& machine, int rank);

  /// Becomes a fresh workgroup of that number.
  void start(std::int64_t block);

  [[nodiscard]] Machine& machine() const { return machine_; }
  [[nodiscard]] const Program& program() const { return machine_.program; }
  [[nodiscard]] Observer* observer() const { return machine_.run.observer; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] std::int64_t block() const { return block_; }
  [[nodiscard]] const Step& step(Id id) const { return machine_.plan.steps[id]; }
  [[nodiscard]] Table<Id> operands(Id id) const { return program().operands_of(program().instructions[id]); }
  [[nodiscard]] Site site(Id id, int thread) const { return {id, thread, block_}; }

  /// A thread's elements of a value. Those of the next thread follow them.
  [[nodiscard]] std::byte* value(Id id, int thread) {
    return registers_.data() + step(id).offset + step(id).bytes * static_cast<std::size_t>(thread);
  }
  [[nodiscard]] bool holds(Id condition, int thread) { return *value(condition, thread) != std::byte{0}; }
  /// An i32, u32 or i64.
  [[nodiscard]] std::int64_t integer(Id id, int thread) {
    switch (program().type_of(id).dtype) {
      case DType::i32: return element_at<std::int32_t>(value(id, thread));
      case DType::u32: return element_at<std::uint32_t>(value(id, thread));
      default: return element_at<std::int64_t>(value(id, thread));
    }
  }

  /// The address of `bytes` at an index, after checking the bounds and telling the observer. See Access for `origin`.
  [[nodiscard]] std::byte* touch(const Site& site, Id memory, std::int64_t index, std::int64_t bytes,
                                 std::int64_t origin, Touch touch = Touch::usual);
  /// Checks the bounds.
  [[nodiscard]] ArrivalBarrier& barrier(const Site& site, Id memory, std::int64_t which);
  /// Tells the observer, if there is one.
  void announce(Id id, ThreadRange threads) const {
    if (observer() != nullptr) observer()->execute(id, block_, threads);
  }

 private:
  struct Storage {
    std::byte* data = nullptr;
    std::int64_t elements = 0;
    int element_shift = 0;
    std::vector<ArrivalBarrier> barriers;
  };

  Machine& machine_;
  int rank_;
  std::int64_t block_ = 0;
  std::vector<std::byte> registers_, shared_;
  std::vector<Storage> memories_;
};

/// Runs an instruction that neither waits nor jumps.
void execute(Workgroup& workgroup, Id id, ThreadRange threads);
/// Runs an instruction that has a team, for one whole team.
void execute_together(Workgroup& workgroup, Id id, ThreadRange team);

// The parts of `execute`.
void load(Workgroup& workgroup, Id id, ThreadRange threads);
void store(Workgroup& workgroup, Id id, ThreadRange threads);
void update_atomically(Workgroup& workgroup, Id id, ThreadRange threads);
void copy_async(Workgroup& workgroup, Id id, ThreadRange threads);
void arrive(Workgroup& workgroup, Id id, int thread);
void load_box(Workgroup& workgroup, Id id, int thread);
void store_box(Workgroup& workgroup, Id id, int thread);
void multiply_tiles(Workgroup& workgroup, Id id, ThreadRange team);
void multiply_in_memory(Workgroup& workgroup, Id id, int thread);

/// Whether the thread gets past its await_phase.
[[nodiscard]] bool try_await_phase(Workgroup& workgroup, Id id, int thread);

}  // namespace giz::ir
