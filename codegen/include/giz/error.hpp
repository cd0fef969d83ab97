// The library's one exception type.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

namespace giz {

/// Every failure of the library. `what()` is one line for a person.
class GpuError : public std::runtime_error {
 public:
  /// What failed.
  enum class Kind {
    memory,       ///< No room: see requested() and room().
    driver,       ///< The driver's call() gave code().
    unavailable,  ///< A required device did not open, or lacks the feature.
    usage,        ///< A wrong argument or call.
    compile,      ///< A kernel did not compile.
    file,         ///< A file could not be read or written, or is damaged.
    fault,        ///< A kernel went wrong while it ran.
  };

  /// Line breaks in `message` become " | ".
  GpuError(Kind kind, const std::string& message);
  // The two kinds that carry more than a message.
  [[nodiscard]] static GpuError out_of_memory(const std::string& message, std::int64_t requested, std::int64_t room);
  [[nodiscard]] static GpuError from_driver(const std::string& message, std::string call, std::int64_t code);

  /// What a program should test. The text may change between releases.
  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  /// For `memory`: the bytes asked for, and the bytes that could have been had.
  [[nodiscard]] std::int64_t requested() const noexcept { return requested_; }
  [[nodiscard]] std::int64_t room() const noexcept { return room_; }
  /// For `driver`: the function that failed, and its status.
  [[nodiscard]] std::string call() const { return call_ ? *call_ : std::string(); }
  [[nodiscard]] std::int64_t code() const noexcept { return code_; }

 private:
  Kind kind_;
  std::int64_t requested_ = 0, room_ = 0, code_ = 0;
  std::shared_ptr<const std::string> call_;  // Shared, so that copying the exception cannot throw.
};

}  // namespace giz
