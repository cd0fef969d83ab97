// How errors travel inside the plugin, and leave it.
#pragma once

#include <giz/plugin/status.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "codegen/src/support/text.hpp"

namespace giz::cuda {

using plugin::FailureKind;
using plugin::Status;

class Failed : public std::runtime_error {
 public:
  /// `failed_call` is a string literal.
  Failed(FailureKind failure_kind, const std::string& message, const char* failed_call = "", std::int64_t status = 0)
      : std::runtime_error(message), kind(failure_kind), call(failed_call), code(status) {}

  FailureKind kind;
  const char* call;
  std::int64_t code;
};

template <class... Args>
[[noreturn]] void throw_failed(FailureKind kind, fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  throw Failed(kind, formatted<Args...>(pattern, arguments...));
}

/// For a catch block: the exception in flight, as the core takes it.
Status current_failure() noexcept;

template <class F>
Status as_status(F&& body) noexcept {
  try {
    body();
    return {};
  } catch (...) {
    return current_failure();
  }
}

}  // namespace giz::cuda
