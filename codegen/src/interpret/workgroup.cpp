// A workgroup's memory, and the instructions that stay within a thread's registers.
#include "codegen/src/interpret/workgroup.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/src/interpret/by_size.hpp"
#include "codegen/src/support/fail.hpp"

namespace giz::ir {
namespace {

static_assert(std::endian::native == std::endian::little, "values are cut from the low bytes of wider integers");

/// A NaN in every float dtype, so that a read of undefined memory shows.
constexpr std::byte undefined_byte{0xFF};

/// Gives each thread the low bytes of `bits(thread)`.
template <class F>
void generate(Workgroup& workgroup, Id id, ThreadRange threads, F bits) {
  std::byte* const results = workgroup.value(id, threads.begin);
  by_size(workgroup.program().type_of(id).dtype, [&]<class T>(T) {
    for (int i = 0; i < threads.size(); ++i)
      set_element(results, static_cast<std::size_t>(i), static_cast<T>(bits(threads.begin + i)));
  });
}

void fill(Workgroup& workgroup, Id id, ThreadRange threads, std::int64_t bits) {
  generate(workgroup, id, threads, [bits](int) { return bits; });
}

void compute(Workgroup& workgroup, Id id, ThreadRange threads) {
  const std::byte* inputs[3] = {};
  std::ranges::transform(workgroup.operands(id), inputs,
                         [&](Id input) { return workgroup.value(input, threads.begin); });
  const auto count = static_cast<std::size_t>(threads.size()) * workgroup.program().type_of(id).elements;
  workgroup.step(id).compute(workgroup.value(id, threads.begin), inputs, count);
}

void move(Workgroup& workgroup, Id to, Id from, ThreadRange threads) {
  std::memcpy(workgroup.value(to, threads.begin), workgroup.value(from, threads.begin),
              workgroup.step(to).bytes * static_cast<std::size_t>(threads.size()));
}

/// Copies one element in each thread, from one position of a value to one of another.
void move_element(Workgroup& workgroup, Id to, std::size_t to_position, Id from, std::size_t from_position,
                  ThreadRange threads) {
  std::byte* target = workgroup.value(to, threads.begin);
  const std::byte* source = workgroup.value(from, threads.begin);
  const std::size_t target_stride = workgroup.step(to).bytes, source_stride = workgroup.step(from).bytes;
  by_size(workgroup.program().type_of(to).dtype, [&]<class T>(T) {
    for (int i = 0; i < threads.size(); ++i, target += target_stride, source += source_stride)
      set_element(target, to_position, element_at<T>(source, from_position));
  });
}

void build_vector(Workgroup& workgroup, Id id, ThreadRange threads) {
  const Table<Id> parts = workgroup.operands(id);
  for (std::size_t position = 0; position < workgroup.program().type_of(id).elements; ++position)
    move_element(workgroup, id, position, parts[parts.size() == 1 ? 0 : position], 0, threads);
}

std::int64_t along_axis(const Workgroup& workgroup, const Instruction& instruction) {
  const HostRun& run = workgroup.machine().run;
  const std::int64_t sizes[] = {run.blocks / run.grid_y / run.grid_z, run.grid_y, run.grid_z};
  std::int64_t rest = workgroup.block();
  for (int axis = 0; axis < instruction.immediate; ++axis) rest /= sizes[axis];
  const std::int64_t size = sizes[instruction.immediate];
  return instruction.op == Op::blocks_along ? size : rest % size;
}

void require(Workgroup& workgroup, Id id, ThreadRange threads) {
  const Program& program = workgroup.program();
  const Table<Id> operands = workgroup.operands(id);
  std::string& failure = workgroup.machine().failed_requirement;
  for (int thread = threads.begin; thread < threads.end && failure.empty(); ++thread)
    if (!workgroup.holds(operands[0], thread))
      failure = fault_text(program, workgroup.site(id, thread), &program.text[operands[1]]);
}

}  // namespace

Workgroup::Workgroup(Machine& machine, int rank)
    : machine_(machine),
      rank_(rank),
      registers_(machine.plan.register_bytes),
      shared_(static_cast<std::size_t>(machine.program.shared_bytes)) {
  for (const Memory& memory : program().memories) {
    Storage& storage = memories_.emplace_back();
    storage.element_shift = std::countr_zero(static_cast<std::uint64_t>(size_of(memory.dtype)));
    if (memory.is_buffer()) {
      const std::span<std::byte> buffer = machine.run.buffers[memory.parameter];
      storage.data = buffer.data();
      storage.elements = static_cast<std::int64_t>(buffer.size() >> storage.element_shift);
    } else {
      storage.data = shared_.data() + memory.offset;
      storage.elements = memory.count;
    }
  }
}

void Workgroup::start(std::int64_t block) {
  block_ = block;
  if (!shared_.empty()) std::memset(shared_.data(), std::to_integer<int>(undefined_byte), shared_.size());
  for (Id id = 0; id < memories_.size(); ++id)
    if (const Memory& memory = program().memories[id]; memory.space == Space::barriers)
      memories_[id].barriers.assign(static_cast<std::size_t>(memory.count), {.missing_arrivals = memory.arrivals});
}

std::byte* Workgroup::touch(const Site& site, Id memory, std::int64_t index, std::int64_t bytes, std::int64_t origin,
                            Touch touch) {
  const Storage& storage = memories_[memory];
  const std::int64_t count = ((bytes - 1) >> storage.element_shift) + 1;
  if (index < 0 || index > storage.elements - count) [[unlikely]] {
    throw_fault(program(), site,
                formatted("{} of {}index {} is outside {}, which has {} elements",
                          action_of(program(), site.instruction), count == 1 ? "" : formatted("{} elements at ", count),
                          index, describe_memory(program(), memory), storage.elements));
  }
  if (observer() != nullptr) observer()->access({site, memory, index, bytes, origin, rank_, touch});
  return storage.data + (index << storage.element_shift);
}

ArrivalBarrier& Workgroup::barrier(const Site& site, Id memory, std::int64_t which) {
  Storage& storage = memories_[memory];
  if (which < 0 || which >= storage.elements) {
    throw_fault(program(), site,
                formatted("{} of index {} is outside {}, of which there are {}", action_of(program(), site.instruction),
                          which, describe_memory(program(), memory), storage.elements));
  }
  return storage.barriers[static_cast<std::size_t>(which)];
}

void execute(Workgroup& workgroup, Id id, ThreadRange threads) {
  const Instruction& instruction = workgroup.program().instructions[id];
  const Table<Id> operands = workgroup.operands(id);
  const HostRun& run = workgroup.machine().run;
  const auto for_each_thread = [&](void (*operation)(Workgroup&, Id, int)) {
    for (int thread = threads.begin; thread < threads.end; ++thread) operation(workgroup, id, thread);
  };
  if (workgroup.step(id).touches_accumulator) workgroup.announce(id, threads);

  switch (instruction.op) {
    case Op::constant: return fill(workgroup, id, threads, instruction.immediate);
    case Op::scalar:
      return fill(workgroup, id, threads,
                  static_cast<std::int64_t>(run.scalars[operands[0]] >> 8 * instruction.immediate));
    case Op::block: return fill(workgroup, id, threads, workgroup.block());
    case Op::blocks: return fill(workgroup, id, threads, run.blocks);
    case Op::block_along:
    case Op::blocks_along: return fill(workgroup, id, threads, along_axis(workgroup, instruction));
    case Op::thread: return generate(workgroup, id, threads, [](int thread) { return thread; });
    case Op::lane: return generate(workgroup, id, threads, [&](int thread) { return thread % run.subgroup_size; });
    case Op::subgroup: return generate(workgroup, id, threads, [&](int thread) { return thread / run.subgroup_size; });

    case Op::bitcast:
    case Op::variable:
    case Op::get: return move(workgroup, id, operands[0], threads);
    case Op::set: return move(workgroup, operands[0], operands[1], threads);
    case Op::splat:
    case Op::pack: return build_vector(workgroup, id, threads);
    case Op::extract:
      return move_element(workgroup, id, 0, operands[0], static_cast<std::size_t>(instruction.immediate), threads);

    case Op::load:
    case Op::load_if: return load(workgroup, id, threads);
    case Op::store:
    case Op::store_if: return store(workgroup, id, threads);
    case Op::prefetch:
    case Op::print: return;
    case Op::atomic_add:
    case Op::atomic_min:
    case Op::atomic_max:
    case Op::atomic_exchange:
    case Op::compare_exchange: return update_atomically(workgroup, id, threads);
    case Op::copy_async: return copy_async(workgroup, id, threads);
    case Op::require: return require(workgroup, id, threads);
    case Op::multiply_in_memory: return for_each_thread(multiply_in_memory);

    case Op::arrive:
    case Op::arrive_expecting:
    case Op::arrive_at: return for_each_thread(arrive);
    case Op::tensor_load: return for_each_thread(load_box);
    case Op::tensor_store: return for_each_thread(store_box);

    // Copies are done as soon as they start, which leaves these nothing to wait for.
    case Op::commit_copies:
    case Op::await_copies:
    case Op::await_grid:
    case Op::publish_shared:
    case Op::await_tensor_stores: return workgroup.announce(id, threads);

    default:
      if (workgroup.step(id).compute == nullptr)
        throw_usage("interpret: {} at {} has no meaning for its types. Verify the program first",
                    info_of(instruction.op).name, line_of(workgroup.program(), id));
      return compute(workgroup, id, threads);
  }
}

}  // namespace giz::ir
