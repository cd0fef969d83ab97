// Finding out on the device whether a vendor's collectives gave a result that can be trusted.
#pragma once

#include <span>
#include <vector>

#include "core/src/device/device.hpp"
#include "core/src/ranks/agreement.hpp"

namespace giz::core {

/// A vendor's collective waits for neither the host nor a verdict on the kernels before it. So a small one goes with
/// it, in which each rank says what it called and whether its data are sound. If not, the results get a fault.
class Audit {
 public:
  struct Call {
    plugin::Collective::Kind kind = {};
    int peer = 0;
    std::uint64_t signature = 0;
    /// A turn's only call may leave its collective to the audit, which saves the library a launch.
    const plugin::Collective* unqueued = nullptr;
  };

  Audit(Device& device, plugin::Communicator& communicator, int ranks);

  /// Comes after the calls, which the same recording or the same call must hold on every rank. `work` is the suspect of
  /// the kernels among them, if any. The caller keeps these turns in order, and spreads `verdict` over `accesses`.
  [[nodiscard]] plugin::Status queue(Turn& turn, std::span<const Call> calls, const Suspect* work,
                                     std::span<const Access> accesses, const Suspect& verdict);
  [[nodiscard]] static const std::shared_ptr<const Requirements>& requirements();

 private:
  Device& device_;
  plugin::Communicator& communicator_;
  SharedKernel teller_, judge_;
  Buffer told_, heard_;
  /// Of all calls so far with each peer, and last of those with everybody. After one disagreement the library may mix
  /// up any later data, and these never agree again.
  std::vector<std::uint64_t> digests_;
};

}  // namespace giz::core
