// What a launch must know of a kernel that the user wrote in PTX.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace giz::cuda {

struct RawEntry {
  std::vector<std::uint32_t> parameter_sizes;
  /// The module holds `griddepcontrol.wait`. Without it an early start would be a race.
  bool awaits_grid = false;
};

/// Reads text that the driver has compiled. (Only drivers from 12.4 on can be asked for the sizes.)
[[nodiscard]] RawEntry read_raw_entry(std::string_view ptx, std::string_view name);

}  // namespace giz::cuda
