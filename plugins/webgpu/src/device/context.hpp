// One WGPUDevice: its errors, its loss, and the objects that need no more than that.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "plugins/common/src/failure.hpp"
#include "plugins/webgpu/src/driver/adapters.hpp"

namespace giz::webgpu {

/// The library aborts the process on an error that nobody catches, and on submitting work that had one. So every call
/// that can fail goes through `checked`, and none is made once the device is lost.
class Context {
 public:
  Context(const wgpu::Library& library, const Adapter& adapter, bool adapter_limits);
  /// Keeps a reference to the user's device.
  Context(const wgpu::Library& library, wgpu::Device& borrowed);

  [[nodiscard]] wgpu::Device* device() const { return device_.get(); }
  [[nodiscard]] wgpu::Queue* queue() const { return queue_.get(); }
  [[nodiscard]] const wgpu::Limits& limits() const { return limits_; }
  [[nodiscard]] bool has(wgpu::Feature feature) const { return api.device_has(device(), feature); }

  /// Throws what `calls` raise: `memory`, `lost`, or for a validation error `invalid`. With `invalid` as `lost`, any
  /// error loses the device.
  void checked(FailureKind invalid, const std::function<void()>& calls);
  void refuse_if_lost() const;

  [[nodiscard]] wgpu::Handle<wgpu::Buffer> create_buffer(std::int64_t bytes, wgpu::Flags usage);
  /// Sleeps until a buffer that can be mapped has its contents, and copies some. No later work may use it.
  void read_mapped(wgpu::Buffer& buffer, std::int64_t offset, std::int64_t bytes, std::byte* to);

  const wgpu::Library api;

 private:
  /// Why the device is lost. The library's callbacks reach it for as long as the device lives.
  struct Loss {
    void note(std::string_view cause) noexcept;
    template <class Kind>
    static void called_back(wgpu::Device* const*, Kind, wgpu::Text cause, wgpu::UserData* loss, wgpu::UserData*) {
      wgpu::from_user_data<Loss>(loss)->note(cause.view());
    }

    std::atomic<bool> happened = false;
    std::mutex mutex;
    std::string reason;
  };

  void adopt(wgpu::Device* device);

  std::shared_ptr<Loss> loss_ = std::make_shared<Loss>();
  wgpu::Handle<wgpu::Device> device_;
  wgpu::Handle<wgpu::Queue> queue_;
  wgpu::Limits limits_;
  std::mutex scopes_mutex_;  // All threads share one stack of error scopes.
};

}  // namespace giz::webgpu
