// One GPU of the runtime. Every HIP call of an open device goes through it.
#pragma once

#include "plugins/common/src/streams/context.hpp"
#include "plugins/hip/src/device/chip.hpp"

namespace giz::hip {

class DeviceContext : public streams::DriverContext<DeviceContext, Driver> {
 public:
  DeviceContext(const plugin::Host& host, Driver started, Chip chip)
      : DriverContext(host, std::move(started)), chip_(std::move(chip)) {}

  /// Makes the GPU this thread's current one while it lives. The user's own HIP calls then find theirs again.
  class Scope {
   public:
    explicit Scope(DeviceContext& context) : context_(context) {
      context.check(context.driver().device_get_current, &previous_);
      if (previous_ != context.chip_.index) context.check(context.driver().device_set_current, context.chip_.index);
    }
    ~Scope() {
      if (previous_ != context_.chip_.index) context_.driver().device_set_current(previous_);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const DeviceContext& context_;
    int previous_ = 0;
  };

  /// Makes the GPU current for good.
  Status enter() noexcept {
    return as_status([&] {
      require_usable();
      check(driver().device_set_current, chip_.index);
    });
  }

  [[nodiscard]] auto entry() const {
    return [set_current = driver().device_set_current, index = chip_.index] { set_current(index); };
  }

  /// How the calls between devices name this one.
  [[nodiscard]] int ordinal() const { return chip_.index; }
  [[nodiscard]] int as_peer() const { return chip_.index; }

  [[nodiscard]] const Chip& chip() const { return chip_; }

 private:
  Chip chip_;
};

template <class Handle>
using Owned = streams::Owned<DeviceContext, Handle>;

}  // namespace giz::hip
