// Collectives on the host's memory, through MPI.
#pragma once

#include <span>
#include <vector>

#include "core/src/ranks/agreement.hpp"
#include "core/src/ranks/mpi_library.hpp"

namespace giz::core {

/// MPI's collectives are undefined for ranks that disagree, so each call has two steps, and the caller compares the
/// notes between them. Among a few ranks, a small array travels behind its note, and the second step is local.
///
/// Calls come one at a time, and every wait fails after `timeout` nanoseconds.
class MpiCommunicator final : public plugin::Object {
 public:
  MpiCommunicator(MpiLibrary& mpi, const Job& job, std::int64_t timeout);
  void destroy() noexcept override;

  /// `items` has `note_bytes` for each rank, and holds this rank's.
  void gather(void* items);

  /// Swaps notes with the ranks that the collective involves. `notes` has one for each rank, and holds this rank's.
  void announce(const plugin::Collective& collective, const std::byte* from, std::span<CallNote> notes);
  /// For the collective that was just announced, if the notes fit.
  void finish(const plugin::Collective& collective, std::byte* to, const std::byte* from, const CallNote& own);

 private:
  /// Aligned as arrays are: AMD's processors copy far slower from a few bytes past the target's place in a page.
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  ~MpiCommunicator() = default;

  /// Calls a function whose last parameter receives a request, and waits for that.
  template <class Function, class... Arguments>
  void complete(std::int64_t bytes, Function* function, Arguments... arguments) {
    MpiHandle request = 0;
    mpi_.call(function, arguments..., &request);
    mpi_.wait({&request, 1}, bytes, timeout_);
  }
  /// The bytes that one rank gives to another.
  [[nodiscard]] std::int64_t part_bytes(const plugin::Collective& collective) const;
  /// What this rank gives to that one.
  [[nodiscard]] std::span<const std::byte> part_for(int rank, const plugin::Collective& collective,
                                                    const std::byte* from) const;
  [[nodiscard]] bool travels_with_note(const plugin::Collective& collective) const;
  [[nodiscard]] std::span<std::byte> inbox_of(int rank);
  void start_swap(int rank, std::span<const std::byte> sent, std::span<std::byte> room, int tag,
                  MpiHandle communicator);
  /// These two swap a message with each rank. The library's collectives that do not block are much slower than those
  /// that do, which take no time limit.
  void reduce_directly(const plugin::Collective& collective, std::byte* to, const std::byte* from);
  void gather_directly(const plugin::Collective& collective, std::byte* to, const std::byte* from);
  /// The other ranks' parts lie at `offset` in their slots.
  void combine(const plugin::Collective& collective, std::byte* to, const std::byte* from, std::size_t offset);
  void call_library(const plugin::Collective& collective, std::byte* to, const std::byte* from);

  MpiLibrary& mpi_;
  int rank_, size_;
  std::int64_t timeout_;
  /// A note that is sent by itself goes through `notes_`, so that it cannot be taken for data.
  MpiHandle data_ = 0, notes_ = 0;
  /// This group's notes have it or the next.
  int first_tag_ = 0;
  /// The most bytes behind a note.
  std::int64_t most_attached_;
  std::int64_t inbox_slot_bytes_;
  /// Each has a slot for a message of each rank.
  std::vector<Line> inbox_, outbox_;
  std::vector<MpiHandle> requests_;
};

}  // namespace giz::core
