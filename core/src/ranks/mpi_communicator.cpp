#include "core/src/ranks/mpi_communicator.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/log.hpp"
#include "core/src/system/process.hpp"

namespace giz::core {
namespace {

using plugin::Collective;

constexpr std::int64_t note_bytes = plugin::Communicator::note_bytes;
/// Beyond these, a message to each rank costs more than the library's trees and rings.
constexpr int most_direct_ranks = 8;
constexpr std::int64_t most_directly_reduced_bytes = 512 << 10;
/// Open MPI hands over a message of 4 KiB or more in several steps, which cost more than a second message.
constexpr std::int64_t most_attached_bytes = 2 << 10;

/// The notes of all groups share a communicator that is never freed. A note may be on its way to a rank that is leaving
/// for an error of its own, and MPICH aborts on freeing a communicator that has a message.
struct SharedNotes {
  MpiHandle communicator = 0;
  unsigned groups = 0;
};
/// Every library has so many.
constexpr unsigned tag_count = 1 << 15;

}  // namespace

MpiCommunicator::MpiCommunicator(MpiLibrary& mpi, const Job& job, std::int64_t timeout)
    : mpi_(mpi),
      rank_(job.rank),
      size_(job.size),
      timeout_(timeout),
      most_attached_(size_ > most_direct_ranks ? 0 : most_attached_bytes),
      inbox_slot_bytes_(size_ > most_direct_ranks ? note_bytes : most_directly_reduced_bytes / (size_ - 1) / 64 * 64),
      inbox_(static_cast<std::size_t>(size_ * inbox_slot_bytes_) / sizeof(Line)),
      outbox_(static_cast<std::size_t>(size_ * (note_bytes + most_attached_)) / sizeof(Line)) {
  const auto duplicate_world = [&](MpiHandle& copy) {
    complete(0, mpi.duplicate, mpi.constants.world, &copy);
    mpi.call(mpi.set_error_handler, copy, mpi.constants.errors_return);
  };
  SharedNotes& shared = process_table<SharedNotes>();
  if (shared.communicator == 0) duplicate_world(shared.communicator);
  notes_ = shared.communicator;
  first_tag_ = static_cast<int>(2 * shared.groups++ % tag_count);
  duplicate_world(data_);
}

void MpiCommunicator::destroy() noexcept {
  try {
    int has_ended = 0;
    mpi_.call(mpi_.finalized, &has_ended);
    if (has_ended == 0) mpi_.call(mpi_.free, &data_);
    delete this;
  } catch (const GpuError& error) {
    // A request that never ended may still point to its memory.
    log_debug("a communicator is left to the end of the process: {}", error.what());
  }
}

void MpiCommunicator::gather(void* items) {
  constexpr int bytes = note_bytes;
  const MpiHandle byte = mpi_.constants.byte;
  std::memcpy(outbox_.data(), static_cast<std::byte*>(items) + rank_ * note_bytes, bytes);
  complete(0, mpi_.all_gather, outbox_.data(), bytes, byte, inbox_.data(), bytes, byte, data_);
  std::memcpy(items, inbox_.data(), static_cast<std::size_t>(size_) * bytes);
}

std::int64_t MpiCommunicator::part_bytes(const Collective& collective) const {
  using enum Collective::Kind;
  if (collective.kind == reduce_scatter || collective.kind == all_to_all) return collective.from.bytes / size_;
  return collective.kind == broadcast || collective.kind == receive ? collective.to.bytes : collective.from.bytes;
}

std::span<const std::byte> MpiCommunicator::part_for(int rank, const Collective& collective,
                                                     const std::byte* from) const {
  const std::int64_t bytes = std::min(part_bytes(collective), collective.from.bytes);
  return {from + (bytes < collective.from.bytes ? rank * bytes : 0), static_cast<std::size_t>(bytes)};
}

bool MpiCommunicator::travels_with_note(const Collective& collective) const {
  return part_bytes(collective) <= most_attached_;
}

std::span<std::byte> MpiCommunicator::inbox_of(int rank) {
  return {reinterpret_cast<std::byte*>(inbox_.data()) + rank * inbox_slot_bytes_,
          static_cast<std::size_t>(inbox_slot_bytes_)};
}

void MpiCommunicator::start_swap(int rank, std::span<const std::byte> sent, std::span<std::byte> room, int tag,
                                 MpiHandle communicator) {
  const MpiHandle byte = mpi_.constants.byte;
  mpi_.call(mpi_.send, sent.data(), static_cast<int>(sent.size()), byte, rank, tag, communicator,
            &requests_.emplace_back());
  mpi_.call(mpi_.receive, room.data(), static_cast<int>(room.size()), byte, rank, tag, communicator,
            &requests_.emplace_back());
}

void MpiCommunicator::announce(const Collective& collective, const std::byte* from, std::span<CallNote> notes) {
  const CallNote& own = notes[static_cast<std::size_t>(rank_)];
  if (size_ > most_direct_ranks && !own.is_pairwise()) return gather(notes.data());
  const auto [first, end] = own.is_pairwise() ? std::pair(collective.peer, collective.peer + 1) : std::pair(0, size_);
  requests_.clear();
  for (int rank = first; rank < end; ++rank) {
    if (rank == rank_) continue;
    std::byte* const message = reinterpret_cast<std::byte*>(outbox_.data()) + rank * (note_bytes + most_attached_);
    const std::span part = travels_with_note(collective) ? part_for(rank, collective, from) : std::span<std::byte>();
    std::memcpy(message, &own, own.used_bytes());
    std::ranges::copy(part, message + own.used_bytes());
    // With one tag for both, a third rank could combine messages of different calls.
    const int tag = first_tag_ + (own.is_pairwise() ? 1 : 0);
    start_swap(rank, {message, own.used_bytes() + part.size()}, inbox_of(rank), tag, notes_);
  }
  mpi_.wait(requests_, 0, timeout_);
  for (int rank = first; rank < end; ++rank)
    if (rank != rank_) std::memcpy(&notes[static_cast<std::size_t>(rank)], inbox_of(rank).data(), sizeof(CallNote));
}

void MpiCommunicator::finish(const Collective& collective, std::byte* to, const std::byte* from, const CallNote& own) {
  using enum Collective::Kind;
  const std::int64_t bytes = part_bytes(collective);
  if (bytes == 0) return;
  if (travels_with_note(collective)) return combine(collective, to, from, own.used_bytes());
  if (size_ <= most_direct_ranks) {
    if (collective.kind == all_gather || collective.kind == all_to_all) return gather_directly(collective, to, from);
    if ((collective.kind == all_reduce || collective.kind == reduce_scatter) && bytes <= inbox_slot_bytes_)
      return reduce_directly(collective, to, from);
  }
  call_library(collective, to, from);
}

void MpiCommunicator::reduce_directly(const Collective& collective, std::byte* to, const std::byte* from) {
  requests_.clear();
  for (int rank = 0; rank < size_; ++rank)
    if (rank != rank_) start_swap(rank, part_for(rank, collective, from), inbox_of(rank), 0, data_);
  mpi_.wait(requests_, part_bytes(collective), timeout_);
  combine(collective, to, from, 0);
}

void MpiCommunicator::gather_directly(const Collective& collective, std::byte* to, const std::byte* from) {
  const std::int64_t bytes = part_bytes(collective);
  requests_.clear();
  for (int rank = 0; rank < size_; ++rank)
    if (rank != rank_)
      start_swap(rank, part_for(rank, collective, from), {to + rank * bytes, static_cast<std::size_t>(bytes)}, 0,
                 data_);
  std::ranges::copy(part_for(rank_, collective, from), to + rank_ * bytes);
  mpi_.wait(requests_, bytes, timeout_);
}

void MpiCommunicator::combine(const Collective& collective, std::byte* to, const std::byte* from, std::size_t offset) {
  using enum Collective::Kind;
  const std::int64_t bytes = part_bytes(collective);
  const auto part_of = [&](int rank) {
    return rank == rank_ ? part_for(rank_, collective, from).data() : inbox_of(rank).data() + offset;
  };
  switch (collective.kind) {
    case all_reduce:
    case reduce_scatter:
      // In the order of the ranks, so that all get the same bits.
      std::copy_n(part_of(0), bytes, to);
      for (int rank = 1; rank < size_; ++rank)
        mpi_.call(mpi_.reduce_local, part_of(rank), to, static_cast<int>(bytes / size_of(collective.dtype)),
                  mpi_.type_of(collective.dtype), mpi_.operation_of(collective.reduction));
      break;
    case all_gather:
    case all_to_all:
      for (int rank = 0; rank < size_; ++rank) std::copy_n(part_of(rank), bytes, to + rank * bytes);
      break;
    case broadcast:
    case receive: std::copy_n(part_of(collective.peer), bytes, to); break;
    case send: break;
  }
}

void MpiCommunicator::call_library(const Collective& collective, std::byte* to, const std::byte* from) {
  using enum Collective::Kind;
  const int part = static_cast<int>(part_bytes(collective)), peer = collective.peer;
  const int elements = static_cast<int>(part / size_of(collective.dtype));
  const MpiHandle byte = mpi_.constants.byte, type = mpi_.type_of(collective.dtype),
                  operation = mpi_.operation_of(collective.reduction);
  switch (collective.kind) {
    case all_reduce: return complete(part, mpi_.all_reduce, from, to, elements, type, operation, data_);
    case reduce_scatter: return complete(part, mpi_.reduce_scatter, from, to, elements, type, operation, data_);
    case all_gather: return complete(part, mpi_.all_gather, from, part, byte, to, part, byte, data_);
    case all_to_all: return complete(part, mpi_.all_to_all, from, part, byte, to, part, byte, data_);
    case broadcast: {
      // The root only reads its buffer, and makes its own copy while the others fetch theirs.
      MpiHandle request = 0;
      mpi_.call(mpi_.broadcast, peer == rank_ ? const_cast<std::byte*>(from) : to, part, byte, peer, data_, &request);
      std::copy_n(from, collective.from.bytes, to);
      return mpi_.wait({&request, 1}, part, timeout_);
    }
    case send: return complete(part, mpi_.send, from, part, byte, peer, 0, data_);
    case receive: return complete(part, mpi_.receive, to, part, byte, peer, 0, data_);
  }
}

}  // namespace giz::core
