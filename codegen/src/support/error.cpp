#include <giz/error.hpp>

#include <utility>

namespace giz {
namespace {

std::string on_one_line(const std::string& message) {
  std::string line;
  bool after_break = false;
  for (const char c : message) {
    if (c == '\n' || c == '\r') {
      after_break = !line.empty();
      continue;
    }
    if (std::exchange(after_break, false)) line += " | ";
    line += c;
  }
  return line;
}

}  // namespace

GpuError::GpuError(Kind kind, const std::string& message) : std::runtime_error(on_one_line(message)), kind_(kind) {}

GpuError GpuError::out_of_memory(const std::string& message, std::int64_t requested, std::int64_t room) {
  GpuError error(Kind::memory, message);
  error.requested_ = requested;
  error.room_ = room;
  return error;
}

GpuError GpuError::from_driver(const std::string& message, std::string call, std::int64_t code) {
  GpuError error(Kind::driver, message);
  error.call_ = std::make_shared<const std::string>(std::move(call));
  error.code_ = code;
  return error;
}

}  // namespace giz
