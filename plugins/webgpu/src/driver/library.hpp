// wgpu-native: found, held to one version, and as a table of calls.
#pragma once

#include <memory>
#include <string>

#include "plugins/common/src/library.hpp"
#include "plugins/webgpu/src/driver/wgpu_abi.hpp"

namespace giz::webgpu::wgpu {

struct Library {
  /// `path` is the user's choice, or empty for the installed one. A build that does not know its version is taken only
  /// if `trust_version`. Throws `unavailable`.
  Library(const std::string& path, bool trust_version);

  /// Its file and version.
  std::string description;

#define GIZ_DECLARE(name, symbol, ...) VendorCall<__VA_ARGS__> name = {#symbol};
  GIZ_WGPU_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
};

/// One reference to an object of the library's.
template <class T>
using Handle = std::shared_ptr<T>;

template <class T>
[[nodiscard]] Handle<T> own(T* object, const VendorCall<void, T*>& release) {
  return object == nullptr ? Handle<T>() : Handle<T>(object, release.function);
}

template <class T>
[[nodiscard]] UserData* as_user_data(T* object) {
  return reinterpret_cast<UserData*>(object);
}

template <class T>
[[nodiscard]] T* from_user_data(UserData* data) {
  return reinterpret_cast<T*>(data);
}

}  // namespace giz::webgpu::wgpu
