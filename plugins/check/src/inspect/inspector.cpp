// The observer that puts each access to the checks, and words what they find.
#include "plugins/check/src/inspect/inspector.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "codegen/src/interpret/interpreter.hpp"
#include "codegen/src/interpret/plan.hpp"
#include "codegen/src/support/fail.hpp"
#include "plugins/check/src/inspect/access_history.hpp"
#include "plugins/check/src/inspect/alignment.hpp"
#include "plugins/check/src/inspect/async_work.hpp"
#include "plugins/check/src/inspect/race_remedy.hpp"

namespace giz::check {
namespace {

using ir::Op;

/// How many accesses and loop trips a run gets, after a read of unwritten memory, to show the write that it raced with.
constexpr std::int64_t steps_to_find_writer = 1 << 22;

Use use_of(Op op, const ir::Memory& memory) {
  switch (op) {
    case Op::store:
    case Op::store_if: return Use::write;
    case Op::copy_async:
    case Op::tensor_load: return memory.is_buffer() ? Use::read : Use::write;
    case Op::tensor_store: return memory.is_buffer() ? Use::write : Use::read;
    default: return ir::is_atomic(op) ? Use::atomic : Use::read;
  }
}

bool overlaps_any(const std::vector<AddressRange>& ranges, AddressRange range) {
  return std::ranges::any_of(ranges, [&](AddressRange other) { return other.overlaps(range); });
}

class Inspector final : public ir::Observer {
 public:
  Inspector(const ir::Program& program, const CheckedRun& run);

  /// A read of unwritten memory that turned out to race with nothing, or has not yet.
  void throw_if_unwritten_was_read() const {
    if (unwritten_read_) throw GpuError(GpuError::Kind::fault, unwritten_read_->fault);
  }
  void throw_if_race_is_held() const {
    if (held_race_) throw GpuError(GpuError::Kind::fault, held_race_->fault + std::string(held_race_->remedy));
  }

  void begin_cluster(std::int64_t first_block) override {
    ordering_.begin_cluster(static_cast<std::uint32_t>(first_block / program_.cluster));
    async_.begin_cluster(first_block);
    shared_history_.clear();
  }
  void end_cluster() override {
    throw_if_race_is_held();
    if (unwritten_read_ && !unwritten_read_->in_buffer) throw_if_unwritten_was_read();
    async_.end_cluster();
  }
  void repeat_loop() override {
    throw_if_race_is_held();
    count_step();
  }
  void access(const ir::Access& access) override;
  void synchronize(const ir::Access& access, MemoryOrder order) override {
    Knowledge& thread = ordering_.thread(thread_in_cluster(program_, access.site));
    ordering_.releases().synchronize(thread, ordering_.cluster(), address_of(access), order);
  }
  void execute(ir::Id instruction, std::int64_t block, ir::ThreadRange threads) override {
    throw_if_race_is_held();
    async_.execute(instruction, block, threads);
  }
  void cluster_barrier() override {
    throw_if_race_is_held();
    ordering_.meet({0, program_.threads * program_.cluster});
  }
  void arrive(const ir::Site& site, const ir::BarrierPhase& barrier) override { async_.arrive(site, barrier); }
  void deliver(const ir::Site& site, const ir::BarrierPhase& barrier) override { async_.deliver(site, barrier); }
  void end_phase(const ir::BarrierPhase& barrier) override { ordering_.end_phase(barrier); }
  void pass(const ir::Site& site, const ir::BarrierPhase& barrier) override { async_.pass(site, barrier); }

 private:
  /// What is settled about one of the program's memories before it runs.
  struct Place {
    /// For workgroup memory, the offset.
    std::uint64_t base = 0;
    /// Null once there is nothing to learn from it or to tell it.
    WrittenBytes* written = nullptr;
    /// The kernel may write some of it. Reads of anything else cannot race.
    bool may_change = true;
    bool is_copy_target = false;
  };
  struct UnwrittenRead {
    std::string fault;
    ir::Id instruction;
    bool in_buffer;
    std::int64_t steps_left = steps_to_find_writer;
  };
  /// A race between a load and a store. The run goes on to the next barrier or loop trip, to see whether the thread
  /// that loaded comes to the same store for the same element, which calls for another remedy.
  struct HeldRace {
    std::string fault;
    std::string_view remedy;
    ir::Id store;
    int loading_thread;
    std::uint64_t address;
  };

  [[nodiscard]] Place place_of(const ir::Memory& memory) const;
  [[nodiscard]] std::uint64_t base_of(const ir::Access& access) const;
  [[nodiscard]] std::uint64_t address_of(const ir::Access& access) const {
    return base_of(access) + static_cast<std::uint64_t>(access.index * size_of(program_.memories[access.memory].dtype));
  }
  [[nodiscard]] Viewpoint viewpoint_of(const ir::Instruction& instruction, const ir::Memory& memory, int thread) const;
  /// "load of index 7 of buffer 0 (...)".
  [[nodiscard]] std::string describe(const ir::Access& access, std::uint64_t address) const;

