#include "core/src/memory/pool.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "core/src/device/device.hpp"
#include "core/src/recording/handle_watch.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

/// What drivers give memory in.
constexpr std::int64_t page_bytes = 2 << 20;
/// Above any device, and low enough that sizes can be rounded and scaled without overflow.
constexpr std::int64_t largest_request = std::int64_t{1} << 56;

/// Whole pages, for as many such blocks as leave at most an eighth unused.
std::int64_t segment_bytes_for(std::int64_t size) {
  if (size <= largest_small_block) return page_bytes;
  std::int64_t blocks = size;
  while (round_up(blocks, page_bytes) - blocks > blocks / 8) blocks += size;
  return round_up(blocks, page_bytes);
}

std::int64_t or_unlimited(std::int64_t limit) { return limit < 0 ? INT64_MAX : limit; }

std::string in_units(std::int64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  return mebibytes < 1 ? formatted("{} bytes", bytes) : formatted("{} bytes ({:.1f} MiB)", bytes, mebibytes);
}

}  // namespace

Pool::Pool(Device& device, Backend& backend, Queues& queues, const Settings& settings)
    : device_(device), backend_(backend), queues_(queues), keeps_idle_(settings.pool), heap_(splits()) {
  const std::int64_t total = settings.memory_limit.share || settings.pool_limit.share ? backend.memory().total : 0;
  memory_limit_ = or_unlimited(settings.memory_limit.of(total));
  pool_limit_ = keeps_idle_ ? or_unlimited(settings.pool_limit.of(total)) : 0;
}

Block& Pool::allocate(const Request& request) {
  if (request.bytes == 0) return adopt(nullptr, 0, {});
  if (request.bytes > std::min(largest_request, backend_.target().max_buffer_bytes)) {
    collect();
    refuse(request.bytes);
  }
  const std::int64_t size = round_up(request.bytes, block_alignment);
  Block* block = request.arena != nullptr ? recycle(request, size) : nullptr;
  if (block == nullptr) block = reuse(request, size, Heap::Fit::good);
  return block != nullptr ? *block : allocate_from_driver(request, size);
}

Block* Pool::reuse(const Request& request, std::int64_t size, Heap::Fit fit) {
  const Lock lock(mutex_);
  Block* const block = keeps_idle_ ? heap_.take(request.stream, size, fit) : nullptr;
  if (block == nullptr) return nullptr;
  ++figures_.hits;
  return &hand_out(*block, request);
}

Block* Pool::recycle(const Request& request, std::int64_t size) {
  Arena& arena = *request.arena;
  Lock lock(mutex_);
  Block* const block = heap_.take(Heap::part_for(arena.idle, request.stream), size, Heap::Fit::good);
  if (block == nullptr) {
    const bool is_outgrown = arena.idle_bytes >= 2 * size;
    lock.unlock();
    return is_outgrown && keeps_idle_ ? grow_ahead(request, size) : nullptr;
  }
  ++figures_.hits;
  arena.idle_bytes -= block->place.bytes();
  live_bytes_ -= block->place.bytes();
  hand_out(*block, request).birth.is_recycled = true;
  return block;
}

// A recording can give nothing back, so sizes that grow would leave it a trail of blocks that are each a little too
// small. Taking twice the size keeps that trail within a constant factor.
Block* Pool::grow_ahead(const Request& request, std::int64_t size) {
  const std::int64_t roomy =
      std::max(size, std::min(2 * size, size <= largest_small_block ? largest_small_block : INT64_MAX));
  Block* block = reuse(request, roomy, Heap::Fit::good);
  if (block == nullptr && roomy <= backend_.target().max_buffer_bytes) {
    const std::lock_guard lock(driver_mutex_);
    block = try_driver(request, roomy, room() / 2);
  }
  if (block == nullptr || !splits() || roomy == size) return block;
  const Lock lock(mutex_);
  heap_.set_aside(Heap::part_for(request.arena->idle, request.stream), heap_.split(*block, size));
  request.arena->idle_bytes += roomy - size;
  return block;
}

