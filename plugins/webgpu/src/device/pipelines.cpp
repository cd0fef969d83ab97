#include "plugins/webgpu/src/device/pipelines.hpp"

#include "codegen/src/support/integers.hpp"
#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu {

const Layout& Pipelines::layout_for(const Signature& signature) {
  const std::lock_guard lock(mutex_);
  if (const auto known = layouts_.find(signature); known != layouts_.end()) return known->second;

  std::vector<wgpu::LayoutEntry> entries = {{.type = wgpu::BindingType::uniform,
                                             .has_dynamic_offset = 1,
                                             .least_bytes = static_cast<std::uint64_t>(signature.argument_bytes)}};
  for (ir::Id parameter = 0; parameter < signature.uses.size(); ++parameter) {
    const Use use = signature.uses[parameter];
    if (use == Use::none) continue;
    entries.push_back({.binding = wgsl::binding_of(parameter),
                       .type = use == Use::write ? wgpu::BindingType::storage : wgpu::BindingType::read_only_storage,
                       .least_bytes = 16});
  }
  const wgpu::Api& api = context_.api;
  Layout layout = {signature, {}, {}};
  context_.checked(FailureKind::compile, [&] {
    const wgpu::ListDescriptor<wgpu::LayoutEntry> bindings = {.count = entries.size(), .items = entries.data()};
    wgpu::BindGroupLayout* const group = api.create_group_layout(context_.device(), &bindings);
    layout.of_group = wgpu::own(group, api.release_group_layout);
    const wgpu::PipelineLayoutDescriptor groups = {{.count = 1, .items = &group}};
    layout.of_pipeline = wgpu::own(api.create_layout(context_.device(), &groups), api.release_layout);
  });
  return layouts_.emplace(signature, std::move(layout)).first->second;
}

Pipeline Pipelines::build(std::string_view wgsl, Signature signature) {
  // In coarse steps, so that more kernels share a layout, and with it their bind groups.
  signature.argument_bytes = round_up(signature.argument_bytes, 256);
  if (const auto most =
          static_cast<std::int64_t>(std::min<std::uint64_t>(context_.limits().uniform_binding_bytes, 65536));
      signature.argument_bytes > most)
    throw_failed(FailureKind::unavailable, "a kernel's scalars take {} bytes, but the device's limit is {}",
                 signature.argument_bytes, most);
  Pipeline pipeline = {&layout_for(signature)};

  const wgpu::Api& api = context_.api;
  wgpu::Handle<wgpu::ShaderModule> module;
  context_.checked(FailureKind::compile, [&] {
    module = wgpu::own(context_.implementation.create_module(*context_.device(), wgsl), api.release_module);
  });
  context_.checked(FailureKind::compile, [&] {
    const wgpu::PipelineDescriptor descriptor = {
        .layout = pipeline.layout->of_pipeline.get(), .module = module.get(), .entry = wgpu::Text::of("main")};
    pipeline.handle = wgpu::own(api.create_pipeline(context_.device(), &descriptor), api.release_pipeline);
  });
  ++built_;
  return pipeline;
}

}  // namespace giz::webgpu
