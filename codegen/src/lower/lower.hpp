// Fitting a program to a target.
#pragma once

#include <giz/ir/target_info.hpp>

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
};

/// Throws `unavailable`, with the author's line, for what the target lacks and cannot be rewritten.
[[nodiscard]] Lowered lower(const Module& source, const TargetInfo& target);

}  // namespace giz::ir
