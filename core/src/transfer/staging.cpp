#include "core/src/transfer/staging.hpp"

#include <bit>
#include <new>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

class HeapMemory final : public plugin::PinnedMemory {
 public:
  explicit HeapMemory(std::size_t bytes)
      : data_(static_cast<std::byte*>(operator new(bytes, alignment, std::nothrow))) {}

  [[nodiscard]] std::byte* data() const noexcept override { return data_; }
  [[nodiscard]] std::uint64_t address() const noexcept override { return reinterpret_cast<std::uintptr_t>(data_); }
  void destroy() noexcept override {
    operator delete(data_, alignment);
    delete this;
  }

 private:
  static constexpr auto alignment = static_cast<std::align_val_t>(block_alignment);
  std::byte* data_;
};

}  // namespace

Owned<plugin::PinnedMemory> allocate_pinned(Backend& backend, std::int64_t bytes) {
  Owned<plugin::PinnedMemory> memory;
  if (plugin::Transfers* const transfers = backend.extensions().transfers) {
    plugin::PinnedMemory* made = nullptr;
    const plugin::Status status = transfers->allocate_pinned(bytes, made);
    if (status.ok() || status.failure->kind != plugin::FailureKind::memory) backend.check(status);
    if (status.ok()) memory.reset(made);
  } else {
    memory.reset(new HeapMemory(round_up<std::size_t>(static_cast<std::size_t>(bytes), block_alignment)));
  }
  if (!memory || memory->data() == nullptr)
    throw GpuError::out_of_memory(formatted("the host has no room for {} bytes of pinned memory", bytes), bytes, 0);
  return memory;
}

Staging::Lease::Lease(Staging& staging, std::int64_t bytes)
    : staging_(staging),
      chunk_(staging.acquire(bytes)),
      bytes_(chunk_.memory->data() + chunk_.filled, static_cast<std::size_t>(bytes)) {}

Staging::Lease::~Lease() {
  const std::lock_guard lock(staging_.mutex_);
  chunk_.filled += round_up(std::ssize(bytes_), block_alignment);
  chunk_.last_use = staging_.queues_.current().position();
  chunk_.age = ++staging_.leases_;
  chunk_.is_leased = false;
  staging_.returned_.notify_all();
}

Staging::Chunk& Staging::acquire(std::int64_t bytes) {
  const int stream = queues_.current().index;
  std::unique_lock lock(mutex_);
  while (true) {
    const Chunk *oldest = nullptr, *oldest_own = nullptr;
    for (Chunk& chunk : chunks_) {
      if (chunk.is_leased) continue;
      if (queues_.known_reached(chunk.last_use)) chunk.filled = 0;
      const bool is_own = chunk.last_use.stream == stream;
      if (chunk.filled == 0 || (is_own && chunk.filled + bytes <= chunk_bytes)) {
        chunk.is_leased = true;
        return chunk;
      }
      if (oldest == nullptr || chunk.age < oldest->age) oldest = &chunk;
      if (is_own && (oldest_own == nullptr || chunk.age < oldest_own->age)) oldest_own = &chunk;
    }

    const bool may_grow = chunks_.size() < most_chunks_;
    if (oldest != nullptr) {
      // Another stream's chunk may lie behind any amount of work that this copy need not wait for.
      const Point first = oldest->last_use, awaited = (oldest_own != nullptr ? oldest_own : oldest)->last_use;
      lock.unlock();
      const bool is_free = queues_.reached(first);
      if (!is_free && !may_grow) queues_.wait(awaited);
      lock.lock();
      if (is_free || !may_grow) continue;
    }
    if (chunks_.size() < most_chunks_) {
      if (Chunk* const chunk = add_chunk(lock)) return *chunk;
    } else if (oldest == nullptr) {
      returned_.wait(lock);
    }
  }
}

/// Null if the host has no room, but there are chunks to wait for.
Staging::Chunk* Staging::add_chunk(std::unique_lock<std::mutex>& lock) {
  const auto chunk = chunks_.emplace(chunks_.end());
  lock.unlock();
  try {
    chunk->memory = allocate_pinned(backend_, chunk_bytes);
    return &*chunk;
  } catch (const GpuError& error) {
    lock.lock();
    chunks_.erase(chunk);
    returned_.notify_all();
    if (error.kind() != GpuError::Kind::memory || chunks_.empty()) throw;
    most_chunks_ = chunks_.size();
    return nullptr;
  }
}

Staging::Landing Staging::take_landing(std::int64_t bytes) {
  constexpr std::uint64_t least_bytes = 4096;
  if (bytes <= chunk_bytes) {
    bytes = static_cast<std::int64_t>(std::bit_ceil(std::max(static_cast<std::uint64_t>(bytes), least_bytes)));
    const std::lock_guard lock(mutex_);
    if (auto kept = landings_.extract(bytes)) {
      landing_bytes_ -= bytes;
      return {std::move(kept.mapped()), bytes};
    }
  }
  return {allocate_pinned(backend_, bytes), bytes};
}

void Staging::give_back(Landing landing) {
  constexpr std::int64_t most_kept_bytes = 4 * chunk_bytes;
  const std::lock_guard lock(mutex_);
  if (landing.bytes > chunk_bytes || landing_bytes_ + landing.bytes > most_kept_bytes) return;
  landings_.emplace(landing.bytes, std::move(landing.memory));
  landing_bytes_ += landing.bytes;
}

}  // namespace giz::core
