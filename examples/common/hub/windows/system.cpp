#include "examples/common/hub/system.hpp"

#include <io.h>
#include <windows.h>

#include <cerrno>

namespace examples {

const char* const home_variable = "USERPROFILE";

bool is_terminal(std::FILE* stream) { return _isatty(_fileno(stream)) != 0; }

bool lock_file(std::FILE* stream) {
  const auto file = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  OVERLAPPED first_byte = {};
  errno = ENOLCK;
  return LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &first_byte) != 0;
}

bool empty_file(std::FILE* stream) { return _chsize(_fileno(stream), 0) == 0; }

bool flush_to_disk(std::FILE* stream) { return _commit(_fileno(stream)) == 0; }

void place_blob(const std::filesystem::path& blob, const std::filesystem::path& name) {
  std::filesystem::rename(blob, name);
}

}  // namespace examples
