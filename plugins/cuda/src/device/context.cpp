#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

DeviceContext::DeviceContext(const plugin::Host& host, Driver started, Chip chip)
    : DriverContext(host, std::move(started)), chip_(std::move(chip)) {
  driver().check(driver().context_retain, &handle_, chip_.device);
}

DeviceContext::~DeviceContext() {
  if (!in_forked_child()) driver().context_release(chip_.device);
}

DeviceContext::Scope::Scope(DeviceContext& context) : driver_(context.driver()) {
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
    check(driver().context_set_current, handle_);
  });
}

}  // namespace giz::cuda
