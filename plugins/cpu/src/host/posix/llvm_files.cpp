#include "plugins/cpu/src/host/llvm_files.hpp"

#include <cstdlib>

#include "codegen/src/support/text.hpp"

namespace giz::cpu {

std::vector<std::string> llvm_files(const std::vector<int>& majors) {
  const char* const conda = std::getenv("CONDA_PREFIX");
  const bool has_conda = conda != nullptr && *conda == '/';
  std::vector<std::string> files;
#ifdef __APPLE__
  // Only whole paths: macOS would look for a bare name in the working directory too.
  for (const char* const homebrew : {"/opt/homebrew", "/usr/local"}) {
    for (const int major : majors) files.push_back(formatted("{}/opt/llvm@{}/lib/libLLVM.dylib", homebrew, major));
    files.push_back(formatted("{}/opt/llvm/lib/libLLVM.dylib", homebrew));
  }
  for (const int major : majors)
    if (has_conda) files.push_back(formatted("{}/lib/libLLVM-{}.dylib", conda, major));
#else
  const auto add_folder = [&](const std::string& folder) {
    for (const int major : majors) {
      const bool has_new_name = major >= 18;
      files.push_back(folder +
                      (has_new_name ? formatted("libLLVM.so.{}.1", major) : formatted("libLLVM-{}.so.1", major)));
      files.push_back(formatted("{}libLLVM-{}.so", folder, major));
    }
  };
  add_folder("");
  if (has_conda) add_folder(formatted("{}/lib/", conda));
#endif
  return files;
}

}  // namespace giz::cpu
