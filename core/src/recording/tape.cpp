#include "core/src/recording/tape.hpp"

#include <algorithm>
#include <map>

#include "codegen/src/support/fail.hpp"
#include "core/src/kernels/builtin.hpp"
#include "core/src/ranks/ranks.hpp"
#include "core/src/recording/handle_watch.hpp"
#include "core/src/system/log.hpp"
#include "core/src/transfer/copies.hpp"
#include "core/src/tuning/undo_log.hpp"

namespace giz::core {

using detail::Handles;

Tape::Tape(std::shared_ptr<Device> device) : device_(std::move(device)) {}

Tape::~Tape() {
  const HandleWatch::Pause not_the_works;
  Backend& backend = device_->backend;
  const bool has_graph = graph_ && *graph_, has_several = device_->queues.has_several();
  try {
    if (!backend.is_abandoned() && !backend.is_lost() && (has_graph || has_several))
      device_->queues.wait(uses_.last_write());
  } catch (const GpuError& error) {
    log_debug("a recording is destroyed later: {}", error.what());
    if (has_several) device_->queues.try_to_drain();
  }
  if (is_watched_) device_->faults.unwatch(*requirements_);
  if (has_graph)
    device_->queues.retire({.work = {uses_.last_write()}}, [graph = graph_->release()] { graph->destroy(); });
  held_.clear();
  status_ = {};
  if (!backend.is_abandoned()) device_->pool.release(arena_);
}

Tape::Held& Tape::hold(const Block& block, detail::MemoryRef memory) {
  Held& held = held_[&block];
  if (!held.buffer) held.buffer = Handles::buffer(std::move(memory), block.requested);
  return held;
}

void Tape::note_made(const Buffer& buffer, Purpose purpose) {
  Block& block = Handles::block(buffer);
  if (purpose == Purpose::upload) hold(block, Handles::memory(buffer)).is_upload = true;
  start_after(block.uses.last_write());
  block.birth.position = commands_.size();
  block.birth.is_result = purpose != Purpose::state;
}

void Tape::note_exposed(const Buffer& buffer) {
  Block& block = Handles::block(buffer);
  if (block.arena == &arena_) block.birth.is_written = true;
  // No kernel writes a tensor map.
  if (const auto held = held_.find(&block);
      held != held_.end() && held->second.is_upload && block.kept.get() == nullptr)
    held->second.is_written = true;
}

// The arena keeps its own blocks, and must see their handles go to reuse them.
Command& Tape::append(Command::Action action, std::span<const Access> accesses, List<Buffer> buffers,
                      const void* shared) {
  Command command = {std::move(action), device_->queues.current().index};
  for (std::size_t at = 0; at < accesses.size(); ++at) {
    Block& block = *accesses[at].block;
    (block.arena == &arena_ ? block.birth.is_written : hold(block, Handles::memory(buffers[at])).is_written) |=
        accesses[at].writes;
    command.touches.push_back({accesses[at].range, accesses[at].writes});
  }
  if (const auto address = reinterpret_cast<std::uintptr_t>(shared))
    command.touches.push_back({{address, address + 1}, true});
  if (!std::holds_alternative<RecordedKernel>(command.action)) early_start_.interrupt();
  return commands_.emplace_back(std::move(command));
}

void Tape::add(const KernelCall& call, std::span<const Access> accesses, List<Buffer> buffers) {
  RecordedKernel recorded(call);
  recorded.call.may_start_early =
      device_->backend.target().has_early_start && early_start_.admit(*call.kernel, accesses);
  if (const std::shared_ptr<const Requirements>& own = call.kernel->requirements) {
    if (!requirements_) requirements_ = std::make_shared<Requirements>();
    recorded.call.first_requirement = requirements_->size() + 1;
    requirements_->insert(requirements_->end(), own->begin(), own->end());
  }
  const bool is_raw = call.arguments.data() != nullptr;
  has_hidden_writes_ |= is_raw;
  prints_ |= call.kernel->prints;
  append(std::move(recorded), accesses, buffers, call.kernel->prints ? &device_->print_log : nullptr).is_opaque =
      is_raw;
}

void Tape::add(const plugin::VendorProduct& product, std::span<const Access> accesses, List<Buffer> buffers) {
  has_products_ = true;
  append(product, accesses, buffers, &device_->blas_uses);
}

// The library may have a workspace that its calls share.
void Tape::add(CapturedWork work, std::span<const Access> accesses, List<Buffer> buffers) {
  append(std::move(work), accesses, buffers, this);
}

void Tape::add(RecordedCollective collective, std::span<const Access> accesses, List<Buffer> buffers) {
  Ranks* const ranks = collective.ranks.get();
  auto group = std::ranges::find_if(groups_, [&](const auto& known) { return known.first == ranks; });
  if (group == groups_.end()) group = groups_.insert(group, {ranks, {}});
  group->second.push_back({collective.collective.kind, collective.collective.peer, collective.note.signature()});
  append(std::move(collective), accesses, buffers, ranks);
}

bool Tape::has_survivors() { return !device_->pool.survivors(arena_).empty(); }

void Tape::hold_survivors() {
  for (detail::MemoryRef& memory : device_->pool.survivors(arena_)) {
    const auto& block = static_cast<const Block&>(*memory.get());
    hold(block, std::move(memory)).is_written = block.birth.is_written;
  }
}

void Tape::abandon() {
  hold_survivors();
  for (auto& entry : held_) {
    Block& block = Handles::block(entry.second.buffer);
    if (entry.second.is_written && (entry.second.is_upload || block.arena == &arena_)) block.is_stillborn = true;
  }
}

void Tape::add_copy(const Buffer& to, const Buffer& from) {
  const ModeScope recording(device_->backend, {.tape = this});
  early_start_.interrupt();
  copy_bytes(*device_, to, from);
}

void Tape::finish() {
  const HandleWatch::Pause not_the_works;
  const ModeScope own_work(device_->backend, {.is_trial = true});
  const auto room_for = [&](const Buffer& buffer) {
    Buffer room = make_buffer(*device_, buffer.bytes(), Purpose::scratch);
    start_after(Handles::block(room).uses.last_write());
    return room;
  };
  hold_survivors();
  counted_commands_ = std::ssize(commands_);
  std::vector<Buffer> uploads;
  struct Lodger {
    Buffer buffer, aside;
  };
  std::multimap<std::size_t, Lodger> lodgers;
  for (const auto& [key, held] : held_) {
    Block& block = Handles::block(held.buffer);
    const bool is_own = block.arena == &arena_;
    accesses_.push_back({&block, {}, held.is_written});
    if (held.is_written && (held.is_upload || (is_own && block.birth.is_result))) results_.push_back(&block);
    if (held.is_upload && held.is_written) uploads.push_back(held.buffer);
    if (is_own && block.birth.is_recycled && !block.birth.is_result)
      lodgers.emplace(block.birth.position, Lodger{held.buffer, room_for(held.buffer)});
  }

  // The work would make each upload afresh. And a buffer that it kept, as a cache is kept, waits aside while the
  // temporaries that came before it use its memory.
  Commands work = std::exchange(commands_, {});
  for (const Buffer& upload : uploads) {
    const Buffer original = room_for(upload);
    copy_bytes(*device_, original, upload);
    add_copy(upload, original);
  }
  for (const auto& [position, lodger] : lodgers) {
    add_copy(lodger.aside, lodger.buffer);
    lodgers_.push_back(&Handles::block(lodger.buffer));
  }
  for (std::size_t position = 0; position <= work.size(); ++position) {
    const auto [first, end] = lodgers.equal_range(position);
    for (auto lodger = first; lodger != end; ++lodger) add_copy(lodger->second.buffer, lodger->second.aside);
    if (position == work.size()) break;
    auto* const kernel = std::get_if<RecordedKernel>(&commands_.emplace_back(std::move(work[position])).action);
    if (kernel != nullptr && first != end) kernel->call.may_start_early = false;
  }

  const Backend::Extensions& extensions = device_->backend.extensions();
  // A checker must be told whose each launch is, and a collective through the host waits for the work before it.
  if (extensions.graphs == nullptr || extensions.checker != nullptr ||
      (!groups_.empty() && extensions.collectives == nullptr)) {
    graph_.emplace();
  } else if (requirements_) {
    constexpr std::byte zero[Faults::word_bytes] = {};
    word_mover_ = word_mover(*device_);
    status_ = make_buffer(*device_, sizeof zero, Purpose::scratch);
    write(*device_, Handles::block(status_), Handles::place(status_), zero);
  }
  start_after(device_->queues.current().position());
}

plugin::Recording* Tape::graph() {
  if (device_->launcher.is_profiling()) return nullptr;  // A profile times each kernel.
  if (!graph_) {
    const Place word = status_ ? Handles::place(status_) : Place();
    graph_ = make_graph(device_->backend, commands_, {word.region, word.address});
  }
  return graph_->get();
}

void Tape::replay_graph(Turn& turn, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode) {
  device_->launcher.check(turn, (*graph_)->replay(), suspect, mode);
  device_->launcher.count(turn, counted_commands_);
  if (!status_) return;
  plugin::Region words[] = {device_->faults.word_of(suspect.get()).region, Handles::place(status_).region};
  once_queued([&] { device_->launcher.launch(turn, {word_mover_.get(), 1, 1, words}, suspect, mode); });
}

void Tape::run_command(Turn& turn, const Command& command, std::shared_ptr<Suspect>& suspect, const ThreadMode& mode) {
  Launcher& launcher = device_->launcher;
  if (const auto* const kernel = std::get_if<RecordedKernel>(&command.action)) {
    launcher.launch(turn, kernel->call, suspect, mode);
  } else if (const auto* const product = std::get_if<plugin::VendorProduct>(&command.action)) {
    launcher.multiply(turn, *product);
  } else if (const auto* const captured = std::get_if<CapturedWork>(&command.action)) {
    launcher.check(turn, (*captured)->replay(), suspect, mode);
  } else {
    const auto& [collective, note, ranks] = std::get<RecordedCollective>(command.action);
    ranks->replay(turn, collective, note);
  }
}

// We will not see the user's graph run, so the host waits now for all that it must come after.
void Tape::add_to_capture(Stream& stream) {
  if (!groups_.empty())
    throw_usage("replay: a recording with collectives cannot be captured, since no rank's failure would end them");
  Queues& queues = device_->queues;
  Points earlier;
  const auto add = [&](Point use) { add_point(earlier, use); };
  plugin::Fence* unused = nullptr;
  {
    Turn turn(queues, queues.own());
    if (graph_ ? !*graph_ : graph() == nullptr)
      throw_unavailable("replay: this recording is no graph, and so cannot be captured into one");
    uses_.for_each_conflict(true, add);
    for (const Access& access : accesses_) access.block->uses.for_each_conflict(access.writes, add);
    device_->backend.check(device_->backend.extensions().streams->add_to_capture(*stream.queue, **graph_, unused));
    if (status_ && !std::exchange(is_watched_, true))
      device_->faults.watch(turn, Handles::place(status_).region, requirements_);
  }
  queues.keep_until(Owned<plugin::Fence>(unused), shared_from_this());
  std::erase_if(earlier, [&](Point use) { return use.stream == stream.index && use.ticket > stream.timeline.last(); });
  queues.wait(earlier);
}

void Tape::play() {
  Device& device = *device_;
  if (commands_.empty() || device.modes.dry) return;
  refuse_while_recording_elsewhere(device, "replay");
  if (Stream& stream = device.queues.current(); device.queues.is_captured(stream)) return add_to_capture(stream);
  const ThreadMode mode = device.thread_mode();
  if (mode.undo_log != nullptr) {
    if (!groups_.empty()) Ranks::refuse_in_trial("replay");
    if (has_hidden_writes_) mode.undo_log->before_hidden_writes();
    for (const Access& access : accesses_)
      if (access.writes) mode.undo_log->before_write(held_.at(access.block).buffer);
  }
  bool is_due = false;
  const auto queue_all = [&] {
    Turn turn(device.queues);
    std::shared_ptr<Suspect> suspect = device.faults.suspect(turn, requirements_, mode);
    turn.touch(accesses_);
    for (Block* const lodger : lodgers_) turn.touch(*lodger, true);
    turn.touch(uses_, true);
    if (prints_) device.print_log.note_use(turn);
    if (has_products_) turn.touch(device.blas_uses, true);
    for (const auto& [group, calls] : groups_) group->begin(turn);
    const bool has_graph = graph() != nullptr;
    if (has_graph) {
      replay_graph(turn, suspect, mode);
    } else {
      // Once one command is queued, the replay cannot start again.
      once_queued([&] {
        for (const Command& command : commands_) run_command(turn, command, suspect, mode);
      });
    }
    for (Block* const result : results_) device.faults.acquit(turn, *result);
    if (!mode.is_trial) device.faults.spread(turn, suspect, accesses_);
    for (const auto& [group, calls] : groups_) group->audit(turn, calls, suspect.get(), accesses_);
    // A graph is one piece of work to the driver, whatever it holds.
    constexpr std::int64_t launches_like_a_graph = 16;
    is_due = turn.add_launches(has_graph ? launches_like_a_graph : std::ssize(commands_));
  };
  device.faults.naming_own([&] { device.pool.making_room(queue_all); });
  if (is_due) device.queues.mark_and_relieve();
  if (is_shared_with_host(accesses_)) device.queues.finish();
}

}  // namespace giz::core
