#include "core/src/kernels/launch.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/lower/lower.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/recording/tape.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz {

using detail::Handles;

namespace core {
namespace {

template <class T>
using Few = boost::container::small_vector<T, 32>;

template <class T>
std::span<T> span_of(Few<T>& items) {
  return {items.data(), items.size()};
}

// Names are plain pointers and lists are references here: copying a pair of words that were just stored stalls the
// processor.

void check_threads(const Target& target, const KernelState& kernel, const char* operation, int threads) {
  if (threads < 1 || threads > target.max_threads)
    throw_usage("{}: `threads` is {} for \"{}\", but must be 1 to {}", operation, threads, kernel.key,
                target.max_threads);
}

void check_grid(const Target& target, const KernelState& kernel, const char* operation, std::int64_t blocks,
                int threads) {
  const ir::Program& program = kernel.program;
  if (kernel.has_program() && threads != program.threads)
    throw_usage("{}: `threads` is {}, but \"{}\" was built for {}", operation, threads, kernel.key, program.threads);
  check_threads(target, kernel, operation, threads);
  if (blocks < 0 || blocks > target.max_blocks)
    throw_usage("{}: `blocks` is {} for \"{}\", but must be 0 to {}", operation, blocks, kernel.key, target.max_blocks);
  if (program.cluster > 1 && blocks % program.cluster != 0)
    throw_usage("{}: `blocks` is {}, but \"{}\" runs in clusters of {}", operation, blocks, kernel.key,
                program.cluster);
  if (saturated(blocks, threads) > program.max_global_threads)
    throw_usage(
        "{}: {} blocks of {} threads are more than the {} that the global_index of \"{}\" counts. Ask it for i64.",
        operation, blocks, threads, program.max_global_threads, kernel.key);
}

/// All the workgroups of a grid. check_grid judges their number.
std::int64_t count_blocks(const KernelState& kernel, const char* operation, const Dim3& grid) {
  constexpr std::int64_t most_for_raw_kernel = 65535;
  if (grid.y == 1 && grid.z == 1) return grid.x;
  if (std::min({grid.x, grid.y, grid.z}) < 0)
    throw_usage("{}: `blocks` is {} x {} x {} for \"{}\", but no size may be negative", operation, grid.x, grid.y,
                grid.z, kernel.key);
  if (!kernel.has_program() && std::max(grid.y, grid.z) > most_for_raw_kernel)
    throw_usage("{}: `blocks` is {} x {} x {}, but the raw kernel \"{}\" takes at most {} along y and z", operation,
                grid.x, grid.y, grid.z, kernel.key, most_for_raw_kernel);
  return saturated(saturated(grid.x, grid.y), grid.z);
}

void check_count(const KernelState& kernel, const char* operation, const char* what, std::size_t given,
                 std::size_t taken) {
  if (given != taken)
    throw_usage("{}: \"{}\" takes {} {}, but was given {}", operation, kernel.key, taken, what, given);
}

void check_views(const KernelState& kernel, List<Buffer> buffers, ir::Table<std::uint64_t> scalars) {
  for (const ir::TiledView& view : kernel.program.views) {
    const Place place = Handles::place(buffers[kernel.program.memories[view.memory].parameter]);
    const auto misalignment = static_cast<std::int64_t>(place.address % block_alignment);
    ir::check_view_arguments(kernel.program, view, scalars, misalignment, place.bytes());
  }
}

/// Grows a buffer's region to whole words, and gives the bytes added at its start. The pool's memory has the room.
std::uint64_t grow_to_words(plugin::Region& region, const Buffer& buffer, const Argument& argument) {
  if (region.bytes == 0) return 0;
  const Block& block = Handles::block(buffer);
  const std::int64_t lead = region.offset % 4;
  region = {region.buffer, region.offset - lead, round_up(lead + region.bytes, 4)};
  if (block.segment == nullptr && (block.place.address % 4 != 0 || region.offset + region.bytes > block.place.bytes()))
    argument.refuse("lies in wrapped memory that is not whole 4-byte words, and this device reaches nothing smaller");
  return static_cast<std::uint64_t>(lead);
}

void submit(Device& device, const char* operation, KernelCall& call, std::span<const Access> accesses,
            const List<Buffer>& buffers) {
  if (device.modes.dry.load(std::memory_order_relaxed)) return;
  const ThreadMode mode = device.thread_mode();
  if (mode.tape != nullptr) return mode.tape->add(call, accesses, buffers);
  refuse_while_recording_elsewhere(device, operation);
  if (mode.undo_log != nullptr) {
    if (call.arguments.data() != nullptr) mode.undo_log->before_hidden_writes();
    mode.undo_log->before_writes(accesses, buffers);
  }
  device.pool.making_room([&] { device.launcher.launch(call, accesses, mode); });
}

}  // namespace

void run(Device& device, const KernelState& kernel, const Dim3& grid, int threads, const List<Buffer>& buffers,
         const List<Scalar>& scalars) {
  if (!kernel.has_program()) throw_usage("run: \"{}\" is a raw kernel. Use launch.", kernel.key);
  const std::int64_t blocks = count_blocks(kernel, "run", grid);
  check_grid(device.backend.target(), kernel, "run", blocks, threads);
  check_count(kernel, "run", "buffers", buffers.size(), kernel.buffers.size());
  check_count(kernel, "run", "scalars", scalars.size(), kernel.scalar_count);

  Few<plugin::Region> regions;
  Few<Access> accesses;
  for (std::size_t at = 0; at < buffers.size(); ++at) {
    const Argument argument = {"run", "buffers", static_cast<std::int64_t>(at)};
    const DType dtype = kernel.buffers[at].dtype;
    const Place place = Handles::place(device, buffers[at], dtype, argument);
    if ((place.address & static_cast<std::uint64_t>(size_of(dtype) - 1)) != 0 && place.bytes() > 0)
      argument.refuse(formatted("does not start at a multiple of {} bytes, as the {} elements of \"{}\" must",
                                size_of(dtype), name_of(dtype), kernel.key));
    regions.push_back(place.region);
    accesses.push_back({&Handles::block(buffers[at]), place.range(), kernel.buffers[at].written});
  }
  Few<std::uint64_t> slots;
  for (std::size_t at = 0; at < scalars.size(); ++at) {
    const ir::ScalarParameter& parameter = kernel.program.scalars[at];
    if (!scalars[at].fits(parameter.declared))
      throw_usage("run: `scalars[{}]` is {}, which does not fit the {} that \"{}\" takes", at, scalars[at].to_string(),
                  name_of(parameter.declared), kernel.key);
    slots.push_back(ir::encode_scalar(parameter, scalars[at]));
  }
  if (kernel.reads_grid)
    for (const std::uint32_t number : ir::grid_scalars(grid)) slots.push_back(number);
  if (kernel.prints) regions.push_back(device.print_log.region(device.thread_mode()));
  if (kernel.requirements) {
    regions.emplace_back();
    slots.emplace_back();
  }
  for (const ir::Id at : kernel.word_buffers)
    slots.push_back(grow_to_words(regions[at], buffers[at], {"run", "buffers", at}));
  if (blocks == 0) return;
  check_views(kernel, buffers, {slots.data(), static_cast<std::uint32_t>(slots.size())});
  KernelCall call = {&kernel, blocks, threads, span_of(regions), span_of(slots)};
  submit(device, "run", call, span_of(accesses), buffers);
}

}  // namespace core

