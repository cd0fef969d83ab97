#include "plugins/cpu/src/host/llvm_files.hpp"

#include "plugins/common/src/environment.hpp"

namespace giz::cpu {

// LLVM's own builds for Windows have its C interface under one name in every version.
std::vector<std::string> llvm_files(const std::vector<int>& /*majors*/) {
  constexpr char name[] = "LLVM-C.dll";
  std::vector<std::string> files = {name};
  if (const auto programs = folder_in_variable("ProgramFiles"))
    files.push_back((*programs / "LLVM" / "bin" / name).string());
  if (const auto conda = folder_in_variable("CONDA_PREFIX"))
    files.push_back((*conda / "Library" / "bin" / name).string());
  return files;
}

}  // namespace giz::cpu
