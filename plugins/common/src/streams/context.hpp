// The frame of every call to a driver with streams and events, as CUDA and HIP are.
//
// The templates of this folder take a plugin's `Context`, which derives from DriverContext and adds:
//   Scope     makes the device current on this thread while it lives
//   enter()   does so for good
//   entry()   gives a function that does the same, and may outlive the context
// Its `Driver` is a table of VendorCalls under the names that are used here. It also gives their types (Result,
// Address, Stream, Event, those of graphs) and flags, `poll(event)`, `failure(symbol, result)` and
// `fork_failure(kind)`.
#pragma once

#include <giz/plugin/entry.hpp>

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/fork.hpp"
#include "plugins/common/src/library.hpp"

namespace giz::streams {

template <class Context, class CallTable>
class DriverContext {
 public:
  using Driver = CallTable;
  using Result = typename Driver::Result;

  /// The frame of every call from the core: refuses a forked child and a lost device, then runs `body` in a Scope.
  template <class F>
  Status run(F&& body) noexcept {
    return as_status([&] {
      require_usable();
      const typename Context::Scope scope(static_cast<Context&>(*this));
      body();
    });
  }

  template <class... Parameters, class... Arguments>
  void check(const VendorCall<Result, Parameters...>& call, Arguments... arguments) {
    if (const Result result = call(arguments...); result != Result::success) [[unlikely]]
      throw failure(call.symbol, result);
  }

  /// The first sticky error marks the device lost, and stands for every later one.
  [[nodiscard]] Failed failure(const char* symbol, Result result) {
    Failed failed = driver_.failure(symbol, result);
    if (failed.kind != FailureKind::lost) return failed;
    std::call_once(first_loss_, [&] {
      loss_.emplace(failed.kind, formatted("{} Only a new process can use this GPU again.", failed.what()), failed.call,
                    failed.code);
      is_lost_.store(true, std::memory_order_release);
    });
    return *loss_;
  }

  /// Runs what a destructor has to do. It is skipped in a forked child, and a failure is at most a warning.
  template <class F>
  void clean_up(F&& body) noexcept {
    if (in_forked_child()) return;
    try {
      const typename Context::Scope scope(static_cast<Context&>(*this));
      body();
    } catch (const std::exception& error) {
      if (!is_lost_.load(std::memory_order_acquire)) log(plugin::LogLevel::warning, error.what());
    }
  }

  void log(plugin::LogLevel level, const char* message) const noexcept { log_(level, message); }
  [[nodiscard]] const Driver& driver() const { return driver_; }

 protected:
  void require_usable() const {
    if (in_forked_child()) [[unlikely]]
      throw Driver::fork_failure(FailureKind::usage);
    if (is_lost_.load(std::memory_order_acquire)) [[unlikely]]
      throw Failed(*loss_);
  }

 private:
  friend Context;
  DriverContext(const plugin::Host& host, Driver driver) : log_(host.log), driver_(std::move(driver)) {}

  decltype(plugin::Host::log) log_;
  Driver driver_;

  std::once_flag first_loss_;
  std::optional<Failed> loss_;
  std::atomic<bool> is_lost_ = false;
};

/// While a user's stream is captured in the usual mode, allocating, freeing and waiting for any event are errors unless
/// the thread says that it has nothing to do with the capture.
template <class Context>
class BesideCaptures {
 public:
  explicit BesideCaptures(Context& context) : call_(context.driver().exchange_capture_mode) {
    if (call_) call_(&mode_);
  }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;
  ~BesideCaptures() {
    if (call_) call_(&mode_);
  }

 private:
  using Mode = typename Context::Driver::CaptureMode;
  const VendorCall<typename Context::Result, Mode*>& call_;
  Mode mode_ = Mode::relaxed;
};

/// A driver object that is given back when this goes.
template <class Context, class Handle>
class Owned {
 public:
  using Release = VendorCall<typename Context::Result, Handle>;

  Owned() = default;
  Owned(Context& context, const Release& release, Handle handle)
      : context_(&context), release_(&release), handle_(handle) {}
  Owned(Owned&& other) noexcept { swap(other); }
  Owned& operator=(Owned other) noexcept {
    swap(other);
    return *this;
  }
  ~Owned() {
    if (handle_ == Handle{}) return;
    context_->clean_up([&] {
      const BesideCaptures<Context> beside(*context_);
      context_->check(*release_, handle_);
    });
  }

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  void swap(Owned& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(release_, other.release_);
    std::swap(handle_, other.handle_);
  }

  Context* context_ = nullptr;
  const Release* release_ = nullptr;
  Handle handle_ = {};
};

/// Calls `create`, whose first parameter receives the object.
template <class Context, class Result, class Handle, class... Parameters, class... Arguments>
[[nodiscard]] Owned<Context, Handle> make_owned(Context& context,
                                                const VendorCall<Result, Handle*, Parameters...>& create,
                                                const VendorCall<Result, Handle>& release, Arguments... arguments) {
  const BesideCaptures<Context> beside(context);
  Handle handle = {};
  context.check(create, &handle, arguments...);
  return {context, release, handle};
}

}  // namespace giz::streams
