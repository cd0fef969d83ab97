// Writing a file whole or not at all.
#pragma once

#include "core/src/system/files.hpp"

namespace giz::core {

/// A file that takes its name only once it is whole, so that readers see the old one or all of the new.
///
/// Until then it has no name, and vanishes with a process that is killed. Where the file system cannot do that, it has
/// a temporary name, and the next NewFile of the same path removes what a dead process left. On Windows it has a
/// temporary name, and vanishes all the same.
class NewFile {
 public:
  /// It gets the permissions of the file that it replaces, with its owner and group where the system allows, or else
  /// those of any new file. With `Writers::this_user` it always gets the latter, less what `read_file` would refuse.
  explicit NewFile(fs::path path, Writers writers = Writers::anyone);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  /// Discards what was not committed.
  ~NewFile();

  [[nodiscard]] std::int64_t size() const { return size_; }
  void append(std::string_view bytes) { write_at(size_, bytes); }
  void write_at(std::int64_t offset, std::string_view bytes);
  void commit(Durability durability);

 private:
  // The steps on POSIX.
  [[nodiscard]] bool create_unnamed(int mode);
  [[nodiscard]] bool create_as(const fs::path& name, int mode);
  [[nodiscard]] bool link_as(const fs::path& name) const;
  template <class Claim>
  void take_temporary_name(Claim claim);

  fs::path path_;
  /// Empty while it has no temporary name. The file is locked while it has one, which shows that its writer lives.
  fs::path temporary_;
  std::optional<Descriptor> file_;
  std::int64_t size_ = 0;
};

/// What to replace in order to save a file that the user may have made: the end of its links, which need not exist.
/// One that is read-only or no regular file is an error.
[[nodiscard]] fs::path save_target(const fs::path& file);
[[noreturn]] void refuse_to_replace(const fs::path& file, std::string_view what_it_is);

inline constexpr std::string_view temporary_extension = ".giz-partial";
/// Whether a name is one that a NewFile has before it is whole.
[[nodiscard]] bool is_temporary_name(const fs::path& file);

}  // namespace giz::core
