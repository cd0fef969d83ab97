// All that the core keeps for one open device.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "core/src/bundle/rehearsal.hpp"
#include "core/src/bundle/shipped_bundle.hpp"
#include "core/src/device/backend.hpp"
#include "core/src/device/keys.hpp"
#include "core/src/kernels/disk_cache.hpp"
#include "core/src/kernels/kernel_table.hpp"
#include "core/src/library.hpp"
#include "core/src/memory/pool.hpp"
#include "core/src/proof/verdict.hpp"
#include "core/src/queue/faults.hpp"
#include "core/src/queue/launcher.hpp"
#include "core/src/queue/print_log.hpp"
#include "core/src/queue/queues.hpp"
#include "core/src/transfer/copies_ahead.hpp"
#include "core/src/transfer/staging.hpp"
#include "core/src/tuning/tunings.hpp"

namespace giz::core {

/// Switches that all of a device's users share.
struct Modes {
  std::atomic<bool> exact = false, tf32 = false, batch_invariant = false, vendor_blas = false, dry = false;
  std::atomic<std::int64_t> forced = -1, most_forced_choices = 0;
  /// Rises with every change.
  std::atomic<std::uint64_t> epoch = 0;
};

/// Those of GpuStats that no other part keeps.
struct Counters {
  std::atomic<std::int64_t> compiles = 0, cache_hits = 0, tunes = 0, downloads = 0, syncs = 0;
};

/// Each part locks for itself. Where locks nest, the turn is the inner one.
class Device : public std::enable_shared_from_this<Device> {
 public:
  /// The device that is open already, or a new one with these settings. It closes with its last handle.
  [[nodiscard]] static std::shared_ptr<Device> open(const DeviceRequest& request, const Settings& settings);
  /// A new one that nobody else finds, and that is neither proven nor rehearsed.
  [[nodiscard]] static std::shared_ptr<Device> open_apart(const DeviceRequest& request, const Settings& settings);

  [[nodiscard]] ThreadMode thread_mode() const { return ModeScope::current(backend); }
  /// Waits for all kernels and copies, and then for nothing else: faults stay where they are.
  void finish();

  const DeviceRequest request;
  const Settings settings;
  ShippedBundle bundle;
  Backend backend;
  Modes modes;
  Counters counters;
  DiskCache disk_cache;
  KernelTable kernels;
  Queues queues;
  Faults faults;
  PrintLog print_log;
  Launcher launcher;
  CopiesAhead copies_ahead;
  Staging staging;
  Pool pool;
  const std::shared_ptr<Tunings> tunings;
  Claims tuning_claims;
  /// The vendor's library has one workspace, so its products take turns. Guarded by the turn.
  Uses blas_uses;
  /// See library::state.
  std::array<std::atomic<library::State*>, 64> library_states = {};
  /// These two are set before `open` gives the device to anybody.
  std::vector<PathVerdict> proof;
  std::unique_ptr<Rehearsal> rehearsal;

 private:
  Device(const DeviceRequest& wanted, const Settings& chosen);
  ~Device();
  static void close(Device* device) noexcept;
  /// The part of opening that runs kernels or loads plugins, and so cannot hold the process mutex.
  void prepare();

  std::mutex preparing_;
  bool is_prepared_ = false;
};

/// Exit handlers run in reverse order. This is called once a driver or a vendor's library has started, so that
/// destructors leave the devices alone before that stops.
void watch_for_exit(const std::string& driver);

}  // namespace giz::core
