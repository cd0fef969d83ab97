// Files and folders. Every failure is a `file` error that names the file and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <vector>

#include "codegen/src/support/system.hpp"

namespace giz::core {

namespace fs = std::filesystem;

/// A HANDLE or a descriptor, as in the public interface.
using NativeFile = std::conditional_t<on_windows, void*, int>;

/// "cannot ACTION FILE: cause".
[[noreturn]] void throw_system(std::string_view action, const fs::path& file, std::error_code cause);

/// Who may be able to write a file. Root and Windows' administrators always may.
enum class Writers { anyone, this_user };
/// Nothing if there is no such file. One of more than `most_bytes`, or with other writers, is an error.
[[nodiscard]] std::optional<std::string> read_file(const fs::path& file, std::int64_t most_bytes,
                                                   Writers writers = Writers::anyone);

enum class Durability {
  cached,   ///< A power cut may leave it damaged.
  flushed,  ///< It is on the disk before it replaces the old one.
};
/// Whole or not at all, as a NewFile.
void replace_file(const fs::path& file, std::string_view contents, Durability durability = Durability::cached,
                  Writers writers = Writers::anyone);
/// The same, flushed, for a file that the user may have made: it writes through a link, and refuses what is read-only
/// or no regular file.
void save_file(const fs::path& file, std::span<const std::string_view> pieces);
/// Writes a new file of this user's in the system's temporary folder.
[[nodiscard]] fs::path write_temporary_file(std::string_view suffix, std::string_view contents);

/// Sorted. Where it cannot be read, `error` is set.
[[nodiscard]] std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error);
/// Empty where it cannot be read.
[[nodiscard]] std::vector<fs::path> list_folder(const fs::path& folder);
void create_folder(const fs::path& folder);
/// Creates it for this user alone. It is an error if it exists and other users can write to it.
void create_private_folder(const fs::path& folder);

/// An open file, which it closes.
class Descriptor {
 public:
  explicit Descriptor(NativeFile file) : file_(file) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] NativeFile get() const { return file_; }

 private:
  NativeFile file_;
};

/// An open descriptor, which the caller closes.
[[nodiscard]] NativeFile open_for_reading(const fs::path& file);
/// The same as a binary stream, for a library of C. Null if it does not open.
[[nodiscard]] std::FILE* open_stream(const fs::path& file);

/// Keeps out every other thread and process that locks the folder.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  Descriptor folder_;
};

/// The path of an open file where the system knows it, for messages.
[[nodiscard]] std::string name_of_file(NativeFile file);
/// What it takes of the disk, which gives out whole blocks. Nothing if it is gone or no regular file.
[[nodiscard]] std::optional<std::int64_t> disk_bytes_of(const fs::path& file);
/// Nothing for what is no regular file.
[[nodiscard]] std::optional<std::int64_t> size_of_file(NativeFile file);
/// How many bytes it read, which is 0 only at the end of the file. Only Windows moves the file's position.
[[nodiscard]] std::size_t read_some(NativeFile file, std::int64_t offset, std::span<std::byte> to);
/// Fills `to`. The end of the file is an error.
void read_exactly(NativeFile file, std::int64_t offset, std::span<std::byte> to);
[[nodiscard]] std::error_code write_all(NativeFile file, std::int64_t offset, std::string_view contents);

}  // namespace giz::core
