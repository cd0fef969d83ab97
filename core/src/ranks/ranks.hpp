// This process's part in a group: joining it, and queueing its collectives.
#pragma once

#include <giz/gpu.hpp>

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/src/queue/uses.hpp"
#include "core/src/ranks/agreement.hpp"

namespace giz::core {

struct Job;
class Turn;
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
  void run(Turn& turn, const plugin::Collective& collective);

 private:
  void join(const Job& job, std::int64_t timeout);
  void close() noexcept;
  void require_one_kind_of_device(plugin::Communicator& communicator);
  void agree(const GroupCall& call);
  /// Loses the device for a failure.
  void check(plugin::Status status);

  Gpu gpu_;
  Device& device_;
  int rank_ = 0, size_ = 1;
  plugin::Communicator* communicator_ = nullptr;
  /// Null where collectives go through the host, and have time limits of their own.
  std::unique_ptr<Watchdog> watchdog_;
  /// Guarded by the turn.
  Uses uses_;

  std::mutex agreeing_;
  CallHistory history_;
  std::vector<CallNote> notes_;
};

}  // namespace giz::core
