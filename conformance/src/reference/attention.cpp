// Attention on the host in float64, straight from its definition.
#include "conformance/src/reference/attention.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace giz::conformance {

std::vector<double> attend(std::span<const double> query, std::span<const double> keys, std::span<const double> values,
                           std::span<const double> added, double scale, const RowOptions& options) {
  const std::size_t depth = options.value_depth != 0 ? options.value_depth : query.size();
  std::vector<double> scores(added.begin(), added.end()), result(depth);
  double peak = options.sink;
  for (std::size_t key = 0; key < scores.size(); ++key) {
    if (added[key] == -HUGE_VAL) continue;
    const double score = scale * std::inner_product(query.begin(), query.end(), &keys[key * query.size()], 0.0);
    scores[key] += options.change ? options.change(score, static_cast<std::int64_t>(key)) : score;
    peak = std::max(peak, scores[key]);
  }
  double total = options.sink == -HUGE_VAL ? 0 : std::exp(options.sink - peak);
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
