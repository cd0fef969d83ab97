// The instructions with which a thread reaches memory by itself.
#include <cstring>

#include "codegen/src/interpret/workgroup.hpp"

namespace giz::ir {
namespace {

void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  // With a constant size the copy is one instruction and no call.
  switch (bytes) {
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    case 16: std::memcpy(to, from, 16); break;
    default: std::memcpy(to, from, bytes);
  }
}

/// Calls `move(registers, memory, bytes)` for each run of elements of `data` that a load or store touches.
template <class F>
void transfer(Workgroup& workgroup, Id id, Id data, ThreadRange threads, F move) {
  const Program& program = workgroup.program();
  const Table<Id> operands = workgroup.operands(id);
  const Id memory = operands[0], when = operands.size() == 4 ? operands[3] : no_id;
  const Type type = program.type_of(data);
  const std::int64_t element_bytes = size_of(type.dtype);
  const bool masks_elements = when != no_id && program.type_of(when).elements > 1;

  for (int thread = threads.begin; thread < threads.end; ++thread) {
    const std::int64_t origin = workgroup.integer(operands[1], thread);
    const auto move_elements = [&](int first, int count) {
      // An i64 index may wrap here, and is then outside the memory.
      const auto index = static_cast<std::int64_t>(static_cast<std::uint64_t>(origin) + static_cast<unsigned>(first));
      std::byte* const place =
          workgroup.touch(workgroup.site(id, thread), memory, index, count * element_bytes, origin);
      move(workgroup.value(data, thread) + first * element_bytes, place,
           static_cast<std::size_t>(count * element_bytes));
    };
    if (!masks_elements) {
      if (when == no_id || workgroup.holds(when, thread)) move_elements(0, type.elements);
      continue;
    }
    const std::byte* const mask = workgroup.value(when, thread);
    for (int first = 0, end = 0; first < type.elements; first = ++end) {
      while (end < type.elements && mask[end] != std::byte{0}) ++end;
      if (end > first) move_elements(first, end - first);
    }
  }
}

}  // namespace

void load(Workgroup& workgroup, Id id, ThreadRange threads) {
  if (workgroup.program().instructions[id].op == Op::load_if) {
    std::memcpy(workgroup.value(id, threads.begin), workgroup.value(workgroup.operands(id)[2], threads.begin),
                workgroup.step(id).bytes * static_cast<std::size_t>(threads.size()));
  }
  transfer(workgroup, id, id, threads, [](std::byte* registers, const std::byte* memory, std::size_t bytes) {
    copy_bytes(registers, memory, bytes);
  });
}

void store(Workgroup& workgroup, Id id, ThreadRange threads) {
  transfer(
      workgroup, id, workgroup.operands(id)[2], threads,
      [](const std::byte* registers, std::byte* memory, std::size_t bytes) { copy_bytes(memory, registers, bytes); });
}

void update_atomically(Workgroup& workgroup, Id id, ThreadRange threads) {
  const Instruction& instruction = workgroup.program().instructions[id];
  const Op op = instruction.op;
  const Table<Id> operands = workgroup.operands(id);
  const Step& step = workgroup.step(id);
  const auto bytes = static_cast<std::int64_t>(step.bytes);
  for (int thread = threads.begin; thread < threads.end; ++thread) {
    const Site site = workgroup.site(id, thread);
    const std::int64_t index = workgroup.integer(operands[1], thread);
    std::byte* const place = workgroup.touch(site, operands[0], index, bytes, index);
    std::byte* const old = workgroup.value(id, thread);
    const std::byte* const inputs[] = {old, workgroup.value(operands[2], thread)};
    copy_bytes(old, place, step.bytes);
    MemoryOrder order = instruction.order();
    if (op == Op::atomic_exchange)
      copy_bytes(place, inputs[1], step.bytes);
    else if (op != Op::compare_exchange)
      step.compute(place, inputs, 1);
    else if (std::memcmp(old, inputs[1], step.bytes) == 0)
      copy_bytes(place, workgroup.value(operands[3], thread), step.bytes);
    else
      order = acquires(order) ? MemoryOrder::acquire : MemoryOrder::relaxed;
    if (order != MemoryOrder::relaxed && workgroup.observer() != nullptr)
      workgroup.observer()->synchronize({site, operands[0], index, bytes, index, workgroup.rank()}, order);
  }
}

void copy_async(Workgroup& workgroup, Id id, ThreadRange threads) {
  const Table<Id> operands = workgroup.operands(id);
  const std::int64_t bytes = workgroup.program().instructions[id].immediate;
  constexpr std::byte zeros[16] = {};
  for (int thread = threads.begin; thread < threads.end; ++thread) {
    const Site site = workgroup.site(id, thread);
    const std::int64_t to = workgroup.integer(operands[1], thread), from = workgroup.integer(operands[3], thread);
    const std::byte* const source =
        workgroup.holds(operands[4], thread) ? workgroup.touch(site, operands[2], from, bytes, from) : zeros;
    copy_bytes(workgroup.touch(site, operands[0], to, bytes, to), source, static_cast<std::size_t>(bytes));
  }
}

}  // namespace giz::ir
