// What the library says on standard error.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "codegen/src/support/text.hpp"

namespace giz::core {

enum class Verbosity { off, warning, debug };

/// GIZLANG_LOG, as last read.
inline std::atomic<Verbosity> verbosity = Verbosity::warning;

void write_log(Verbosity level, std::string_view message);
/// Gives one warning for each topic in the life of the process.
void warn_about(const std::string& topic, std::string_view message);

template <class... Args>
void log_debug(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  if (verbosity == Verbosity::debug) write_log(Verbosity::debug, formatted<Args...>(pattern, arguments...));
}

/// The same text is said only once.
template <class... Args>
void warn(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  const std::string message = formatted<Args...>(pattern, arguments...);
  warn_about(message, message);
}

}  // namespace giz::core
