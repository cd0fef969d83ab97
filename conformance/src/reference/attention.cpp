// Attention on the host in float64, straight from its definition.
#include "conformance/src/reference/attention.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace giz::conformance {

std::vector<double> attend(std::span<const double> query, std::span<const double> keys, std::span<const double> values,
                           std::span<const double> added, double scale) {
  const std::size_t depth = query.size();
  std::vector<double> scores(added.begin(), added.end()), result(depth);
  double peak = -HUGE_VAL, total = 0;
  for (std::size_t key = 0; key < scores.size(); ++key) {
    if (added[key] == -HUGE_VAL) continue;
    scores[key] += scale * std::inner_product(query.begin(), query.end(), &keys[key * depth], 0.0);
    peak = std::max(peak, scores[key]);
  }
  for (std::size_t key = 0; key < scores.size(); ++key) {
    if (scores[key] == -HUGE_VAL) continue;
    const double weight = std::exp(scores[key] - peak);
    total += weight;
    for (std::size_t column = 0; column < depth; ++column) result[column] += weight * values[key * depth + column];
  }
  if (total != 0)
    for (double& sum : result) sum /= total;
  return result;
}

Tolerance attention_tolerance(DType dtype, bool exact) {
  const Tolerance rounded = Tolerance{.absolute = 4e-6} + Tolerance::ulps(dtype, 1);
  if (exact || dtype == DType::f32) return rounded;
  return rounded + Tolerance{.absolute = dtype == DType::f16 ? 0x1p-11 : 0x1p-8};
}

}  // namespace giz::conformance
