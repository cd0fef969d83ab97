// What the sources that make system calls on files share.
#pragma once

#include "codegen/src/support/windows/win32.hpp"
#include "core/src/system/files.hpp"

namespace giz::core {

/// Whoever has a file open lets others read, write, replace and remove it, as on POSIX.
inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// With the last error as its cause.
[[noreturn]] void throw_last(std::string_view action, const fs::path& file);

/// CreateFile, for folders too.
[[nodiscard]] HANDLE open_handle(const fs::path& file, DWORD access, DWORD disposition = OPEN_EXISTING,
                                 DWORD flags = 0);
[[nodiscard]] inline bool is_open(const Descriptor& file) { return file.get() != INVALID_HANDLE_VALUE; }
[[nodiscard]] inline bool is_absence(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
}
/// Where an open file is, past all links. Empty if the system does not say.
[[nodiscard]] fs::path final_path(HANDLE file);

/// Scanners and indexers hold a new file for a moment. So `attempt` is repeated, for about two seconds, for as long as
/// it fails with an error that `may_pass`. If the result is false, the last error says why.
template <class Attempt>
[[nodiscard]] bool patiently(Attempt attempt, bool (*may_pass)(DWORD error)) {
  constexpr DWORD longest_pause = 1024;
  for (DWORD milliseconds = 1; !attempt(); milliseconds *= 2) {
    if (milliseconds > longest_pause || !may_pass(GetLastError())) return false;
    Sleep(milliseconds);
  }
  return true;
}

}  // namespace giz::core
