#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

DeviceContext::DeviceContext(const plugin::Host& host, Driver driver, Chip chip)
    : log_(host.log), driver_(std::move(driver)), chip_(std::move(chip)) {
  driver_.check(driver_.context_retain, &handle_, chip_.device);
}

DeviceContext::~DeviceContext() {
  if (!in_forked_child()) driver_.context_release(chip_.device);
}

DeviceContext::Scope::Scope(DeviceContext& context) : driver_(context.driver_) {
  cu::Context current = nullptr;
  context.check(driver_.context_get_current, &current);
  if (current == context.handle_) return;
  context.check(driver_.context_set_current, context.handle_);
  displaced_ = current;
}

DeviceContext::Scope::~Scope() {
  if (displaced_ != nullptr) driver_.context_set_current(displaced_);
}

Status DeviceContext::enter() noexcept {
  return as_status([&] {
    require_usable();
    check(driver_.context_set_current, handle_);
  });
}

Failed DeviceContext::failure(const char* symbol, cu::Result result) {
  Failed failed = driver_.failure(symbol, result);
  if (failed.kind != FailureKind::lost) return failed;
  std::call_once(first_loss_, [&] {
    loss_.emplace(failed.kind, formatted("{} Only a new process can use this GPU again.", failed.what()), failed.call,
                  failed.code);
    is_lost_.store(true, std::memory_order_release);
  });
  return *loss_;
}

void DeviceContext::require_usable() const {
  if (in_forked_child()) [[unlikely]]
    throw fork_failure(FailureKind::usage);
  if (is_lost_.load(std::memory_order_acquire)) [[unlikely]]
    throw Failed(*loss_);
}

}  // namespace giz::cuda
