// An implementation of WebGPU. The device calls each through the same table, and this is all in which they differ.
#pragma once

#include <optional>

#include "plugins/webgpu/src/driver/adapters.hpp"
#include "plugins/webgpu/src/options.hpp"

namespace giz::webgpu {

/// Something whose callback is still to come.
struct Awaited {
  wgpu::Future future = 0;
  /// The submit that it waits for, where the implementation numbers them.
  std::optional<wgpu::SubmissionIndex> submission = {};
};

/// What it does by itself is the standard's way. It lasts as long as the process, and any thread may call it.
class Implementation {
 public:
  /// The library that the options name or that is installed, or in a page the browser. Throws `unavailable`.
  [[nodiscard]] static const Implementation& load(const Options& options);

  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  virtual ~Implementation() = default;

  [[nodiscard]] const wgpu::Api& api() const { return api_; }
  /// Its name, and its file and version if it has those.
  [[nodiscard]] const std::string& description() const { return description_; }

  /// At least one, or else `unavailable`. It starts the machine's drivers, for the rest of the process.
  [[nodiscard]] virtual std::vector<Adapter> find_adapters() const = 0;
  /// Gives one reference to a new device, with all the features that the plugin can use. Without `adapter_limits` it
  /// has WebGPU's default limits. The descriptor brings the callbacks.
  [[nodiscard]] virtual wgpu::Device* request_device(const Adapter& adapter, bool adapter_limits,
                                                     wgpu::DeviceDescriptor descriptor) const;
  /// The number by which it knows one of the standard's features.
  [[nodiscard]] virtual wgpu::Feature own_name(wgpu::Feature feature) const { return feature; }
  /// Whether it can wait for a device that it did not make.
  [[nodiscard]] virtual bool takes_borrowed_devices() const { return false; }
  [[nodiscard]] virtual bool can_release_lost_devices() const { return true; }

  [[nodiscard]] virtual wgpu::ShaderModule* create_module(wgpu::Device& device, std::string_view wgsl) const;
  [[nodiscard]] virtual std::optional<wgpu::SubmissionIndex> submit(wgpu::Queue& queue,
                                                                    wgpu::CommandBuffer& commands) const;
  /// Runs the callbacks that are due.
  virtual void poll(wgpu::Device& device) const;
  /// Sleeps until the callback is due. Another thread may be the one that runs it.
  virtual void wait(wgpu::Device& device, const Awaited& awaited) const;
  [[nodiscard]] virtual double nanoseconds_in_tick(wgpu::Queue& /*queue*/) const { return 1; }

 protected:
  Implementation(const wgpu::Api& api, std::string description, const wgpu::InstanceDescriptor& instance);

  [[nodiscard]] wgpu::Instance* instance() const { return instance_; }
  /// The standard lists no adapters, so these are the fastest and the thriftiest. Throws `unavailable` with the
  /// implementation's words and `advice`.
  [[nodiscard]] std::vector<Adapter> request_adapters(wgpu::AdapterOptions options, std::string_view advice) const;

 private:
  /// For what has no device yet.
  virtual void await_answer(wgpu::Future future) const;

  wgpu::Api api_;
  std::string description_;
  wgpu::Instance* instance_;
};

}  // namespace giz::webgpu
