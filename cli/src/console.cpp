// Text for a person: reports on standard output, and progress on standard error.
#include "cli/src/console.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/process.hpp"

namespace giz::cli {
namespace {

/// In the first unit that leaves fewer than four digits before the point.
std::string scaled(double amount, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; amount >= 999.5 && unit + 1 != units.end(); ++unit) amount /= step;
  return amount >= 999.5 ? formatted("{:.0f} {}", amount, *unit) : formatted("{:.3g} {}", amount, *unit);
}

}  // namespace

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw_error(GpuError::Kind::file, "cannot write to standard output: {}", std::generic_category().message(errno));
}

std::string as_size(std::int64_t bytes) {
  return scaled(static_cast<double>(bytes), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string as_time(double seconds) { return scaled(seconds * 1e9, 1000, {"ns", "us", "ms", "s"}); }

std::string as_rate(double per_second, std::string_view unit) {
  return formatted("{}{}/s", scaled(per_second, 1000, {"", "k", "M", "G", "T"}), unit);
}

ProgressLine::ProgressLine(std::size_t done, std::size_t total, std::string_view name)
    : shown_(core::errors_go_to_terminal()) {
  // Cut short, since a line that wraps could not be erased.
  if (shown_) std::fputs(formatted("[{}/{}] {:.64}", done + 1, total, name).c_str(), stderr);
}

ProgressLine::~ProgressLine() {
  if (shown_) std::fputs("\r\033[K", stderr);
}

}  // namespace giz::cli
