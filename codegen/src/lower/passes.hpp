// The steps of `lower`. Each gives a program with the same meaning.
#pragma once

#include <giz/ir/target_info.hpp>

#include "codegen/src/lower/lower.hpp"

namespace giz::ir {

/// Throws `unavailable`: the line, the kernel's name, and then `problem`.
[[noreturn]] void refuse(const Program& program, Id line, std::string_view problem);
/// Whether a value or a memory has one of these dtypes.
[[nodiscard]] bool uses_any(const Module& module, DTypes dtypes);
/// Refuses tiled views and matrix units on memory of these dtypes, since hardware reads that as it is declared.
void refuse_bulk_access(const Program& program, DTypes missing, const TargetInfo& target);

/// Turns each `require` into a store to a hidden buffer.
[[nodiscard]] Lowered lower_requirements(const Module& module);

// These two add the parameters that Lowered describes.
[[nodiscard]] Module lower_grid(const Module& module);
[[nodiscard]] Module lower_printing(const Module& module);
/// Turns break_loop, continue_loop and exit into branches, unless the target lists those that are used.
[[nodiscard]] Module lower_jumps(Module module, const TargetInfo& target);
/// Rewrites the ballots, scans and workgroup's reductions that the target does not list. It may add workgroup memory.
[[nodiscard]] Module lower_collectives(Module module, const TargetInfo& target);
/// Moves portable products to one of the target's matrix units, or else to plain arithmetic.
[[nodiscard]] Module lower_products(const Module& module, const TargetInfo& target);

/// Turns i16 and u64, which no plugin is handed, into u16 and i64.
[[nodiscard]] Module lower_signedness(const Module& module);

/// Rewrites or drops the optional operations that the target does not list.
[[nodiscard]] Module lower_optional_ops(const Module& module, const TargetInfo& target);

// These three remove the dtypes that the target lacks. Each may bring in those that the next removes.
[[nodiscard]] Module lower_narrow_floats(const Module& module, const TargetInfo& target);
void lower_narrow_types(Lowered& lowered, const TargetInfo& target);
[[nodiscard]] Module lower_wide_integers(const Module& module, const TargetInfo& target);

/// Computes each value once, and not at all if nothing uses it. Memory accesses all stay.
[[nodiscard]] Module simplify(const Module& module);

}  // namespace giz::ir
