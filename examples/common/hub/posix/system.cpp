#include "examples/common/hub/system.hpp"

#include <sys/file.h>
#include <unistd.h>

namespace examples {

const char* const home_variable = "HOME";

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool lock_file(std::FILE* stream) { return flock(fileno(stream), LOCK_EX) == 0; }

bool empty_file(std::FILE* stream) { return ftruncate(fileno(stream), 0) == 0; }

bool flush_to_disk(std::FILE* stream) { return fsync(fileno(stream)) == 0; }

void place_blob(const std::filesystem::path& blob, const std::filesystem::path& name) {
  std::filesystem::create_symlink(blob.lexically_relative(name.parent_path()), name);
}

}  // namespace examples
