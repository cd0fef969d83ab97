// Which release this is.
#pragma once

#include <string_view>

// For `#if`.
#define GIZ_VERSION_MAJOR 0
#define GIZ_VERSION_MINOR 2
#define GIZ_VERSION_PATCH 0

namespace giz {

/// The same as text. The libraries are static, so this is also the version that runs.
inline constexpr std::string_view library_version = "0.2.0";

}  // namespace giz
