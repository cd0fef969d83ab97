// What a code object says about its kernels.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "plugins/hip/src/compiler/comgr.hpp"

namespace giz::hip {

/// Where a kernel finds its parameters in its block of arguments.
struct ParameterLayout {
  std::vector<std::uint32_t> offsets, sizes;
};

struct RawEntry {
  ParameterLayout parameters;
  std::int32_t max_threads = 0;
  std::int64_t static_shared_bytes = 0;
};

/// Whether this is an ELF file for an AMD GPU that has not been cut short. The runtime is never told its size.
[[nodiscard]] bool is_code_object(std::string_view bytes);

/// A `compile` failure if the object is damaged, or has no such kernel.
[[nodiscard]] RawEntry read_raw_entry(const Comgr& library, std::string_view object, std::string_view entry);

}  // namespace giz::hip
