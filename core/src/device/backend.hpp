// A plugin's open device: what it is, what it offers, and whether it still works.
#pragma once

#include <giz/gpu/gpu.hpp>
#include <giz/plugin.hpp>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/src/device/fault_log.hpp"
#include "core/src/plugins/loaded_plugin.hpp"

namespace giz::core {

struct DeviceRequest {
  LoadedPlugin* plugin = nullptr;
  int index = 0;
  void* borrowed = nullptr;
  std::optional<ir::TargetInfo> imitate = {};
};

class Backend {
 public:
  /// Each is null where the device lacks it.
  struct Extensions {
    plugin::Compiler* compiler = nullptr;
    plugin::Transfers* transfers = nullptr;
    plugin::Downloads* downloads = nullptr;
    plugin::Mapping* mapping = nullptr;
    plugin::VendorBlas* blas = nullptr;
    plugin::Graphs* graphs = nullptr;
    plugin::Timers* timers = nullptr;
    plugin::Interop* interop = nullptr;
    plugin::TensorMaps* tensor_maps = nullptr;
    plugin::Checker* checker = nullptr;
    plugin::Counters* counters = nullptr;
    plugin::Queues* queues = nullptr;
    plugin::Streams* streams = nullptr;
    plugin::Peers* peers = nullptr;
    plugin::Collectives* collectives = nullptr;
  };

  /// `bundled` is plugin::OpenRequest's.
  Backend(const DeviceRequest& request, const Settings& settings, const std::vector<const char*>& bundled);

  // These two are for a device that nobody uses yet.
  /// Kernels are written and lowered for this target, which has less than the plugin's.
  void restrict_to(const ir::TargetInfo& target);
  /// Kernels are written for this target, and still lowered for the device's own, whose names it keeps.
  void schedule_for(Target target);

  [[nodiscard]] plugin::Device& device() const { return *device_; }
  [[nodiscard]] const Extensions& extensions() const { return extensions_; }
  [[nodiscard]] const plugin::DeviceInfo& info() const { return info_; }
  [[nodiscard]] const ir::TargetInfo& target_info() const { return target_info_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const std::string& kind() const { return target_.kind; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_gpu() const { return info_.device_class == plugin::DeviceClass::gpu; }
  [[nodiscard]] DeviceMemory memory();

  /// Throws a failure, and remembers one that loses the device. A fault is logged instead.
  void check(plugin::Status status) {
    if (!status.ok()) fail(*status.failure);
  }
  [[nodiscard]] FaultLog& fault_log() { return fault_log_; }

  [[nodiscard]] bool is_lost() const { return is_lost_.load(std::memory_order_acquire); }
  /// Throws the error that lost the device, if it is lost.
  void refuse_if_lost() const {
    if (is_lost()) throw GpuError(*first_error_);
  }
  /// Whether it was opened before a fork, and this is the child.
  [[nodiscard]] bool is_inherited() const { return generation_ != fork_generation.load(std::memory_order_relaxed); }
  /// Whether destructors must leave it alone.
  [[nodiscard]] bool is_abandoned() const { return is_inherited() || exiting.load(std::memory_order_relaxed); }

 private:
  void fail(const plugin::Failure& failure);

  plugin::DeviceInfo info_;
  ir::TargetInfo target_info_;
  Owned<plugin::Device> device_;
  Extensions extensions_;
  Target target_;
  std::string name_;
  std::uint32_t generation_ = fork_generation;

  FaultLog fault_log_;
  std::mutex loss_mutex_;
  std::optional<GpuError> first_error_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace giz::core
