// What a target without Target::exact_f32 is held to, where the others must give exact bits.
#pragma once

#include <optional>

#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

/// The error that such a target may have in one operation, and in one function of the math library.
inline constexpr double operation_ulps = 1, function_ulps = 4;

/// Those ulps, a zero of either sign, and a zero for a subnormal result. Nothing where the bits must be exact.
[[nodiscard]] std::optional<Tolerance> leeway(const Trial& trial, DType dtype, double ulps);

/// `sample_values`, with no subnormal f32 for a target that may take one for zero.
[[nodiscard]] Data sample_operands(Trial& trial, DType dtype, std::int64_t count, int position = 0);

/// The bits of `want`, or its numbers within the leeway of one operation.
void expect_computed(Trial& trial, std::string_view what, const Data& got, const Data& want);

}  // namespace giz::conformance