Block& Pool::hand_out(Block& block, const Request& request) {
  live_bytes_ += block.place.bytes();
  most_live_bytes_ = std::max(most_live_bytes_, live_bytes_);
  block.uses.note(block.segment->last_use, true);
  block.is_exposed.store(false, std::memory_order_relaxed);
  block.is_read_only = false;
  block.requested = request.bytes;
  block.counted = request.is_scratch ? 0 : request.bytes;
  block.suspect.reset();
  block.is_stillborn.store(false, std::memory_order_relaxed);
  block.arena.store(request.arena, std::memory_order_relaxed);
  GpuUsage& usage = figures_.usage;
  if (Arena* const arena = request.arena) {
    block.birth = {};
    static_cast<void>(Heap::part_for(arena->idle, block.segment->last_use.stream));  // So that a drop cannot fail.
    arena->live.insert(&block);
    arena->counted += block.counted;
    const std::int64_t added = std::max<std::int64_t>(0, arena->counted - arena->most_counted);
    arena->most_counted += added;
    usage.used += added;
  } else {
    usage.used += block.counted;
  }
  usage.peak = std::max(usage.peak, usage.used);
  count_handle(block);
  return block;
}

void Pool::count_handle(Block& block) {
  block.device = &device_;
  block.handles.store(1, std::memory_order_relaxed);
  if (blocks_with_handles_++ == 0) keeps_open_ = device_.shared_from_this();
}

Block& Pool::allocate_from_driver(const Request& request, std::int64_t size) {
  // A host that runs ahead would otherwise fill the device with what it has dropped.
  constexpr std::int64_t most_retired_bytes = 256 << 20;
  queues_.reap();
  while (retired_bytes_ > std::max(most_retired_bytes, 4 * size) && queues_.reap_oldest()) {
  }
  {
    const std::lock_guard lock(driver_mutex_);
    if (const Lock accounts(mutex_); queues_.has_several())
      heap_.take_over(request.stream, size, [&](Point last_use) { return queues_.known_reached(last_use); });
    if (Block* const block = reuse(request, size, Heap::Fit::good)) return *block;
    release_outgrown(size);
    if (Block* const block = try_driver(request, size, room())) return *block;
  }
  for (const bool is_last_try : {false, true}) {
    if (is_last_try) collect();
    queues_.reap_all();
    const std::lock_guard lock(driver_mutex_);
    if (Block* const block = try_hard(request, size)) return *block;
  }
  refuse(request.bytes);
}

Block* Pool::try_hard(const Request& request, std::int64_t size) {
  if (Block* const block = reuse(request, size, Heap::Fit::good)) return block;
  release_all_idle();
  if (Block* const block = try_driver(request, size, room())) return block;
  if (Block* const block = reuse(request, size, Heap::Fit::any)) return block;
  return size > room() && has_hidden_room(size) ? try_driver(request, size, size) : nullptr;
}

// Where a GPU shares the host's memory, a driver may count the page cache as used. A software device is not asked: the
// system would promise it more than there is.
bool Pool::has_hidden_room(std::int64_t size) {
  const std::int64_t reserve = round_up(backend_.info().reserve_bytes, block_alignment);
  const std::int64_t most = std::min(backend_.memory().total - reserve, memory_limit_) - figures().usage.taken;
  if (!backend_.is_gpu() || size > most) return false;
  plugin::Buffer* memory = nullptr;
  const plugin::Status status =
      backend_.device().allocate(std::min(size + reserve, backend_.target().max_buffer_bytes), memory);
  if (!status.ok() && status.failure->kind == plugin::FailureKind::memory) return false;
  backend_.check(status);
  memory->destroy();
  return true;
}

Block* Pool::try_driver(const Request& request, std::int64_t size, std::int64_t available) {
  if (size > available) return nullptr;
  const std::int64_t most = std::min(available, backend_.target().max_buffer_bytes);
  // Under a limit, room for more blocks of this size would only be in the way of other sizes.
  const std::int64_t roomy = memory_limit_ == INT64_MAX ? segment_bytes_for(size) : round_up(size, page_bytes);
  const std::int64_t preferred = splits() && roomy <= most ? roomy : size;
  for (std::int64_t bytes = preferred;; bytes = size) {
    Segments added(1);
    plugin::Buffer* memory = nullptr;
    const plugin::Status status = backend_.device().allocate(bytes, memory);
    if (!status.ok() && status.failure->kind == plugin::FailureKind::memory) {
      if (bytes == size) return nullptr;
      continue;
    }
    backend_.check(status);
    added.front() = {Owned<plugin::Buffer>(memory),
                     bytes,
                     address_of(*memory, bytes),
                     size <= largest_small_block,
                     {request.stream, 0}};

    const Lock lock(mutex_);
    Block& block = heap_.take_new(std::move(added), size);
    figures_.usage.taken += bytes;
    ++figures_.driver_allocations;
    return &hand_out(block, request);
  }
}

