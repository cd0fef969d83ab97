#include "plugins/webgpu/src/driver/native/libraries.hpp"

#include <map>
#include <mutex>

#include "codegen/src/support/system.hpp"

namespace giz::webgpu {
namespace {

VendorLibrary find_library(const std::string& path) {
  if (!path.empty()) return VendorLibrary({path});
  if (on_windows) return VendorLibrary({"wgpu_native.dll", "webgpu_dawn.dll"});
  return VendorLibrary({"libwgpu_native.so", "libwebgpu_dawn.so"});
}

std::unique_ptr<Implementation> load_anew(const Options& options) {
  const VendorLibrary library = find_library(options.library);
  if (!library && !options.library.empty()) refuse_named_library("webgpu.library", library.failure());
  if (!library)
    throw_failed(FailureKind::unavailable,
                 "neither wgpu-native nor Dawn is installed ({}). Install wgpu-native {} or Dawn, and if need be point "
                 "webgpu.library at it.",
                 library.failure(), wgpu_native_version);
  if (auto known = as_wgpu_native(library, options.trust_version)) return known;
  if (auto known = as_dawn(library)) return known;
  throw_failed(FailureKind::unavailable,
               "{} has no wgpuGetVersion and no wgpuDeviceTick, so it is neither wgpu-native nor Dawn. Point "
               "webgpu.library at one of those.",
               library.path());
}

}  // namespace

const Implementation& Implementation::load(const Options& options) {
  struct Loaded {
    std::mutex mutex;
    std::map<std::pair<std::string, bool>, std::unique_ptr<Implementation>> by_options;
  };
  static auto& loaded = *new Loaded;  // Devices may outlive the statics.
  const std::lock_guard lock(loaded.mutex);
  std::unique_ptr<Implementation>& known = loaded.by_options[{options.library, options.trust_version}];
  if (!known) known = load_anew(options);
  return *known;
}

wgpu::Api standard_calls(const VendorLibrary& library, std::string_view wanted) {
  wgpu::Api api;
#define GIZ_BIND(name, ...) require_call(library, api.name, wanted);
  GIZ_WGPU_CALLS(GIZ_BIND)
  GIZ_WGPU_LIBRARY_CALLS(GIZ_BIND)
#undef GIZ_BIND
  return api;
}

std::string vulkan_advice() {
  return formatted("Install the Vulkan loader ({}) and the GPU's Vulkan driver.",
                   on_windows ? "vulkan-1.dll" : "libvulkan.so.1");
}

}  // namespace giz::webgpu
