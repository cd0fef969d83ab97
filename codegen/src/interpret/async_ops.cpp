// Arrival barriers, and the boxes of tiled views.
#include <algorithm>
#include <cstring>

#include "codegen/src/interpret/workgroup.hpp"
#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

/// One barrier of one workgroup, which may be a peer of the thread's own.
class BarrierUse {
 public:
  BarrierUse(Workgroup& owner, const Site& site, Id memory, std::int64_t which)
      : owner_(owner), memory_(memory), which_(static_cast<int>(which)), state_(owner.barrier(site, memory, which)) {}

  [[nodiscard]] ArrivalBarrier& state() const { return state_; }
  [[nodiscard]] BarrierPhase phase() const { return {owner_.rank(), memory_, which_, state_.phase}; }

  void end_phase_if_complete() const {
    if (state_.missing_arrivals != 0 || state_.missing_bytes != 0) return;
    if (owner_.observer() != nullptr) owner_.observer()->end_phase(phase());
    state_ = {.phase = state_.phase + 1, .missing_arrivals = owner_.program().memories[memory_].arrivals};
    ++owner_.machine().phases_ended;
  }

 private:
  Workgroup& owner_;
  Id memory_;
  int which_;
  ArrivalBarrier& state_;
};

Workgroup& peer_of(Workgroup& workgroup, const Site& site, std::int64_t rank) {
  const Program& program = workgroup.program();
  if (rank < 0 || rank >= program.cluster)
    throw_fault(program, site, formatted("arrive_at names rank {} in a cluster of {}", rank, program.cluster));
  return (*workgroup.machine().cluster)[static_cast<std::size_t>(rank)];
}

/// The box that one thread's tensor_load or tensor_store names.
class Box {
 public:
  Box(Workgroup& workgroup, Id id, int thread)
      : workgroup_(workgroup),
        site_(workgroup.site(id, thread)),
        view_(workgroup.program().views[workgroup.operands(id)[0]]) {
    const Program& program = workgroup.program();
    const std::span<const std::uint64_t> slots = workgroup.machine().run.scalars;
    const Table<std::uint64_t> scalars = {slots.data(), static_cast<std::uint32_t>(slots.size())};
    const Id* const coordinates = workgroup.operands(id).end() - view_.rank;
    element_bytes_ = bytes_ = size_of(program.memories[view_.memory].dtype);
    for (int axis = 0; axis < view_.rank; ++axis) {
      corner_[axis] = workgroup.integer(coordinates[axis], thread);
      sizes_[axis] = resolve(program, view_.sizes[axis], scalars);
      strides_[axis] = axis == view_.rank - 1 ? 1 : resolve(program, view_.strides[axis], scalars);
      bytes_ *= view_.box[axis];
    }
  }

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  /// Calls `move(byte in the box, place in the buffer, bytes)` for the part of each row that lies inside the view.
  template <class F>
  void for_each_row(F move) const {
    const int last = view_.rank - 1;
    const std::int64_t row_bytes = view_.box[last] * element_bytes_;
    const std::int64_t begin = std::max<std::int64_t>(corner_[last], 0);
    const std::int64_t end = std::min(corner_[last] + view_.box[last], sizes_[last]);
    if (begin >= end) return;
    for (std::int64_t row = 0; row < bytes_ / row_bytes; ++row) {
      std::int64_t index = begin, rest = row;
      bool inside = true;
      for (int axis = last - 1; axis >= 0 && inside; --axis) {
        const std::int64_t coordinate = corner_[axis] + rest % view_.box[axis];
        rest /= view_.box[axis];
        inside = coordinate >= 0 && coordinate < sizes_[axis];
        if (inside) index += coordinate * strides_[axis];
      }
      if (!inside) continue;
      const std::int64_t bytes = (end - begin) * element_bytes_, skipped = begin - corner_[last];
      move(row * row_bytes + skipped * element_bytes_,
           workgroup_.touch(site_, view_.memory, index, bytes, index - skipped), static_cast<std::size_t>(bytes));
    }
  }

