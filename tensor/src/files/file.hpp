// Reading the user's files. Every failure is a `file` error that names the path.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/files.hpp"

namespace giz::tensor {

template <class... Args>
[[noreturn]] void refuse_file(const std::filesystem::path& path, fmt::format_string<const Args&...> problem,
                              const Args&... arguments) {
  throw_error(GpuError::Kind::file, "{}: {}", path.string(), formatted<Args...>(problem, arguments...));
}

/// Refuses a `source` of `size` bytes that lacks the `bytes` of `what` from `offset` on.
void expect_within(const std::filesystem::path& source, std::uint64_t size, std::uint64_t offset, std::uint64_t bytes,
                   std::string_view what);
/// Empty, with that capacity.
[[nodiscard]] std::vector<std::byte> with_room_for(const std::filesystem::path& source, std::uint64_t bytes,
                                                   std::string_view what);

/// A regular file, open for reading from any thread.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] core::NativeFile descriptor() const { return descriptor_.get(); }
  /// When it was opened.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// `what` names the bytes in an error. They are checked against size() before anything is allocated.
  [[nodiscard]] std::vector<std::byte> read(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;
  /// An unsigned little-endian number of up to 8 bytes.
  [[nodiscard]] std::uint64_t read_number(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;

 private:
  std::filesystem::path path_;
  core::Descriptor descriptor_;
  std::int64_t size_ = 0;
};

[[nodiscard]] inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
  requires std::is_trivially_copyable_v<T>
[[nodiscard]] std::string_view object_bytes(const T& object) {
  return as_text(std::as_bytes(std::span(&object, 1)));
}

}  // namespace giz::tensor
