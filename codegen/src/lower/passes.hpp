// The steps of `lower`. Each gives a program with the same meaning.
#pragma once

#include <giz/ir/target_info.hpp>

#include "codegen/src/lower/lower.hpp"

namespace giz::ir {

/// Throws `unavailable` for a limit or a capability that no rewriting can make up for.
void check_fit(const Program& program, const TargetInfo& target);

/// Turns each `require` into a store to a hidden buffer.
[[nodiscard]] Lowered lower_requirements(const Module& module);

/// Moves portable products to one of the target's matrix units, or else to plain arithmetic.
[[nodiscard]] Module lower_products(const Module& module, const TargetInfo& target);

/// Rewrites or drops the optional operations that the target does not list.
[[nodiscard]] Module lower_optional_ops(const Module& module, const TargetInfo& target);

/// Computes each value once, and not at all if nothing uses it. Memory accesses all stay.
[[nodiscard]] Module simplify(const Module& module);

}  // namespace giz::ir
