// What is the same on every system.
#include "core/src/system/files.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::core {

void throw_system(std::string_view action, const fs::path& file, std::error_code cause) {
  throw_error(GpuError::Kind::file, "cannot {} {}: {}", action, file.string(), cause.message());
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::error_code ignored;
  return list_folder(folder, ignored);
}

void read_exactly(NativeFile file, std::int64_t offset, std::span<std::byte> to) {
  while (!to.empty()) {
    const std::size_t got = read_some(file, offset, to);
    if (got == 0)
      throw_error(GpuError::Kind::file, "{} ends at byte {}, before all of it was read", name_of_file(file), offset);
    offset += static_cast<std::int64_t>(got);
    to = to.subspan(got);
  }
}

}  // namespace giz::core
