// The calls of webgpu.h as a table, and references to its objects.
#pragma once

#include <memory>

#include "plugins/common/src/library.hpp"
#include "plugins/webgpu/src/driver/wgpu_abi.hpp"

#define GIZ_DECLARE_WGPU_CALL(name, symbol, ...) VendorCall<__VA_ARGS__> name = {#symbol};

namespace giz::webgpu::wgpu {

struct Api {
  GIZ_WGPU_CALLS(GIZ_DECLARE_WGPU_CALL)
  GIZ_WGPU_LIBRARY_CALLS(GIZ_DECLARE_WGPU_CALL)
};

/// One reference to an object of the implementation's.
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

/// For a callback that is called once, and may be called after its caller is gone. It passes the data to `taken`.
template <class T>
[[nodiscard]] UserData* given(T value) {
  return as_user_data(new T(std::move(value)));
}

template <class T>
[[nodiscard]] T taken(UserData* data) {
  return std::move(*std::unique_ptr<T>(from_user_data<T>(data)));
}

}  // namespace giz::webgpu::wgpu