  void check_earlier_work(const ir::Access& access, AddressRange range, int thread) const;
  void note_unwritten_read(const ir::Access& access, std::uint64_t address);
  void report_hazard(const ir::Access& access, const Hazard& hazard);
  void watch_held_race(ir::Id instruction, int thread, AddressRange range);
  void count_step() {
    if (unwritten_read_ && --unwritten_read_->steps_left == 0) throw_if_unwritten_was_read();
  }

  const ir::Program& program_;
  const CheckedRun& run_;
  bool must_await_grid_;
  std::vector<Place> places_;
  Ordering ordering_;
  AsyncWork async_;
  AccessHistory shared_history_, buffer_history_;
  std::optional<UnwrittenRead> unwritten_read_;
  std::optional<HeldRace> held_race_;
};

Inspector::Inspector(const ir::Program& program, const CheckedRun& run)
    : program_(program),
      run_(run),
      must_await_grid_(run.starts_early || program.uses(Op::await_grid)),
      ordering_(program),
      async_(program, ordering_),
      shared_history_(program, ordering_),
      buffer_history_(program, ordering_) {
  for (const ir::Memory& memory : program.memories) places_.push_back(place_of(memory));
}

Inspector::Place Inspector::place_of(const ir::Memory& memory) const {
  if (!memory.is_buffer()) return {.base = static_cast<std::uint64_t>(memory.offset)};
  const CheckedBuffer& buffer = run_.buffers[memory.parameter];
  const AddressRange range = buffer.range();
  const auto writes_there = [&](const ir::Memory& other) {
    return other.space == ir::Space::output && run_.buffers[other.parameter].range().overlaps(range);
  };
  return {.base = range.begin,
          .written = buffer.written != nullptr && buffer.written->first_unwritten(range) ? buffer.written : nullptr,
          .may_change = std::ranges::any_of(program_.memories, writes_there),
          .is_copy_target = overlaps_any(run_.copy_targets, range)};
}

std::uint64_t Inspector::base_of(const ir::Access& access) const {
  // The workgroup memories of a cluster lie far apart in one history.
  constexpr int rank_shift = 48;
  const bool is_buffer = program_.memories[access.memory].is_buffer();
  return places_[access.memory].base + (is_buffer ? 0 : static_cast<std::uint64_t>(access.rank) << rank_shift);
}

Viewpoint Inspector::viewpoint_of(const ir::Instruction& instruction, const ir::Memory& memory, int thread) const {
  if (instruction.op == Op::tensor_load || instruction.op == Op::tensor_store)
    return {{thread, thread + 1}, instruction.op == Op::tensor_store && !memory.is_buffer(), memory.is_buffer()};
  if (instruction.op != Op::tile_multiply) return {{thread, thread + 1}};
  const MatrixUnit& unit = program_.products[program_.operands_of(instruction)[0]].unit;
  return {{thread, thread + unit.threads}, unit.reads_shared};
}

std::string Inspector::describe(const ir::Access& access, std::uint64_t address) const {
  const auto element_bytes = static_cast<std::uint64_t>(size_of(program_.memories[access.memory].dtype));
  return formatted("{} of index {} of {}", ir::action_of(program_, access.site.instruction),
                   (address - base_of(access)) / element_bytes, ir::describe_memory(program_, access.memory));
}

void Inspector::access(const ir::Access& access) {
  const ir::Id id = access.site.instruction;
  const ir::Instruction& instruction = program_.instructions[id];
  const ir::Memory& memory = program_.memories[access.memory];
  const Place& place = places_[access.memory];
  const std::uint64_t address = address_of(access);
  const AddressRange range = {address, address + static_cast<std::uint64_t>(access.bytes)};
  const int thread = thread_in_cluster(program_, access.site);
  const Use use = access.touch == ir::Touch::result ? Use::write : use_of(instruction.op, memory);

  if (held_race_) return watch_held_race(id, thread, range);
  count_step();
  check_alignment(program_, access, base_of(access));
  if (memory.is_buffer()) check_earlier_work(access, range, thread);
  if (memory.is_buffer() && run_.footprint != nullptr)
    (use == Use::read ? run_.footprint->reads : run_.footprint->writes).add(range);

  std::optional<std::uint64_t> unwritten;
  if (place.may_change) {
    const Event event = {id, use, ordering_.cluster(), thread, async_.end_of_access(instruction.op, thread, memory)};
    AccessHistory& history = memory.is_buffer() ? buffer_history_ : shared_history_;
    const Findings findings = history.record(range, event, viewpoint_of(instruction, memory, thread));
    if (findings.hazard) return report_hazard(access, *findings.hazard);
    if (!memory.is_buffer()) unwritten = findings.never_written;
  }
  if (place.written != nullptr && use == Use::write) place.written->mark(range, true);
  if (place.written != nullptr && use != Use::write) unwritten = place.written->first_unwritten(range);
  if (unwritten && !run_.may_read_unwritten) note_unwritten_read(access, *unwritten);
}

void Inspector::check_earlier_work(const ir::Access& access, AddressRange range, int thread) const {
  const auto refuse = [&](std::string_view problem) {
    ir::throw_fault(program_, access.site, formatted("{} {}", describe(access, range.begin), problem));
  };
  if (places_[access.memory].is_copy_target && overlaps_any(run_.copy_targets, range))
    refuse("touches the target of a copy_ahead that may still run. Call Gpu::await_copies before the kernel");
  if (!must_await_grid_ || async_.has_awaited_grid(thread)) return;
  if (!program_.memories[access.memory].early)
    refuse(
        "comes before await_grid, while the previous kernel may still use that memory. Only early inputs may be read "
        "there");
  if (run_.starts_early && overlaps_any(run_.previous_outputs, range))
    refuse("comes before await_grid, while the previous kernel may still write that memory");
}

/// The write may just have come later in the order that the threads ran in, and a race is then the better report.
void Inspector::note_unwritten_read(const ir::Access& access, std::uint64_t address) {
  if (unwritten_read_) return;
  const std::string problem = formatted("{} reads unwritten memory", describe(access, address));
  unwritten_read_ = {ir::fault_text(program_, access.site, problem), access.site.instruction,
                     program_.memories[access.memory].is_buffer()};
  if (!places_[access.memory].may_change) throw_if_unwritten_was_read();
}

void Inspector::report_hazard(const ir::Access& access, const Hazard& hazard) {
  const Event& earlier = hazard.earlier;
  const ir::Site other = {earlier.instruction, earlier.thread % program_.threads,
                          std::int64_t{earlier.cluster} * program_.cluster + earlier.thread / program_.threads};
  const std::string later_text = describe(access, hazard.address);
  const std::string earlier_text =
      formatted("the {} at {}", ir::action_of(program_, other.instruction), ir::describe(program_, other));
  if (unwritten_read_ && unwritten_read_->instruction == other.instruction) unwritten_read_.reset();
  if (hazard.kind == Hazard::Kind::unpublished) {
    ir::throw_fault(program_, access.site,
                    formatted("{} may not see {}. That thread must call publish_shared between it and the barrier",
                              later_text, earlier_text));
  }
  const std::string race = formatted("race: {} is not ordered with {}. ", later_text, earlier_text);
  const std::string_view remedy = remedy_for_race(program_, program_.memories[access.memory], other, access.site);
  const auto op_at = [&](const ir::Site& site) { return program_.instructions[site.instruction].op; };
  const auto [load, store] =
      is_plain_load(op_at(other)) ? std::pair(other, access.site) : std::pair(access.site, other);
  if (earlier.cluster != ordering_.cluster() || !is_plain_load(op_at(load)) || !is_plain_store(op_at(store)))
    ir::throw_fault(program_, access.site, race + std::string(remedy));
  held_race_ = {ir::fault_text(program_, access.site, race), remedy, store.instruction,
                thread_in_cluster(program_, load), hazard.address};
}

void Inspector::watch_held_race(ir::Id instruction, int thread, AddressRange range) {
  HeldRace& race = *held_race_;
  if (instruction != race.store || thread != race.loading_thread || !range.overlaps({race.address, race.address + 1}))
    return;
  race.remedy = remedy_for_racing_updates;
  throw_if_race_is_held();
}

}  // namespace

void run_checked(const ir::Program& program, const CheckedRun& run) {
  if (run.buffers.size() != program.buffer_count())
    throw_usage("kernel `{}` was given {} buffers, but takes {}", program.name, run.buffers.size(),
                program.buffer_count());
  std::vector<std::span<std::byte>> buffers(run.buffers.size());
  std::ranges::transform(run.buffers, buffers.begin(), &CheckedBuffer::data);
  Inspector inspector(program, run);
  try {
    ir::interpret(program, {run.subgroup_size, run.blocks, buffers, run.scalars, &inspector});
  } catch (const GpuError&) {
    // What was read there may well be the cause of this fault.
    inspector.throw_if_unwritten_was_read();
    inspector.throw_if_race_is_held();
    throw;
  }
  inspector.throw_if_unwritten_was_read();
}

}  // namespace giz::check
