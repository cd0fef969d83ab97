// Text for a person: reports on standard output, and progress on standard error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "codegen/src/support/text.hpp"

namespace giz::cli {

/// Throws a `file` error if standard output does not take it.
void write_output(std::string_view text);

template <class... Args>
void print_line(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  write_output(formatted<Args...>(pattern, arguments...) + '\n');
}

/// "1.5 GiB".
[[nodiscard]] std::string as_size(std::int64_t bytes);
/// "12.3 us".
[[nodiscard]] std::string as_time(double seconds);
/// "612 TFLOP/s", for the unit "FLOP".
[[nodiscard]] std::string as_rate(double per_second, std::string_view unit);

/// Shows which of several steps is running, on a terminal only, for as long as it lives.
class ProgressLine {
 public:
  ProgressLine(std::size_t done, std::size_t total, std::string_view name);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  bool shown_;
};

}  // namespace giz::cli
