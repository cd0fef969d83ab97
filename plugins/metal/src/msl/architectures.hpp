// Apple's GPU families, as targets.
#pragma once

#include <giz/ir/target_info.hpp>

#include <optional>
#include <string_view>

namespace giz::metal {

inline constexpr int oldest_family = 7, newest_family = 10;
/// All that the paravirtual GPU of a virtual machine reports. It promises no SIMD-group function.
inline constexpr int paravirtual_family = 5;

/// The family of a name such as "apple9".
[[nodiscard]] std::optional<int> family_named(std::string_view arch);
[[nodiscard]] ir::TargetInfo target_of(int family);

}  // namespace giz::metal
