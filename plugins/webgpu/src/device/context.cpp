#include "plugins/webgpu/src/device/context.hpp"

#include <cstring>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/system.hpp"
#include "plugins/common/src/watchdog.hpp"

namespace giz::webgpu {
namespace {

using wgpu::UserData;

/// wgpu-native indents each cause on a line of its own.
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

/// What the error scopes around some calls have caught.
struct Context::Verdict {
  static constexpr wgpu::ErrorFilter filters[] = {wgpu::ErrorFilter::validation, wgpu::ErrorFilter::out_of_memory};

  static void note(wgpu::Status, wgpu::ErrorType caught, wgpu::Text words, UserData* data, UserData*) noexcept {
    const auto verdict = wgpu::taken<std::shared_ptr<Verdict>>(data);
    const std::lock_guard lock(verdict->mutex);
    --verdict->unanswered;
    // A scope that could not be asked has no type, and its device is lost.
    if (caught <= wgpu::ErrorType::none || verdict->type != wgpu::ErrorType::none) return;
    verdict->type = caught;
    verdict->message = without_outer_space(std::string(words.view()));
    if (verdict->if_late) verdict->if_late->note(verdict->message);
  }

  std::vector<wgpu::Future> answers;
  std::mutex mutex;
  std::atomic<std::size_t> unanswered = std::size(filters);
  wgpu::ErrorType type = wgpu::ErrorType::none;
  std::string message;
  std::shared_ptr<Loss> if_late;
};

Context::Context(const Implementation& owner, const Adapter& adapter, bool adapter_limits)
    : implementation(owner), api(owner.api()) {
  UserData* const loss = wgpu::as_user_data(loss_.get());
  adopt(owner.request_device(adapter, adapter_limits,
                             {.on_loss = {.callback = Loss::called_back<wgpu::LossReason>, .first = loss},
                              .on_error = {.callback = Loss::called_back<wgpu::ErrorType>, .first = loss}}));
}

Context::Context(const Implementation& owner, wgpu::Device& borrowed) : implementation(owner), api(owner.api()) {
  if (!owner.takes_borrowed_devices())
    throw_failed(FailureKind::unavailable, "{}, but only a device of wgpu-native can be borrowed.",
                 owner.description());
  api.retain_device(&borrowed);
  adopt(&borrowed);
}

void Context::adopt(wgpu::Device* device) {
  device_ = {device, [loss = loss_, &owner = implementation](wgpu::Device* released) {
               if (!loss->happened || owner.can_release_lost_devices()) owner.api().release_device(released);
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

std::shared_ptr<Context::Verdict> Context::in_scopes(const std::function<void()>& calls) {
  refuse_if_lost();
  auto verdict = std::make_shared<Verdict>();
  std::exception_ptr thrown;
  const std::lock_guard lock(scopes_mutex_);
  for (const wgpu::ErrorFilter filter : Verdict::filters) api.push_scope(device(), filter);
  try {
    calls();
  } catch (...) {
    thrown = std::current_exception();
  }
  while (verdict->answers.size() < std::size(Verdict::filters))
    verdict->answers.push_back(api.pop_scope(device(), {.callback = Verdict::note, .first = wgpu::given(verdict)}));
  if (thrown) std::rethrow_exception(thrown);
  return verdict;
}

void Context::throw_if_failed(Verdict& verdict, FailureKind invalid) {
  const std::lock_guard lock(verdict.mutex);
  verdict.if_late = loss_;
  if (verdict.type == wgpu::ErrorType::none) return refuse_if_lost();

  // wgpu-native files a lost device, and at times a lack of memory, under validation.
  const std::string& message = verdict.message;
  if (invalid == FailureKind::lost || message.ends_with("device is lost")) loss_->note(message);
  refuse_if_lost();
  const bool lacks_memory = verdict.type == wgpu::ErrorType::out_of_memory || message.ends_with("memory left.");
  throw Failed(lacks_memory ? FailureKind::memory : invalid, message);
}

void Context::checked(FailureKind invalid, const std::function<void()>& calls) {
  const std::shared_ptr<Verdict> verdict = in_scopes(calls);
  for (const wgpu::Future answer : verdict->answers)
    if (verdict->unanswered > 0) implementation.wait(*device(), {answer});
  throw_if_failed(*verdict, invalid);
}

void Context::checked_in_passing(FailureKind invalid, const std::function<void()>& calls) {
  throw_if_failed(*in_scopes(calls), invalid);
}

wgpu::Handle<wgpu::Buffer> Context::create_buffer(std::int64_t bytes, wgpu::Flags usage) {
  const wgpu::BufferDescriptor descriptor = {.usage = usage, .size = static_cast<std::uint64_t>(bytes)};
  wgpu::Handle<wgpu::Buffer> buffer;
  checked(FailureKind::driver,
          [&] { buffer = wgpu::own(api.create_buffer(device(), &descriptor), api.release_buffer); });
  return buffer;
}

void Context::read_mapped(wgpu::Buffer& buffer, std::int64_t offset, std::span<std::byte> to,
                          std::optional<wgpu::SubmissionIndex> filler) {
  // Any thread that polls the device may run the callback, and after a failure it may run late.
  using Outcome = std::shared_ptr<std::atomic<wgpu::Status>>;
  constexpr wgpu::Status pending = {};
  const Outcome outcome = std::make_shared<std::atomic<wgpu::Status>>(pending);
  const auto note = [](wgpu::Status status, wgpu::Text, UserData* data, UserData*) noexcept {
    *wgpu::taken<Outcome>(data) = status;
  };
  const auto size = static_cast<std::size_t>(round_up(offset + std::ssize(to), 4));
  Awaited mapping = {.submission = filler};
  checked_in_passing(FailureKind::lost, [&] {
    mapping.future =
        api.map_buffer(&buffer, wgpu::map_to_read, 0, size, {.callback = note, .first = wgpu::given(outcome)});
  });
  while (*outcome == pending) {
    refuse_if_lost();
    implementation.wait(*device(), mapping);
  }
  if (*outcome != wgpu::Status::success) loss_->note("the device is lost: a result could not be mapped");
  checked_in_passing(FailureKind::lost, [&] {
    const std::byte* const mapped = api.mapped_range(&buffer, 0, size);
    if (mapped != nullptr) std::memcpy(to.data(), mapped + offset, to.size());
    api.unmap_buffer(&buffer);
    if (mapped == nullptr) throw_failed(FailureKind::memory, "the host has no room to map {} bytes", size);
  });
}

}  // namespace giz::webgpu