std::uint64_t Pool::address_of(const plugin::Buffer& memory, std::int64_t bytes) {
  if (backend_.target().has_addresses) return memory.address();
  return next_made_up_address_.fetch_add(static_cast<std::uint64_t>(round_up(bytes, block_alignment)));
}

// Sizes that grow leave a trail of segments that are each a little too small. They go when the need has reached a new
// height, or when they have doubled it. So work that repeats itself soon stops asking the driver for anything.
void Pool::release_outgrown(std::int64_t size) {
  constexpr std::int64_t least_slack = 32 << 20;
  Lock lock(mutex_);
  const std::int64_t height = std::max(most_live_bytes_, live_bytes_ + size), taken = figures_.usage.taken + size;
  const std::int64_t excess = taken - height - std::max(least_slack, height / 8);
  if (excess <= 0 || heap_.idle_bytes() == 0 || (height <= last_released_height_ && taken <= 2 * height)) return;
  last_released_height_ = height;
  lock.unlock();
  release_idle([&](const Segment& segment, std::int64_t picked) {
    return picked < excess && !segment.is_small && segment.bytes < size;
  });
}

void Pool::release_idle(const std::function<bool(const Segment&, std::int64_t)>& chosen) {
  Segments leaving;
  std::int64_t bytes = 0;
  Points last_use;
  Lock lock(mutex_);
  for (const Segments::iterator segment : heap_.idle_segments()) {
    if (!chosen(*segment, bytes)) continue;
    bytes += segment->bytes;
    add_point(last_use, segment->last_use);
    heap_.move_out(segment, leaving);
  }
  lock.unlock();
  try {
    if (!backend_.is_lost()) queues_.wait(last_use);
  } catch (const GpuError&) {
    // They may still be in use, so they stay ours.
    lock.lock();
    while (!leaving.empty()) {
      Segments one;
      one.splice(one.end(), leaving, leaving.begin());
      const std::int64_t whole = one.front().bytes;
      heap_.give_back(heap_.take_new(std::move(one), whole), 0);
    }
    throw;
  }
  leaving.clear();
  lock.lock();
  figures_.usage.taken -= bytes;
}

void Pool::release_all_idle() {
  release_idle([](const Segment&, std::int64_t) { return true; });
}

bool Pool::is_over_limit() const {
  return heap_.idle_bytes() > pool_limit_ || (figures_.usage.taken > memory_limit_ && heap_.idle_bytes() > 0);
}

void Pool::keep_limits() {
  const std::lock_guard lock(driver_mutex_);
  // One that is over the limit by itself goes first, so that it does not push out all the others.
  release_idle([&](const Segment& segment, std::int64_t) { return segment.bytes > pool_limit_; });
  release_idle([&](const Segment&, std::int64_t picked) {
    return heap_.idle_bytes() > pool_limit_ || figures_.usage.taken - picked > memory_limit_;
  });
}

void Pool::try_to_keep_limits() noexcept {
  try {
    keep_limits();
  } catch (const std::exception& error) {
    log_debug("idle memory stays in the pool: {}", error.what());
  }
}

void Pool::collect() {
  if (ModeScope::current(backend_).is_collecting) return;
  const ModeScope collecting(backend_, {.is_collecting = true});
  const HandleWatch::Pause not_the_works;
  pressure_listeners.notify();
}

