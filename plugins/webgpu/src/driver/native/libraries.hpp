// The implementations that are libraries.
#pragma once

#include "plugins/common/src/failure.hpp"
#include "plugins/webgpu/src/driver/implementation.hpp"

namespace giz::webgpu {

/// Its structures change from one major version to the next.
inline constexpr std::uint32_t wgpu_native_version = 29;

// Each gives null for a library that is not its own, and throws `unavailable` for a version that it does not know.

/// A build that does not know its version is taken only if `trust_version`.
[[nodiscard]] std::unique_ptr<Implementation> as_wgpu_native(const VendorLibrary& library, bool trust_version);
[[nodiscard]] std::unique_ptr<Implementation> as_dawn(const VendorLibrary& library);

/// `wanted` says what the library should have been.
template <class Call>
void require_call(const VendorLibrary& library, Call& call, std::string_view wanted) {
  if (!library.bind(call))
    throw_failed(FailureKind::unavailable, "{} has no {}, so it is not {}. Point webgpu.library at that.",
                 library.path(), call.symbol, wanted);
}

[[nodiscard]] wgpu::Api standard_calls(const VendorLibrary& library, std::string_view wanted);
/// What to do where a library finds no adapter.
[[nodiscard]] std::string vulkan_advice();

}  // namespace giz::webgpu
