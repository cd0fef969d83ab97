// What a recording holds: its commands, the memory that they use, and the plugin's own form of them.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <variant>
#include <vector>

#include "core/src/device/device.hpp"

namespace giz::core {

/// One thread fills it. After that any thread may play it.
class Tape {
 public:
  explicit Tape(std::shared_ptr<Device> device) : device_(std::move(device)) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  /// Waits for its last replay, if the plugin has a recording of its own to destroy.
  ~Tape();

  [[nodiscard]] Arena& arena() { return arena_; }
  void keep(const Buffer& buffer);
  /// Both copy all that their arguments point to.
  void add(const KernelCall& call, std::span<const Range> ranges, List<Buffer> buffers);
  void add(const plugin::VendorProduct& product, List<Buffer> buffers);

  void play();

 private:
  struct RecordedKernel {
    KernelCall call;
    bool may_start_early = false;
    std::vector<plugin::Region> buffers = {};
    /// The scalars' slots, or the values of a launch by addresses.
    std::vector<std::uint64_t> words = {};
    std::vector<const void*> arguments = {};
  };

  /// Null where each command must be queued by itself.
  [[nodiscard]] plugin::Recording* graph_for(Turn& turn, const ThreadMode& mode);

  std::shared_ptr<Device> device_;
  Arena arena_;
  std::unordered_map<const Block*, Buffer> kept_;
  EarlyStart early_start_;
  bool has_requirements_ = false;

  /// Guarded by the turn once it is played.
  std::deque<std::variant<RecordedKernel, plugin::VendorProduct>> commands_;
  /// A graph has its status word built in, so each thread that replays kernels with requirements has its own.
  std::unordered_map<const StatusWord*, Owned<plugin::Recording>> graphs_;
  Ticket last_replay_ = 0;
};

}  // namespace giz::core
