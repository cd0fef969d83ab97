#include "examples/common/hub/system.hpp"

#include <io.h>
#include <sys/locking.h>

#include <cerrno>

namespace examples {

const char* const home_variable = "USERPROFILE";

bool is_terminal(std::FILE* stream) { return _isatty(_fileno(stream)) != 0; }

// Each call gives up after ten seconds.
bool lock_file(std::FILE* stream) {
  while (_locking(_fileno(stream), _LK_LOCK, 1) != 0)
    if (errno != EDEADLOCK) return false;
  return true;
}

bool empty_file(std::FILE* stream) { return _chsize(_fileno(stream), 0) == 0; }

bool flush_to_disk(std::FILE* stream) { return _commit(_fileno(stream)) == 0; }

void place_blob(const std::filesystem::path& blob, const std::filesystem::path& name) {
  std::filesystem::rename(blob, name);
}

}  // namespace examples
