// One WGPUDevice: its errors, its loss, and the objects that need no more than that.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "plugins/common/src/failure.hpp"
#include "plugins/webgpu/src/driver/implementation.hpp"

namespace giz::webgpu {

/// wgpu-native aborts the process on an error that nobody catches, and on submitting work that had one. So every call
/// that can fail goes through `checked`, and none is made once the device is lost.
class Context {
 public:
  Context(const Implementation& owner, const Adapter& adapter, bool adapter_limits);
  /// Keeps a reference to the user's device.
  Context(const Implementation& owner, wgpu::Device& borrowed);

  [[nodiscard]] wgpu::Device* device() const { return device_.get(); }
  [[nodiscard]] wgpu::Queue* queue() const { return queue_.get(); }
  [[nodiscard]] const wgpu::Limits& limits() const { return limits_; }
  [[nodiscard]] bool has(wgpu::Feature feature) const {
    return api.device_has(device(), implementation.own_name(feature));
  }

  /// Throws what `calls` raise: `memory`, `lost`, or for a validation error `invalid`. With `invalid` as `lost`, any
  /// error loses the device.
  void checked(FailureKind invalid, const std::function<void()>& calls);
  /// The same for calls that only a fault makes fail. It does not wait for a browser's verdict, which takes a trip to
  /// another process: an error that comes late loses the device.
  void checked_in_passing(FailureKind invalid, const std::function<void()>& calls);
  void refuse_if_lost() const;

  [[nodiscard]] wgpu::Handle<wgpu::Buffer> create_buffer(std::int64_t bytes, wgpu::Flags usage);
  /// Sleeps until a buffer that can be mapped has its contents, and copies some. No later work may use it.
  /// Given the submit that fills it, no later one is waited for.
  void read_mapped(wgpu::Buffer& buffer, std::int64_t offset, std::span<std::byte> to,
                   std::optional<wgpu::SubmissionIndex> filler = {});

  const Implementation& implementation;
  const wgpu::Api& api;

 private:
  /// Why the device is lost. The callbacks reach it for as long as the device lives.
  struct Loss {
    void note(std::string_view cause) noexcept;
    template <class Kind>
    static void called_back(wgpu::Device* const*, Kind, wgpu::Text cause, wgpu::UserData* loss, wgpu::UserData*) {
      wgpu::from_user_data<Loss>(loss)->note(formatted("the device is lost: {}", cause.view()));
    }

    std::atomic<bool> happened = false;
    std::mutex mutex;
    std::string reason;
  };

  struct Verdict;

  void adopt(wgpu::Device* device);
  [[nodiscard]] std::shared_ptr<Verdict> in_scopes(const std::function<void()>& calls);
  void throw_if_failed(Verdict& verdict, FailureKind invalid);

  std::shared_ptr<Loss> loss_ = std::make_shared<Loss>();
  wgpu::Handle<wgpu::Device> device_;
  wgpu::Handle<wgpu::Queue> queue_;
  wgpu::Limits limits_;
  std::mutex scopes_mutex_;  // All threads share one stack of error scopes.
};

}  // namespace giz::webgpu
