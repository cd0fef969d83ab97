// Fitting a program to a target.
#pragma once

#include <giz/dim3.hpp>
#include <giz/ir/target_info.hpp>

#include <array>
#include <string>
#include <vector>

#include "codegen/src/ir/module.hpp"

namespace giz::ir {

struct Lowered {
  /// Verified, and holds only what the target lists.
  Module module;
  /// One text for each `require`: the kernel, the message and the author's line. If there are any, the module has one
  /// more buffer and one more scalar after the author's, both u32. The first thread that fails requirement `r` while
  /// the buffer's one word is 0 sets it to that scalar + r.
  std::vector<std::string> requirements;
  /// The buffer parameters of narrow elements that the module reaches in whole words. Each is passed grown to multiples
  /// of 4 bytes at both ends, and the bytes added at its start are a u32 scalar. These scalars come last, in this
  /// order.
  std::vector<Id> word_buffers = {};
  /// Whether the author's scalars are followed at once by `grid_scalars`, and the author's buffers by a print_log.
  bool reads_grid = false, prints = false;
};

using GridScalars = std::array<std::uint32_t, 7>;

/// For a grid of under 2^31 workgroups.
[[nodiscard]] GridScalars grid_scalars(const Dim3& grid);

/// Throws `unavailable`, with the author's line, for what the target lacks and cannot be rewritten.
[[nodiscard]] Lowered lower(const Module& source, const TargetInfo& target);

}  // namespace giz::ir
