// Noticing two builds of LLVM that cannot share a process.
#pragma once

#include <optional>
#include <string>

#include "plugins/common/src/library.hpp"

namespace giz {

/// Why the loaded libLLVM at `path` must not be called, and the remedy. Nothing if it is safe.
///
/// A libLLVM that GCC built, as conda-forge's are, exports "unique" symbols. The loader binds those across the whole
/// process even for a library that was opened privately, so of two such builds the later one runs on the first's data.
[[nodiscard]] std::optional<std::string> llvm_clash(const std::string& path);

/// The same for the libLLVM that a library is linked with, if there is one.
[[nodiscard]] std::optional<std::string> llvm_clash(const VendorLibrary& library);

}  // namespace giz
