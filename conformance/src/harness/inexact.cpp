#include "conformance/src/harness/inexact.hpp"

#include <cfloat>
#include <cmath>

#include "conformance/src/harness/samples.hpp"

namespace giz::conformance {

std::optional<Tolerance> leeway(const Trial& trial, DType dtype, double ulps) {
  if (trial.target().exact_f32 || !is_float(dtype) || dtype == DType::f64) return std::nullopt;
  return Tolerance::ulps(dtype, dtype == DType::f32 ? ulps : 1) + Tolerance{.absolute = FLT_MIN};
}

Data sample_operands(Trial& trial, DType dtype, std::int64_t count, int position) {
  Data values = sample_values(trial.random(), dtype, count, position);
  if (trial.target().exact_f32 || !is_float(dtype)) return values;
  for (std::int64_t at = 0; at < count; ++at)
    if (const double number = values.number(at); std::fabs(number) < FLT_MIN)
      values.set_number(at, std::copysign(0, number));
  return values;
}

void expect_computed(Trial& trial, std::string_view what, const Data& got, const Data& want) {
  const std::optional<Tolerance> tolerance = leeway(trial, want.dtype(), operation_ulps);
  tolerance ? trial.expect_close(what, got, want.numbers(), *tolerance) : trial.expect_bits(what, got, want);
}

}  // namespace giz::conformance
