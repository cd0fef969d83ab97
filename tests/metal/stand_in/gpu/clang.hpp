// Compiling a kernel as C++ against the shim.
#pragma once

#include <filesystem>
#include <string>

namespace giz::apple {

/// Gives a shared library, which is kept for later runs under a hash of all that went into it. Throws CompileError.
[[nodiscard]] std::filesystem::path build_library(const std::string& source);

}  // namespace giz::apple