void Gpu::run(const Kernel& kernel, std::int64_t blocks, int threads, List<Buffer> buffers,
              List<Scalar> scalars) const {
  core::Device& device = Handles::usable(*this, "run");
  core::run(device, Handles::state(device, kernel, "run"), blocks, threads, buffers, scalars);
}

void Gpu::run(const Kernel& kernel, Dim3 blocks, int threads, List<Buffer> buffers, List<Scalar> scalars) const {
  core::Device& device = Handles::usable(*this, "run");
  core::run(device, Handles::state(device, kernel, "run"), blocks, threads, buffers, scalars);
}

void Gpu::launch(const Kernel& kernel, std::int64_t blocks, int threads, List<void*> arguments) const {
  launch(kernel, Dim3{blocks}, threads, arguments);
}

void Gpu::launch(const Kernel& kernel, Dim3 blocks, int threads, List<void*> arguments) const {
  core::Device& device = Handles::usable(*this, "launch");
  const core::KernelState& state = Handles::state(device, kernel, "launch");
  if (!target().has_addresses) throw_unavailable("launch: the buffers of {} have no addresses. Use run.", kind());
  if (!state.word_buffers.empty())
    throw_unavailable("launch: \"{}\" has 8- or 16-bit buffers, which {} reaches in words. Use run.", state.key,
                      kind());
  const std::int64_t count = core::count_blocks(state, "launch", blocks);
  core::check_grid(target(), state, "launch", count, threads);
  core::check_count(
      state, "launch", "arguments", arguments.size(),
      state.has_program() ? state.buffers.size() + state.scalar_count : state.loaded->parameter_sizes().size());
  core::Few<const void*> values;
  for (const void* const value : arguments) {
    if (value == nullptr)
      throw_usage("launch: `arguments[{}]` is null, but must be the address of the value", values.size());
    values.push_back(value);
  }
  if (count == 0) return;
  if (state.requirements) values.insert(values.begin() + std::ssize(state.buffers), nullptr);
  std::uint64_t log_address = 0;
  if (state.prints) {
    const plugin::Region log = device.print_log.region(device.thread_mode());
    log_address = log.buffer->address() + static_cast<std::uint64_t>(log.offset);
    values.insert(values.begin() + std::ssize(state.buffers), &log_address);
  }
  const ir::GridScalars grid = state.reads_grid ? ir::grid_scalars(blocks) : ir::GridScalars();
  if (state.reads_grid)
    for (const std::uint32_t& number : grid) values.push_back(&number);
  if (state.requirements) values.push_back(nullptr);
  core::KernelCall call = {&state, count, threads, {}, {}, core::span_of(values)};
  if (!state.has_program())
    call.raw_grid = {blocks.x, static_cast<std::int32_t>(blocks.y), static_cast<std::int32_t>(blocks.z)};
  core::submit(device, "launch", call, {}, {});
}

std::int64_t Gpu::slots(const Kernel& kernel, int threads) const {
  core::Device& device = Handles::usable(*this, "slots");
  const core::KernelState& state = Handles::state(device, kernel, "slots");
  core::check_threads(target(), state, "slots", threads);
  std::int64_t count = 0;
  device.backend.check(state.loaded->slots(threads, count));
  return count;
}

}  // namespace giz
