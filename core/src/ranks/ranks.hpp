// This process's part in a group: joining it, and queueing its collectives.
#pragma once

#include <giz/gpu.hpp>

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/src/plugins/loaded_plugin.hpp"
#include "core/src/queue/uses.hpp"
#include "core/src/ranks/audit.hpp"

namespace giz::core {

struct Job;
class MpiCommunicator;
class Watchdog;

/// A failure of the group loses its device, since collectives that were queued leave anything behind.
class Ranks : public std::enable_shared_from_this<Ranks> {
 public:
  /// Waits for the other ranks, for at most `timeout` nanoseconds.
  Ranks(Gpu gpu, std::int64_t timeout);
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool reduces(DType dtype) const;

  /// For a group of more than one. The buffers hold `dtype`, and one that the call does not use is an empty handle.
  void submit(const GroupCall& call, DType dtype, const Buffer& to, const Buffer& from);
  [[noreturn]] static void refuse_in_trial(std::string_view operation);

  /// Comes before a turn's collectives.
  void begin(Turn& turn);
  void replay(Turn& turn, const plugin::Collective& collective, CallNote note);
  /// Comes after the collectives that are queued, and once the suspects of `accesses` are up to date. `work` is that of
  /// its kernels.
  void audit(Turn& turn, std::span<const Audit::Call> calls, const Suspect* work, std::span<const Access> accesses);

 private:
  void join(const Job& job, std::int64_t timeout);
  void close() noexcept;
  void require_one_kind_of_device(MpiCommunicator& communicator);
  void run(const plugin::Collective& collective, CallNote note, std::span<const Access> used);
  /// Compares the ranks' calls, and moves no data.
  void agree(const CallNote& own, int peer);
  void require_fitting_notes(const CallNote& own, int peer);
  /// Compares the ranks' calls, and runs this one through MPI.
  void exchange(const plugin::Collective& collective, const CallNote& own, std::byte* to, const std::byte* from);
  /// These two lose the device for a failure.
  void check(plugin::Status status);
  template <class Work>
  void checked(Work work);

  Gpu gpu_;
  Device& device_;
  int rank_ = 0, size_ = 1;
  /// A group of several has either the vendor's, with a watchdog and an audit, or MPI's, which needs neither.
  plugin::Communicator* communicator_ = nullptr;
  std::unique_ptr<Watchdog> watchdog_;
  Owned<MpiCommunicator> mpi_;
  /// These two are guarded by the turn.
  std::optional<Audit> audit_;
  Uses uses_;

  /// Guards `mpi_` and the members below. It may be taken in a turn, but no turn under it.
  std::mutex agreeing_;
  /// Of the calls with each peer, and in this rank's place of those with everybody.
  std::vector<CallHistory> histories_;
  std::vector<CallNote> notes_;
};

}  // namespace giz::core