void Pool::refuse(std::int64_t bytes) {
  const std::int64_t left = room(), largest = backend_.target().max_buffer_bytes;
  std::string text = formatted("{} has no room for {}: {} are left", backend_.kind(), in_units(bytes), in_units(left));
  const Lock lock(mutex_);
  // The two differ by scratch memory and by the gaps between buffers, either of which may be what fills the device.
  append_formatted(text, ", and buffers use {} of the {} taken", in_units(figures_.usage.used),
                   in_units(figures_.usage.taken));
  if (bytes > largest) append_formatted(text, "; its limit for one buffer is {}", in_units(largest));
  if (memory_limit_ != INT64_MAX) append_formatted(text, "; the memory limit is {}", in_units(memory_limit_));
  throw GpuError::out_of_memory(text, bytes, std::min(left, largest));
}

std::vector<Block*> Pool::divide(Block& whole, std::span<const std::int64_t> sizes, bool is_scratch) {
  std::vector<Block*> parts = {&whole};
  parts.reserve(sizes.size());
  const Lock lock(mutex_);
  live_bytes_ -= whole.place.bytes();
  for (std::size_t at = 0; at < sizes.size(); ++at) {
    if (at + 1 < sizes.size()) parts.push_back(&heap_.split(*parts[at], round_up(sizes[at], block_alignment)));
    hand_out(*parts[at], {sizes[at], is_scratch});
  }
  --blocks_with_handles_;
  return parts;
}

Block& Pool::adopt(Owned<plugin::Buffer> memory, std::int64_t bytes, std::function<void()> on_drop) {
  auto block = std::make_unique<Block>();
  block->place.address = memory ? address_of(*memory, bytes) : 0;
  block->place.region = {memory.release(), 0, bytes};
  block->requested = bytes;
  block->on_drop = std::move(on_drop);
  const Lock lock(mutex_);
  count_handle(*block);
  return *block.release();
}

void Pool::drop(Block& block) noexcept {
  if (backend_.is_abandoned()) {
    if (block.segment == nullptr) drop_slowly(block);  // The heap does not hold it, so the queue must.
    return;
  }
  std::shared_ptr<Device> open;  // Destroyed last, since that may destroy this pool.
  const bool is_plain = block.segment != nullptr && block.kept.get() == nullptr && is_reusable(block);
  Lock lock(mutex_);
  // `survivors` may have added a handle since the caller saw that its own was the last.
  if (block.arena.load(std::memory_order_relaxed) != nullptr && block.handles.fetch_sub(1) > 1) return;
  if (is_plain) {
    put_back(block);
  } else if (block.arena.load(std::memory_order_relaxed) == nullptr) {
    figures_.usage.used -= std::exchange(block.counted, 0);  // It is no longer live, however long a copy keeps it.
  }
  const bool has_more_to_do = !is_plain || is_over_limit();
  if (--blocks_with_handles_ == 0) {
    open = std::move(keeps_open_);
  } else if (has_more_to_do) {
    open = keeps_open_;
  }
  lock.unlock();
  if (!has_more_to_do) return;
  if (is_plain) {
    try_to_keep_limits();
  } else {
    drop_slowly(block);
  }
}

bool Pool::is_reusable(const Block& block) {
  if (!queues_.copies().known_reached(block.last_copy.load(std::memory_order_relaxed))) return false;
  if (!queues_.has_several()) return true;
  const Stream& home = queues_.at(block.segment->last_use.stream);
  bool is_ordered = !block.is_exposed;
  block.uses.for_each_conflict(true, [&](Point use) {
    is_ordered = is_ordered && (use.stream == home.index || queues_.known_reached(use) ||
                                use.ticket <= home.awaited[static_cast<std::size_t>(use.stream)]);
  });
  return is_ordered;
}

void Pool::drop_slowly(Block& block) noexcept {
  const detail::MemoryRef kept = std::move(block.kept);
  if (block.segment != nullptr) {
    Points others;
    block.uses.for_each_conflict(true, [&](Point use) { others.push_back(use); });
    if (block.is_exposed) others = queues_.positions();
    std::erase_if(others, [&](Point use) { return use.stream == block.segment->last_use.stream; });
    retired_bytes_ += block.place.bytes();
    queues_.retire({std::move(others), block.last_copy}, [this, &block] {
      retired_bytes_ -= block.place.bytes();
      Lock lock(mutex_);
      put_back(block);
      if (!is_over_limit()) return;
      lock.unlock();
      try_to_keep_limits();
    });
    return;
  }
  const bool has_memory = block.place.region.buffer != nullptr;
  queues_.retire({has_memory ? queues_.positions() : Points(), block.last_copy}, [&block] {
    const std::unique_ptr<Block> foreign(&block);
    if (plugin::Buffer* const memory = block.place.region.buffer) memory->destroy();
    if (block.on_drop) block.on_drop();
  });
}

