// The ways to multiply that go beyond the plain tier, each with a small product that takes it.
#pragma once

#include <giz/ir/target_info.hpp>
#include <giz/kernel.hpp>

#include <functional>
#include <string>
#include <vector>

namespace giz::core {

/// A matrix unit, or an async path.
struct FastPath {
  /// Unique on its target.
  std::string name;
  /// (f32 out [m, n], left [m, k], right [k, n]), for operands that are small whole numbers.
  std::function<Program()> product;
  int m = 0, n = 0, k = 0, blocks = 1;
  /// Takes it from a target, with the paths that build on it.
  std::function<void(ir::TargetInfo&)> turn_off;
};

/// Each comes after those that it builds on. They refer to `target`.
[[nodiscard]] std::vector<FastPath> fast_paths_of(const Target& target);

/// The same product in the plain tier, with the scalars (i32 n, k) and a workgroup for each row.
[[nodiscard]] Program plain_product();

}  // namespace giz::core
