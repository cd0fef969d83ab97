// Who may write a file, by its access control list.
#pragma once

#include <vector>

#include "core/src/system/windows/calls.hpp"

namespace giz::core {

/// What a new file or folder is made with.
class Access {
 public:
  /// What its folder passes on.
  Access() = default;
  /// That of an existing file, if there is one and it has a list.
  [[nodiscard]] static Access like(const fs::path& file);
  /// For this user, the administrators and the system alone, and passed on to all that a folder holds.
  [[nodiscard]] static Access of_this_user(const fs::path& folder);

  /// Valid for as long as this is.
  [[nodiscard]] SECURITY_ATTRIBUTES attributes();

 private:
  std::vector<std::byte> descriptor_;
};

/// Throws if another user owns it or may write it. The handle needs READ_CONTROL.
void require_private(HANDLE file, const fs::path& path);

}  // namespace giz::core
