#include "plugins/webgpu/src/driver/library.hpp"

#include "codegen/src/support/system.hpp"
#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/settings.hpp"

namespace giz::webgpu::wgpu {
namespace {

constexpr const char* usual_name = on_windows ? "wgpu_native.dll" : "libwgpu_native.so";

template <class Call>
void bind(const VendorLibrary& library, Call& call) {
  if (!library.bind(call))
    throw_failed(FailureKind::unavailable, "{} has no {}, so it is not wgpu-native {}. Point webgpu.library at that.",
                 library.path(), call.symbol, major_version);
}

}  // namespace

Library::Library(const std::string& path, bool trust_version) {
  const VendorLibrary loaded({path.empty() ? usual_name : path});
  if (!loaded && !path.empty()) refuse_named_library("webgpu.library", loaded.failure());
  if (!loaded)
    throw_failed(FailureKind::unavailable,
                 "wgpu-native is not installed ({}). Install version {}, and if need be point webgpu.library at it.",
                 loaded.failure(), major_version);

  // Its structures change from one major version to the next, so nothing else may be called before this.
  VendorCall<std::uint32_t> get_version = {"wgpuGetVersion"};
  bind(loaded, get_version);
  const std::uint32_t version = get_version();
  const std::string number =
      formatted("{}.{}.{}.{}", version >> 24, version >> 16 & 0xFF, version >> 8 & 0xFF, version & 0xFF);
  if (version == 0 && !trust_version)
    throw_failed(FailureKind::unavailable,
                 "{} was built without a version number. If it is wgpu-native {}, set webgpu.trust_version to on.",
                 loaded.path(), major_version);
  if (version != 0 && version >> 24 != major_version)
    throw_failed(FailureKind::unavailable,
                 "{} is wgpu-native {}, but version {} is needed. Install that, and point webgpu.library at it.",
                 loaded.path(), number, major_version);
  description = formatted("{} is wgpu-native {}", loaded.path(), number);

#define GIZ_BIND(name, ...) bind(loaded, name);
  GIZ_WGPU_CALLS(GIZ_BIND)
#undef GIZ_BIND
}

}  // namespace giz::webgpu::wgpu
