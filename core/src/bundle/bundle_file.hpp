// What a bundle holds, and its form as a file.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "core/src/tuning/winners.hpp"

namespace giz::core {

/// A machine that a bundle was made for: what the library's choice of kernels depends on, besides the architecture.
struct Machine {
  /// Empty where another device stood in.
  std::string model = {};
  std::int64_t compute_units = 1, l1_bytes = 0, l2_bytes = 0;
  /// Else its winners are first choices, or another machine's.
  bool is_measured = false;

  auto operator<=>(const Machine&) const = default;
};

struct BundledTarget {
  /// By `image_name`.
  std::map<std::string, std::string> images = {};
  std::map<Machine, Winners> machines = {};

  bool operator==(const BundledTarget&) const = default;
};

/// By the plugin and the architecture, as in "cpu:avx2".
using Bundle = std::map<std::string, BundledTarget>;

/// An image goes by the source that it was compiled from, so none outlives a change to a kernel or a printer.
[[nodiscard]] std::string image_name(std::string_view source);

/// What `more` holds wins.
void merge(Bundle& bundle, Bundle more);

/// The file's bytes.
[[nodiscard]] std::string encoded(const Bundle& bundle);
/// The same, from all that follows the first line.
[[nodiscard]] std::string with_bundle_header(std::string_view records);
inline constexpr std::string_view bundle_magic = "gizgpu bundle ";
/// A `file` error if it is missing, damaged, no bundle, or another release's.
[[nodiscard]] Bundle read_bundle(const std::filesystem::path& file);

}  // namespace giz::core
