// Throwing errors.
#pragma once

#include <giz/error.hpp>

#include "codegen/src/support/text.hpp"

namespace giz {

template <class... Args>
[[noreturn]] void throw_error(GpuError::Kind kind, fmt::format_string<const Args&...> pattern,
                              const Args&... arguments) {
  throw GpuError(kind, formatted<Args...>(pattern, arguments...));
}

/// By custom: "operation: `argument` is VALUE, but what must hold. The remedy."
template <class... Args>
[[noreturn]] void throw_usage(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  throw_error<Args...>(GpuError::Kind::usage, pattern, arguments...);
}

template <class... Args>
[[noreturn]] void throw_unavailable(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  throw_error<Args...>(GpuError::Kind::unavailable, pattern, arguments...);
}

}  // namespace giz
