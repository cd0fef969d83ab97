// One GPU's primary context. Every driver call of an open device goes through it.
#pragma once

#include <giz/plugin/entry.hpp>

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "plugins/cuda/src/device/chip.hpp"
#include "plugins/cuda/src/driver/driver.hpp"

namespace giz::cuda {

/// The primary context is the one that cuBLAS and other libraries use, so memory and streams pass between us and them.
class DeviceContext {
 public:
  DeviceContext(const plugin::Host& host, Driver driver, Chip chip);
  ~DeviceContext();
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;

  /// Makes the context current while it lives. If the thread had another, that one comes back. If it had none, ours
  /// stays, which spares later calls the switch.
  class Scope {
   public:
    explicit Scope(DeviceContext& context);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Driver& driver_;
    cu::Context displaced_ = nullptr;
  };

  /// The frame of every call from the core: refuses a forked child and a lost device, then runs `body` in a Scope.
  template <class F>
  Status run(F&& body) noexcept {
    return as_status([&] {
      require_usable();
      const Scope scope(*this);
      body();
    });
  }

  /// Makes the context current for good.
  Status enter() noexcept;

  template <class... Parameters, class... Arguments>
  void check(const VendorCall<cu::Result, Parameters...>& call, Arguments... arguments) {
    if (const cu::Result result = call(arguments...); result != cu::Result::success) [[unlikely]]
      throw failure(call.symbol, result);
  }

  /// The first sticky error marks the device lost, and stands for every later one.
  [[nodiscard]] Failed failure(const char* symbol, cu::Result result);

  /// Runs what a destructor has to do. It is skipped in a forked child, and a failure is at most a warning.
  template <class F>
  void clean_up(F&& body) noexcept {
    if (in_forked_child()) return;
    try {
      const Scope scope(*this);
      body();
    } catch (const std::exception& error) {
      if (!is_lost_.load(std::memory_order_acquire)) log(plugin::LogLevel::warning, error.what());
    }
  }

  void log(plugin::LogLevel level, const char* message) const noexcept { log_(level, message); }
  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] const Chip& chip() const { return chip_; }

 private:
  void require_usable() const;

  decltype(plugin::Host::log) log_;
  Driver driver_;
  Chip chip_;
  cu::Context handle_ = nullptr;

  std::once_flag first_loss_;
  std::optional<Failed> loss_;
  std::atomic<bool> is_lost_ = false;
};

/// A driver object that is given back when this goes.
template <class Handle>
class Owned {
 public:
  using Release = VendorCall<cu::Result, Handle>;

  Owned() = default;
  Owned(DeviceContext& context, const Release& release, Handle handle)
      : context_(&context), release_(&release), handle_(handle) {}
  Owned(Owned&& other) noexcept { swap(other); }
  Owned& operator=(Owned other) noexcept {
    swap(other);
    return *this;
  }
  ~Owned() {
    if (handle_ != Handle{}) context_->clean_up([&] { context_->check(*release_, handle_); });
  }

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  void swap(Owned& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(release_, other.release_);
    std::swap(handle_, other.handle_);
  }

  DeviceContext* context_ = nullptr;
  const Release* release_ = nullptr;
  Handle handle_ = {};
};

/// Calls `create`, whose first parameter receives the object.
template <class Handle, class... Parameters, class... Arguments>
[[nodiscard]] Owned<Handle> make_owned(DeviceContext& context,
                                       const VendorCall<cu::Result, Handle*, Parameters...>& create,
                                       const VendorCall<cu::Result, Handle>& release, Arguments... arguments) {
  Handle handle = {};
  context.check(create, &handle, arguments...);
  return {context, release, handle};
}

}  // namespace giz::cuda
