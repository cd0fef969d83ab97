#include "core/src/recording/tape.hpp"

#include <cstring>

#include "codegen/src/support/integers.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

Tape::~Tape() {
  Backend& backend = device_->backend;
  try {
    if (!backend.is_abandoned() && !backend.is_lost()) device_->queue.wait(last_replay_);
  } catch (const GpuError& error) {
    log_debug("a recording is destroyed later: {}", error.what());
  }
  for (auto& entry : graphs_)
    if (entry.second)
      device_->queue.retire({.work = last_replay_}, [graph = entry.second.release()] { graph->destroy(); });
  kept_.clear();
  if (!backend.is_abandoned()) device_->pool.release(arena_);
}

void Tape::keep(const Buffer& buffer) {
  // The arena keeps its own blocks, and must see their handles go to reuse them.
  const Block& block = detail::Handles::block(buffer);
  if (block.arena != &arena_) kept_.try_emplace(&block, buffer);
}

void Tape::add(const KernelCall& call, std::span<const Range> ranges, List<Buffer> buffers) {
  for (const Buffer& buffer : buffers) keep(buffer);
  RecordedKernel recorded = {.call = call,
                             .buffers = {call.buffers.begin(), call.buffers.end()},
                             .words = {call.scalars.begin(), call.scalars.end()},
                             .arguments = {call.arguments.begin(), call.arguments.end()}};
  recorded.call.buffers = recorded.buffers;
  recorded.call.scalars = recorded.words;
  if (call.arguments.data() != nullptr) {
    const ir::Table<std::uint32_t> sizes = call.kernel->loaded->parameter_sizes();
    std::size_t words = 0;
    for (const std::uint32_t size : sizes) words += ceil_div(size, 8);
    recorded.words.resize(words);
    recorded.arguments.reserve(1);  // Even with no arguments, their table says what kind of launch this is.
    for (std::size_t at = 0, word = 0; at < sizes.size() && at < call.arguments.size();
         word += ceil_div(sizes[at++], 8))
      if (call.arguments[at] != nullptr)
        recorded.arguments[at] = std::memcpy(recorded.words.data() + word, call.arguments[at], sizes[at]);
    recorded.call.arguments = recorded.arguments;
  }
  recorded.may_start_early = device_->backend.target().has_early_start && early_start_.admit(*call.kernel, ranges);
  has_requirements_ |= call.kernel->has_requirements();
  commands_.emplace_back(std::move(recorded));
}

void Tape::add(const plugin::VendorProduct& product, List<Buffer> buffers) {
  for (const Buffer& buffer : buffers) keep(buffer);
  early_start_.interrupt();
  commands_.emplace_back(product);
}

plugin::Recording* Tape::graph_for(Turn& turn, const ThreadMode& mode) {
  Backend& backend = device_->backend;
  // First, since a replay without a graph needs it too, and cannot start again once it has made room.
  const StatusWord* const status = has_requirements_ ? &device_->faults.word_for(turn, mode.fault_owner()) : nullptr;
  // A profile times each kernel, and a checker must be told whose each launch is.
  plugin::Graphs* const graphs = backend.extensions().graphs;
  if (graphs == nullptr || backend.extensions().checker != nullptr || device_->launcher.is_profiling()) return nullptr;
  if (const auto known = graphs_.find(status); known != graphs_.end()) return known->second.get();

  std::deque<plugin::Launch> launches;
  std::vector<plugin::Command> table;
  for (const auto& command : commands_) {
    const auto* const kernel = std::get_if<RecordedKernel>(&command);
    if (kernel != nullptr) launches.push_back(kernel->call.bind(status, anybody, kernel->may_start_early));
    table.push_back({kernel != nullptr ? &launches.back() : nullptr, std::get_if<plugin::VendorProduct>(&command)});
  }
  plugin::Recording* graph = nullptr;
  const plugin::Status made = graphs->record({table.data(), static_cast<std::uint32_t>(table.size())}, graph);
  if (!made.ok() && made.failure->kind == plugin::FailureKind::unavailable) {
    log_debug("a recording is replayed kernel by kernel: {}", text_of(made.failure->message));
  } else {
    backend.check(made);
  }
  return graphs_.emplace(status, made.ok() ? graph : nullptr).first->second.get();
}

void Tape::play() {
  Device& device = *device_;
  if (commands_.empty() || device.modes.dry) return;
  const ThreadMode mode = device.thread_mode();
  const auto count = std::ssize(commands_);
  bool is_due = false, has_graph = false;
  device.pool.making_room([&] {
    Turn turn(device.queue);
    plugin::Recording* const graph = graph_for(turn, mode);
    if (graph == nullptr) return;
    last_replay_ = device.queue.position();
    device.backend.check(graph->replay(), mode.fault_owner());
    device.launcher.count(turn, count);
    // A graph is one piece of work to the driver, whatever it holds.
    constexpr std::int64_t launches_like_a_graph = 16;
    is_due = turn.add_launches(launches_like_a_graph);
    has_graph = true;
  });
  if (!has_graph) {
    Turn turn(device.queue);
    for (const auto& command : commands_) {
      if (const auto* const kernel = std::get_if<RecordedKernel>(&command)) {
        device.launcher.launch(turn, kernel->call, kernel->may_start_early, mode);
      } else {
        device.launcher.multiply(turn, std::get<plugin::VendorProduct>(command));
      }
    }
    is_due = turn.add_launches(count);
  }
  if (is_due) device.queue.mark_and_relieve();
}

}  // namespace giz::core
