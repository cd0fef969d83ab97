// Files that several processes change in place.
#pragma once

#include "core/src/system/files.hpp"

namespace giz::core {

/// What tells whether a file has changed, without reading it. All is zero for one that does not exist.
struct FileVersion {
  std::uint64_t device = 0, inode = 0;
  std::int64_t size = 0, time_changed = 0;

  /// Whether it is the same file, and longer.
  [[nodiscard]] bool extends(const FileVersion& earlier) const {
    return device == earlier.device && inode == earlier.inode && size > earlier.size;
  }
  bool operator==(const FileVersion&) const = default;
};

/// A file that others may be appending to, as it was when it was opened. One that does not exist is empty.
class GrowingFile {
 public:
  explicit GrowingFile(const fs::path& path);

  [[nodiscard]] const FileVersion& version() const { return version_; }
  [[nodiscard]] std::string read_from(std::int64_t offset) const;

 private:
  Descriptor file_;
  FileVersion version_;
};

/// Adds all of `bytes` in one write, or none. The caller keeps other writers out. It refuses what `save_file` does.
[[nodiscard]] FileVersion append_to_file(const fs::path& file, std::string_view bytes);

/// A number that is not negative, in a file of its own. While it is open, other threads and processes wait for it.
class SharedCounter {
 public:
  explicit SharedCounter(fs::path path);
  SharedCounter(const SharedCounter&) = delete;
  SharedCounter& operator=(const SharedCounter&) = delete;
  ~SharedCounter();

  /// Nothing if the file is new or damaged.
  [[nodiscard]] std::optional<std::int64_t> get() const;
  void set(std::int64_t value);

 private:
  fs::path path_;
  Descriptor file_;
};

}  // namespace giz::core