void Pool::put_back(Block& block) noexcept {
  const int home = block.segment->last_use.stream;
  if (Arena* const arena = block.arena.load(std::memory_order_relaxed)) {
    arena->live.erase(&block);
    arena->counted -= block.counted;
    arena->idle_bytes += block.place.bytes();
    return heap_.set_aside(Heap::part_for(arena->idle, home), block);
  }
  figures_.usage.used -= std::exchange(block.counted, 0);
  live_bytes_ -= block.place.bytes();
  heap_.give_back(block, queues_.at(home).position().ticket);
}

std::vector<detail::MemoryRef> Pool::survivors(const Arena& arena) {
  std::vector<detail::MemoryRef> handles;
  const Lock lock(mutex_);
  handles.reserve(arena.live.size());
  for (Block* const block : arena.live) {
    std::int64_t count = block->handles.load();
    while (count > 0 && !block->handles.compare_exchange_weak(count, count + 1)) {
    }
    if (count > 0) handles.emplace_back(block);
  }
  return handles;
}

void Pool::release(Arena& arena) noexcept {
  Lock lock(mutex_);
  for (Block* const block : arena.live) block->arena = nullptr;
  figures_.usage.used -= arena.most_counted - arena.counted;
  live_bytes_ -= arena.idle_bytes;
  for (int home = 0; home < std::ssize(arena.idle); ++home)
    heap_.give_back(Heap::part_for(arena.idle, home), queues_.at(home).position().ticket);
  if (!is_over_limit()) return;
  lock.unlock();
  try_to_keep_limits();
}

Pool::Figures Pool::figures() const {
  const Lock lock(mutex_);
  return figures_;
}

void Pool::reset_peak() {
  const Lock lock(mutex_);
  figures_.usage.peak = figures_.usage.used;
}

std::int64_t Pool::room() {
  const std::int64_t on_device = backend_.memory().free - backend_.info().reserve_bytes;
  const Lock lock(mutex_);
  const std::int64_t left = std::max<std::int64_t>(0, std::min(on_device, memory_limit_ - figures_.usage.taken));
  return left - left % block_alignment;  // Requests are rounded up, so nobody could have the rest.
}

bool Pool::fits(std::int64_t bytes) {
  if (bytes > std::min(largest_request, backend_.target().max_buffer_bytes)) {
    collect();
    return false;
  }
  const std::int64_t size = round_up(bytes, block_alignment);
  const auto fits_now = [&] {
    const std::int64_t on_device = backend_.memory().free - backend_.info().reserve_bytes;
    const Lock lock(mutex_);
    return size <= std::min(on_device, memory_limit_ - figures_.usage.taken) + heap_.idle_bytes() ||
           (keeps_idle_ && heap_.can_take_any(size));
  };
  if (size == 0 || fits_now()) return true;
  collect();
  queues_.reap_all();
  if (fits_now()) return true;
  const std::lock_guard lock(driver_mutex_);
  return has_hidden_room(size);
}

void Pool::trim() {
  queues_.reap_all();
  const std::lock_guard lock(driver_mutex_);
  release_all_idle();
  const Lock accounts(mutex_);
  most_live_bytes_ = last_released_height_ = live_bytes_;
}

void Pool::set_memory_limit(std::int64_t bytes) {
  {
    const std::lock_guard lock(driver_mutex_);
    const Lock accounts(mutex_);
    memory_limit_ = or_unlimited(bytes);
  }
  keep_limits();
}

void Pool::set_pool_limit(std::int64_t bytes) {
  Lock lock(mutex_);
  if (keeps_idle_) pool_limit_ = or_unlimited(bytes);
  lock.unlock();
  keep_limits();
}

}  // namespace giz::core
