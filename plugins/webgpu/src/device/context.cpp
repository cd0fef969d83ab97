#include "plugins/webgpu/src/device/context.hpp"

#include <cstring>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/system.hpp"
#include "plugins/common/src/watchdog.hpp"

namespace giz::webgpu {
namespace {

using wgpu::UserData;

struct Caught {
  wgpu::ErrorType type = wgpu::ErrorType::none;
  std::string message = {};
};

/// Catches the errors of one kind for as long as it lives, unless an earlier one is in `caught`.
class Scope {
 public:
  Scope(const Context& context, wgpu::ErrorFilter filter, Caught& caught) : context_(context), caught_(caught) {
    context.api.push_scope(context.device(), filter);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { context_.api.pop_scope(context_.device(), {.callback = note, .first = wgpu::as_user_data(&caught_)}); }

 private:
  static void note(wgpu::Status, wgpu::ErrorType type, wgpu::Text message, UserData* data, UserData*) noexcept {
    Caught& caught = *wgpu::from_user_data<Caught>(data);
    if (caught.type == wgpu::ErrorType::none) caught = {type, std::string(message.view())};
  }

  const Context& context_;
  Caught& caught_;
};

/// The library indents each cause on a line of its own.
std::string without_outer_space(std::string text) {
  text.erase(text.find_last_not_of(" \n") + 1);
  return text.erase(0, text.find_first_not_of(" \n"));
}

}  // namespace

void Context::Loss::note(std::string_view cause) noexcept {
  const std::lock_guard lock(mutex);
  if (!happened) reason = cause;
  happened = true;
}

Context::Context(const wgpu::Library& library, const Adapter& adapter, bool adapter_limits) : api(library) {
  UserData* const loss = wgpu::as_user_data(loss_.get());
  adopt(request_device(api, adapter, adapter_limits,
                       {.on_loss = {.callback = Loss::called_back<wgpu::LossReason>, .first = loss},
                        .on_error = {.callback = Loss::called_back<wgpu::ErrorType>, .first = loss}}));
}

Context::Context(const wgpu::Library& library, wgpu::Device& borrowed) : api(library) {
  api.retain_device(&borrowed);
  adopt(&borrowed);
}

void Context::adopt(wgpu::Device* device) {
  // The last release waits for the device, and aborts if that fails. So a lost one is left alone.
  device_ = {device, [loss = loss_, release = api.release_device](wgpu::Device* released) {
               if (!loss->happened) release(released);
             }};
  queue_ = wgpu::own(api.get_queue(device), api.release_queue);
  if (api.device_limits(device, &limits_) != wgpu::Status::success)
    throw_failed(FailureKind::driver, "the device does not tell its limits");
}

void Context::refuse_if_lost() const {
  if (!loss_->happened) return;
  const std::lock_guard lock(loss_->mutex);
  throw Failed(FailureKind::lost,
               on_windows ? formatted("{}. {}.", loss_->reason, windows_watchdog_advice) : loss_->reason);
}

void Context::checked(FailureKind invalid, const std::function<void()>& calls) {
  refuse_if_lost();
  Caught caught;
  {
    const std::lock_guard lock(scopes_mutex_);
    const Scope validation(*this, wgpu::ErrorFilter::validation, caught);
    const Scope memory(*this, wgpu::ErrorFilter::out_of_memory, caught);
    calls();
  }
  if (caught.type == wgpu::ErrorType::none) return refuse_if_lost();

  // The library files a lost device, and at times a lack of memory, under validation.
  const std::string message = without_outer_space(caught.message);
  if (invalid == FailureKind::lost || message.ends_with("device is lost")) loss_->note(message);
  refuse_if_lost();
  const bool lacks_memory = caught.type == wgpu::ErrorType::out_of_memory || message.ends_with("memory left.");
  throw Failed(lacks_memory ? FailureKind::memory : invalid, message);
}

wgpu::Handle<wgpu::Buffer> Context::create_buffer(std::int64_t bytes, wgpu::Flags usage) {
  const wgpu::BufferDescriptor descriptor = {.usage = usage, .size = static_cast<std::uint64_t>(bytes)};
  wgpu::Handle<wgpu::Buffer> buffer;
  checked(FailureKind::driver,
          [&] { buffer = wgpu::own(api.create_buffer(device(), &descriptor), api.release_buffer); });
  return buffer;
}

void Context::read_mapped(wgpu::Buffer& buffer, std::int64_t offset, std::int64_t bytes, std::byte* to) {
  // Any thread that polls the device may run the callback, and after a failure it may run late.
  using Outcome = std::shared_ptr<std::atomic<wgpu::Status>>;
  constexpr wgpu::Status pending = {};
  const Outcome outcome = std::make_shared<std::atomic<wgpu::Status>>(pending);
  const auto note = [](wgpu::Status status, wgpu::Text, UserData* data, UserData*) noexcept {
    const std::unique_ptr<Outcome> held(wgpu::from_user_data<Outcome>(data));
    **held = status;
  };
  const auto size = static_cast<std::size_t>(round_up(offset + bytes, 4));
  checked(FailureKind::lost, [&] {
    api.map_buffer(&buffer, wgpu::map_to_read, 0, size,
                   {.callback = note, .first = wgpu::as_user_data(new Outcome(outcome))});
  });
  while (*outcome == pending) {
    refuse_if_lost();
    api.poll(device(), 1, nullptr);
  }
  if (*outcome != wgpu::Status::success) loss_->note("a result could not be mapped");
  checked(FailureKind::lost, [&] {
    std::memcpy(to, api.mapped_range(&buffer, 0, size) + offset, static_cast<std::size_t>(bytes));
    api.unmap_buffer(&buffer);
  });
}

}  // namespace giz::webgpu
