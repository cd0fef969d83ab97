// Where ROCm is installed.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace giz::hip {

/// The folders of its libraries that the system's loader may not know, best first.
[[nodiscard]] inline std::vector<std::filesystem::path> rocm_folders() {
  std::vector<std::filesystem::path> folders;
  // A relative path would let the working directory decide what is loaded.
  if (const char* const root = std::getenv("ROCM_PATH"); root != nullptr && *root == '/')
    folders.push_back(std::filesystem::path(root) / "lib");
  folders.emplace_back("/opt/rocm/lib");
  return folders;
}

}  // namespace giz::hip
