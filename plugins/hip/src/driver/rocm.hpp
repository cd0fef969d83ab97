// Where ROCm is installed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "codegen/src/support/system.hpp"

namespace giz::hip {

/// Names the folder of ROCm, or on Windows of the HIP SDK. There the graphics driver puts both libraries in System32.
inline constexpr const char* rocm_variable = on_windows ? "HIP_PATH" : "ROCM_PATH";

/// What its libraries' files are called, newest first.
[[nodiscard]] std::vector<std::string> runtime_names(int oldest, int newest);
[[nodiscard]] std::vector<std::string> comgr_names();

/// The folders of its libraries that the system's loader may not know, best first. AMD's packages install under `opt`.
[[nodiscard]] std::vector<std::filesystem::path> rocm_folders(const std::filesystem::path& opt = "/opt");

}  // namespace giz::hip