 private:
  Workgroup& workgroup_;
  Site site_;
  const TiledView& view_;
  std::int64_t element_bytes_ = 0, bytes_ = 0;
  std::int64_t corner_[max_view_rank] = {}, sizes_[max_view_rank] = {}, strides_[max_view_rank] = {};
};

}  // namespace

void arrive(Workgroup& workgroup, Id id, int thread) {
  const Program& program = workgroup.program();
  const Instruction& instruction = program.instructions[id];
  const Table<Id> operands = workgroup.operands(id);
  const Site site = workgroup.site(id, thread);
  Workgroup& owner =
      instruction.op == Op::arrive_at ? peer_of(workgroup, site, workgroup.integer(operands[2], thread)) : workgroup;
  const BarrierUse barrier(owner, site, operands[0], workgroup.integer(operands[1], thread));
  if (workgroup.observer() != nullptr) workgroup.observer()->arrive(site, barrier.phase());
  if (barrier.state().missing_arrivals == 0) {
    throw_fault(program, site,
                formatted("one arrival too many at index {} of {}: phase {} has them all and waits only for bytes",
                          barrier.phase().which, describe_memory(program, operands[0]), barrier.state().phase));
  }
  if (instruction.op == Op::arrive_expecting) barrier.state().missing_bytes += instruction.immediate;
  --barrier.state().missing_arrivals;
  barrier.end_phase_if_complete();
}

bool try_await_phase(Workgroup& workgroup, Id id, int thread) {
  const Table<Id> operands = workgroup.operands(id);
  const Site site = workgroup.site(id, thread);
  const BarrierUse barrier(workgroup, site, operands[0], workgroup.integer(operands[1], thread));
  if (((barrier.state().phase ^ workgroup.integer(operands[2], thread)) & 1) == 0) return false;
  if (workgroup.observer() != nullptr) workgroup.observer()->pass(site, barrier.phase());
  return true;
}

void load_box(Workgroup& workgroup, Id id, int thread) {
  const Table<Id> operands = workgroup.operands(id);
  const Site site = workgroup.site(id, thread);
  const Box box(workgroup, id, thread);
  const std::int64_t index = workgroup.integer(operands[2], thread), which = workgroup.integer(operands[4], thread);
  const auto bytes = static_cast<std::size_t>(box.bytes());

  const auto deliver = [&](Workgroup& receiver, auto fill) {
    const BarrierUse barrier(receiver, site, operands[3], which);
    if (workgroup.observer() != nullptr) workgroup.observer()->deliver(site, barrier.phase());
    std::byte* const target = receiver.touch(site, operands[1], index, box.bytes(), index);
    fill(target);
    barrier.state().missing_bytes -= box.bytes();
    barrier.end_phase_if_complete();
    return target;
  };
  const std::byte* const loaded = deliver(workgroup, [&](std::byte* target) {
    std::memset(target, 0, bytes);
    box.for_each_row(
        [&](std::int64_t at, const std::byte* row, std::size_t size) { std::memcpy(target + at, row, size); });
  });
  if (workgroup.program().instructions[id].immediate == 0) return;
  for (Workgroup& peer : *workgroup.machine().cluster)
    if (&peer != &workgroup) deliver(peer, [&](std::byte* target) { std::memcpy(target, loaded, bytes); });
}

void store_box(Workgroup& workgroup, Id id, int thread) {
  const Table<Id> operands = workgroup.operands(id);
  const Box box(workgroup, id, thread);
  const std::int64_t index = workgroup.integer(operands[2], thread);
  workgroup.announce(id, {thread, thread + 1});
  const std::byte* const source = workgroup.touch(workgroup.site(id, thread), operands[1], index, box.bytes(), index);
  box.for_each_row([&](std::int64_t at, std::byte* row, std::size_t size) { std::memcpy(row, source + at, size); });
}

}  // namespace giz::ir
