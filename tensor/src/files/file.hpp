// Reading and replacing files. Every failure is a `file` error that starts with the path.
#pragma once

#include <giz/list.hpp>

#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "codegen/src/support/fail.hpp"

namespace giz::tensor {

template <class... Args>
[[noreturn]] void refuse_file(const std::filesystem::path& path, fmt::format_string<const Args&...> problem,
                              const Args&... arguments) {
  throw_error(GpuError::Kind::file, "{}: {}", path.string(), formatted<Args...>(problem, arguments...));
}

/// Closes a file descriptor when it goes.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// A regular file, open for reading from any thread.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_.number(); }
  /// When it was opened.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// `what` names the bytes in an error. They are checked against size() before anything is allocated.
  [[nodiscard]] std::vector<std::byte> read(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;
  /// An unsigned little-endian number of up to 8 bytes.
  [[nodiscard]] std::uint64_t read_number(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Writes the pieces under another name and then renames that, so that a failure leaves the old file whole.
void replace_file(const std::filesystem::path& path, List<std::span<const std::byte>> pieces);

}  // namespace giz::tensor
