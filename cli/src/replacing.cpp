#include "cli/src/replacing.hpp"

#include <giz/error.hpp>

#include <fstream>
#include <string>

#include "codegen/src/support/fail.hpp"
#include "core/src/system/paths.hpp"

namespace giz::cli {

void expect_replaceable(const std::filesystem::path& file, std::string_view kind, std::string_view start) {
  if (core::is_folder(file) || core::bytes_in_file(file) == 0) return;  // Saving tells what else is wrong.
  std::string found(start.size(), '\0');
  std::ifstream(file, std::ios::binary).read(found.data(), std::ssize(found));
  if (found != start)
    throw_error(GpuError::Kind::file,
                "{} is no {}, and writing one would destroy it. Name another --out, or delete it first.", file.string(),
                kind);
}

}  // namespace giz::cli
