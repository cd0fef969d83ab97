// wgpu-native. It has no futures: requests are answered before their calls return, and the rest as a device is polled.
#include "plugins/webgpu/src/driver/native/libraries.hpp"

namespace giz::webgpu {
namespace wgpu {
namespace {

struct NativeCalls {
  GIZ_WGPU_NATIVE_CALLS(GIZ_DECLARE_WGPU_CALL)
};

}  // namespace
}  // namespace wgpu

namespace {

// Any flag replaces the default ones, with which every device would compile a checker for indirect dispatches.
constexpr wgpu::InstanceExtras only_vulkan = {.backends = wgpu::vulkan_backend, .flags = wgpu::discard_labels};

class WgpuNative final : public Implementation {
 public:
  WgpuNative(const wgpu::Api& standard, const wgpu::NativeCalls& own, std::string name)
      : Implementation(standard, std::move(name), {.next = &only_vulkan.chain}), own_(own) {}

  [[nodiscard]] std::vector<Adapter> find_adapters() const override {
    std::vector<wgpu::Adapter*> handles(own_.list_adapters(instance(), nullptr, nullptr));
    if (handles.empty()) throw_failed(FailureKind::unavailable, "wgpu-native finds no adapter. {}", vulkan_advice());
    own_.list_adapters(instance(), nullptr, handles.data());
    std::vector<Adapter> adapters;
    for (wgpu::Adapter* const handle : handles)
      if (handle != nullptr) adapters.push_back(describe_adapter(api(), *handle));
    return adapters;
  }

  [[nodiscard]] wgpu::Feature own_name(wgpu::Feature feature) const override {
    return feature == wgpu::Feature::subgroups ? wgpu::Feature::wgpu_subgroups : feature;
  }
  [[nodiscard]] bool takes_borrowed_devices() const override { return true; }
  /// The last release waits for the device, and aborts if that fails.
  [[nodiscard]] bool can_release_lost_devices() const override { return false; }

  [[nodiscard]] wgpu::ShaderModule* create_module(wgpu::Device& device, std::string_view wgsl) const override {
    // Its compiler has subgroups, but refuses the directive that the standard wants for them.
    constexpr std::string_view directive = "\nenable subgroups;";
    std::string text(wgsl);
    if (const std::size_t at = text.find(directive); at != std::string::npos) text.erase(at + 1, directive.size() - 1);
    const wgpu::WgslSource source = {.code = wgpu::Text::of(text)};
    const wgpu::PlainDescriptor descriptor = {.next = &source.chain};
    // By default every loop would also count its turns in 64 bits, so that the compiler knows it to end.
    // The bounds stay checked, since a fault of the GPU would make the library abort.
    return own_.create_trusted_module(&device, &descriptor, wgpu::bounds_checks);
  }

  [[nodiscard]] std::optional<wgpu::SubmissionIndex> submit(wgpu::Queue& queue,
                                                            wgpu::CommandBuffer& commands) const override {
    wgpu::CommandBuffer* const only = &commands;
    return own_.submit_for_index(&queue, 1, &only);
  }

  void poll(wgpu::Device& device) const override { own_.poll(&device, 0, nullptr); }
  void wait(wgpu::Device& device, const Awaited& awaited) const override {
    own_.poll(&device, 1, awaited.submission ? &*awaited.submission : nullptr);
  }
  [[nodiscard]] double nanoseconds_in_tick(wgpu::Queue& queue) const override { return own_.timestamp_period(&queue); }

 private:
  void await_answer(wgpu::Future /*future*/) const override {}

  wgpu::NativeCalls own_;
};

}  // namespace

std::unique_ptr<Implementation> as_wgpu_native(const VendorLibrary& library, bool trust_version) {
  VendorCall<std::uint32_t> get_version = {"wgpuGetVersion"};
  if (!library.bind(get_version)) return nullptr;
  const std::uint32_t version = get_version();
  const std::string description = formatted("{} is wgpu-native {}.{}.{}.{}", library.path(), version >> 24,
                                            version >> 16 & 0xFF, version >> 8 & 0xFF, version & 0xFF);
  if (version == 0 && !trust_version)
    throw_failed(FailureKind::unavailable,
                 "{} was built without a version number. If it is wgpu-native {}, set webgpu.trust_version to on.",
                 library.path(), wgpu_native_version);
  if (version != 0 && version >> 24 != wgpu_native_version)
    throw_failed(FailureKind::unavailable,
                 "{}, but version {} is needed. Install that, and point webgpu.library at it.", description,
                 wgpu_native_version);

  const std::string wanted = formatted("wgpu-native {}", wgpu_native_version);
  const wgpu::Api standard = standard_calls(library, wanted);
  wgpu::NativeCalls own;
#define GIZ_BIND(name, ...) require_call(library, own.name, wanted);
  GIZ_WGPU_NATIVE_CALLS(GIZ_BIND)
#undef GIZ_BIND
  return std::make_unique<WgpuNative>(standard, own, description);
}

}  // namespace giz::webgpu
