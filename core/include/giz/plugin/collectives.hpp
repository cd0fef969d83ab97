// The extension for a vendor's own collectives between the devices of several processes.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <cstddef>
#include <cstdint>

namespace giz::plugin {

class Communicator;

/// One rank's part in a collective. Its regions do not overlap, and the one that it does not use is empty.
struct Collective {
  enum class Kind : std::uint32_t { all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, send, receive };
  enum class Reduction : std::uint32_t { sum, max, min };

  std::uint32_t size = sizeof(Collective);
  Kind kind = Kind::all_reduce;
  /// These two matter only to the kinds that reduce. The others move bytes.
  Reduction reduction = Reduction::sum;
  DType dtype = DType::u8;
  /// The root of a broadcast, or the other end of a send or a receive.
  std::int32_t peer = 0;
  Region to = {}, from = {};
  Communicator* communicator = nullptr;
};

/// This process's place among the ranks. The core runs its collectives one after the other, whatever their queues.
class Communicator : public Object {
 public:
  static constexpr std::int32_t everybody = -1;
  static constexpr std::int64_t note_bytes = 128;

  /// Queued. `beside` may be null. The two share no memory and may run in any order, so one launch can hold both.
  virtual Status run(const Collective& collective, const Collective* beside) noexcept = 0;
  /// Swaps notes with one rank or with `everybody`, apart from all queues and collectives, one call at a time. `notes`
  /// has room for one from each rank, and holds this rank's. It returns when they have come, or after `abort`.
  virtual Status swap_notes(std::int32_t peer, std::byte* notes) noexcept = 0;
  /// A failure that has been seen since, such as a broken connection. It never waits.
  virtual Status poll() noexcept = 0;
  /// Ends the collectives that wait, which leave anything in their targets. Only `destroy` is called after it, but
  /// other calls may still be under way.
  virtual void abort() noexcept = 0;

 protected:
  ~Communicator() = default;
};

/// What rank 0 makes, and the others need to find it.
struct GroupId {
  std::byte bytes[128] = {};
};

/// Who joins, and where. All that it points to lasts only for the call.
struct JoinRequest {
  std::uint32_t size = sizeof(JoinRequest);
  std::int32_t rank = 0, ranks = 1;
  /// Then nothing may listen beyond the loopback interface, unless the user has said so.
  bool is_one_host = false;
  std::int64_t timeout_nanoseconds = 0;
  /// "host:port", at which rank 0 listens. If it is null, the ranks have an `id` in common.
  const char* address = nullptr;
  GroupId id = {};
};

/// Without it, collectives go through the host and MPI.
class Collectives : public Extension {
 public:
  static constexpr char name[] = "collectives/1";
  /// Loads the library, or is `unavailable` with the reason. On rank 0 of a request with no address, it fills `id`.
  virtual Status prepare(JoinRequest& request) noexcept = 0;
  /// Returns when all ranks have joined, or fails within the timeout.
  virtual Status join(const JoinRequest& request, Communicator*& communicator) noexcept = 0;
  /// Whether it reduces that dtype. It must take f32, f64, and the integers of 32 and 64 bits.
  [[nodiscard]] virtual bool reduces(DType dtype) const noexcept = 0;

 protected:
  ~Collectives() = default;
};

}  // namespace giz::plugin
