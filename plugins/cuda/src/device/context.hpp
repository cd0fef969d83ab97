// One GPU's primary context. Every driver call of an open device goes through it.
#pragma once

#include "plugins/common/src/streams/context.hpp"
#include "plugins/cuda/src/device/chip.hpp"
#include "plugins/cuda/src/driver/driver.hpp"

namespace giz::cuda {

/// The primary context is the one that cuBLAS and other libraries use, so memory and streams pass between us and them.
class DeviceContext : public streams::DriverContext<DeviceContext, Driver> {
 public:
  DeviceContext(const plugin::Host& host, Driver started, Chip chip);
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

  /// Makes the context current for good.
  Status enter() noexcept;
  [[nodiscard]] auto entry() const {
    return [set_current = driver().context_set_current, handle = handle_] { set_current(handle); };
  }

  /// How the calls between devices name this one.
  [[nodiscard]] cu::Device ordinal() const { return chip_.device; }
  [[nodiscard]] cu::Context as_peer() const { return handle_; }

  [[nodiscard]] const Chip& chip() const { return chip_; }

 private:
  Chip chip_;
  cu::Context handle_ = nullptr;
};

template <class Handle>
using Owned = streams::Owned<DeviceContext, Handle>;

}  // namespace giz::cuda
