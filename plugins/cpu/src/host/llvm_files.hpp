// What libLLVM is called, and where it lies, on each system.
#pragma once

#include <string>
#include <vector>

namespace giz::cpu {

/// The names to try for those major versions: the system's own first, and then conda's.
[[nodiscard]] std::vector<std::string> llvm_files(const std::vector<int>& majors);

}  // namespace giz::cpu
