#include "plugins/webgpu/src/driver/implementation.hpp"

#include "plugins/common/src/failure.hpp"

namespace giz::webgpu {
namespace {

/// To a request for an adapter or a device.
template <class Object>
struct Answer {
  static void note(wgpu::Status status, Object* given, wgpu::Text message, wgpu::UserData* answer,
                   wgpu::UserData*) noexcept {
    *wgpu::from_user_data<Answer>(answer) = {status == wgpu::Status::success ? given : nullptr,
                                             std::string(message.view())};
  }

  Object* object = nullptr;
  std::string refusal = {};
};

}  // namespace

Implementation::Implementation(const wgpu::Api& api, std::string description, const wgpu::InstanceDescriptor& instance)
    : api_(api), description_(std::move(description)), instance_(api.create_instance(&instance)) {
  if (instance_ == nullptr) throw_failed(FailureKind::unavailable, "{}, and gives no instance", description_);
}

std::vector<Adapter> Implementation::request_adapters(wgpu::AdapterOptions options, std::string_view advice) const {
  const auto request = [&](wgpu::Power power) {
    Answer<wgpu::Adapter> answer;
    options.power = power;
    await_answer(
        api_.request_adapter(instance_, &options, {.callback = answer.note, .first = wgpu::as_user_data(&answer)}));
    if (answer.object == nullptr) throw_failed(FailureKind::unavailable, "{} {}", answer.refusal, advice);
    return describe_adapter(api_, *answer.object);
  };
  Adapter fastest = request(wgpu::Power::high), thriftiest = request(wgpu::Power::low);
  if (fastest.name == thriftiest.name) return {fastest};
  // A browser does not say which is which.
  if (fastest.type == wgpu::AdapterType::unknown) fastest.type = wgpu::AdapterType::discrete;
  if (thriftiest.type == wgpu::AdapterType::unknown) thriftiest.type = wgpu::AdapterType::integrated;
  return {fastest, thriftiest};
}

wgpu::Device* Implementation::request_device(const Adapter& adapter, bool adapter_limits,
                                             wgpu::DeviceDescriptor descriptor) const {
  using enum wgpu::Feature;
  std::vector<wgpu::Feature> features(descriptor.features, descriptor.features + descriptor.feature_count);
  for (const wgpu::Feature feature : {timestamps, shader_f16, subgroups}) features.push_back(own_name(feature));
  std::erase_if(features, [&](wgpu::Feature feature) { return !api_.adapter_has(adapter.handle, feature); });
  descriptor.feature_count = features.size();
  descriptor.features = features.data();
  wgpu::Limits limits;
  if (adapter_limits && api_.adapter_limits(adapter.handle, &limits) == wgpu::Status::success) {
    limits.immediate_bytes = 0;  // They are a feature that is not asked for.
    descriptor.limits = &limits;
  }

  Answer<wgpu::Device> answer;
  await_answer(api_.request_device(adapter.handle, &descriptor,
                                   {.callback = answer.note, .first = wgpu::as_user_data(&answer)}));
  if (answer.object == nullptr)
    throw_failed(FailureKind::driver, "{} gives no device: {}", adapter.name, answer.refusal);
  return answer.object;
}

wgpu::ShaderModule* Implementation::create_module(wgpu::Device& device, std::string_view wgsl) const {
  const wgpu::WgslSource source = {.code = wgpu::Text::of(wgsl)};
  const wgpu::PlainDescriptor descriptor = {.next = &source.chain};
  return api_.create_module(&device, &descriptor);
}

std::optional<wgpu::SubmissionIndex> Implementation::submit(wgpu::Queue& queue, wgpu::CommandBuffer& commands) const {
  wgpu::CommandBuffer* const only = &commands;
  api_.submit(&queue, 1, &only);
  return std::nullopt;
}

void Implementation::poll(wgpu::Device& /*device*/) const { api_.process_events(instance_); }

void Implementation::wait(wgpu::Device& /*device*/, const Awaited& awaited) const { await_answer(awaited.future); }

void Implementation::await_answer(wgpu::Future future) const {
  wgpu::FutureWait wait = {future};
  if (api_.wait_any(instance_, 1, &wait, UINT64_MAX) != wgpu::Status::success)
    throw_failed(FailureKind::lost, "{}, and could not wait for an answer", description_);
}

}  // namespace giz::webgpu
