// How errors travel inside a plugin, and leave it.
#pragma once

#include <giz/plugin/status.hpp>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "codegen/src/support/text.hpp"

namespace giz {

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

/// Makes an object for the core, which will destroy it.
template <class T, class Interface, class... Args>
Status hand_over(Interface*& made, Args&&... arguments) noexcept {
  return as_status([&] { made = std::make_unique<T>(std::forward<Args>(arguments)...).release(); });
}

}  // namespace giz
