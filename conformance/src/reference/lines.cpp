// The textbook forms of reductions, sorting, softmax and the norms.
#include "conformance/src/reference/lines.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/src/support/fail.hpp"

namespace giz::conformance {
namespace {

bool is_below(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

double sum_of(const Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }
double mean_of(const Line& line) { return sum_of(line) / static_cast<double>(line.size()); }

Line place_of_extreme(const Line& line, bool largest) {
  auto found = std::ranges::find_if(line, [](double x) { return std::isnan(x); });
  if (found == line.end()) found = largest ? std::ranges::max_element(line) : std::ranges::min_element(line);
  return {static_cast<double>(found - line.begin())};
}

Line sorted_places(const Line& line, bool descending) {
  std::vector<std::size_t> places(line.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::sort(places, [&](std::size_t a, std::size_t b) {
    if (!is_below(line[a], line[b]) && !is_below(line[b], line[a])) return a < b;
    return descending ? is_below(line[b], line[a]) : is_below(line[a], line[b]);
  });
  return {places.begin(), places.end()};
}

Line at_places(const Line& line, Line places) {
  for (double& place : places) place = line[static_cast<std::size_t>(place)];
  return places;
}

Line running_sums(const Line& line) {
  Line sums(line.size());
  std::partial_sum(line.begin(), line.end(), sums.begin());
  return sums;
}

Line softmax_of(const Line& line) {
  const double largest = at_places(line, place_of_extreme(line, true))[0];
  Line shares = line;
  for (double& share : shares) share = std::exp(share - largest);
  const double total = sum_of(shares);
  for (double& share : shares) share /= total;
  return shares;
}

Line places_of_top_third(const Line& line) { return places_of_largest(line, line.size() / 3); }

}  // namespace

Line places_of_largest(const Line& line, std::size_t count) {
  Line places = sorted_places(line, true);
  places.resize(count);
  return places;
}

Line reference_norm(const Line& line, bool subtracts_mean, double eps) {
  const double mean = subtracts_mean ? mean_of(line) : 0;
  Line result = line;
  for (double& x : result) x -= mean;
  const double squares = std::inner_product(result.begin(), result.end(), result.begin(), 0.0);
  for (double& x : result) x /= std::sqrt(squares / static_cast<double>(line.size()) + eps);
  return result;
}

// clang-format off
#define GIZ_LINES(name, gives, result, reference) \
  {name, LineOperation::Gives::gives,             \
   [](const Array& x, [[maybe_unused]] int axis) { return result; }, [](const Line& line) -> Line { return reference; }}

const std::vector<LineOperation>& line_operations() {
  static const std::vector<LineOperation> operations = {
      GIZ_LINES("sum", sums, x.sum(axis, true), {sum_of(line)}),
      GIZ_LINES("mean", sums, x.mean(axis, true), {mean_of(line)}),
      GIZ_LINES("cumsum", sums, x.cumsum(axis), running_sums(line)),
      GIZ_LINES("max", elements, x.max(axis, true), at_places(line, place_of_extreme(line, true))),
      GIZ_LINES("min", elements, x.min(axis, true), at_places(line, place_of_extreme(line, false))),
      GIZ_LINES("argmax", indices, x.argmax(axis, true), place_of_extreme(line, true)),
      GIZ_LINES("argmin", indices, x.argmin(axis, true), place_of_extreme(line, false)),
      GIZ_LINES("sort", elements, x.sort(axis), at_places(line, sorted_places(line, false))),
      GIZ_LINES("argsort", indices, x.argsort(axis), sorted_places(line, false)),
      GIZ_LINES("top_k", elements, x.top_k(x.shape().back() / 3).first, at_places(line, places_of_top_third(line))),
      GIZ_LINES("top_k_indices", indices, x.top_k(x.shape().back() / 3).second, places_of_top_third(line)),
      GIZ_LINES("softmax", ratios, x.softmax(axis), softmax_of(line)),
      GIZ_LINES("layer_norm", ratios, x.layer_norm(), reference_norm(line, true, 1e-5)),
      GIZ_LINES("rms_norm", ratios, x.rms_norm(), reference_norm(line, false, 1e-5))};
  return operations;
}
// clang-format on

const LineOperation& line_operation(std::string_view name) {
  const auto found = std::ranges::find(line_operations(), name, &LineOperation::name);
  if (found == line_operations().end()) throw_usage("line_operation: there is no operation `{}`", name);
  return *found;
}

std::vector<double> map_lines(const std::vector<double>& elements, const Shape& shape, int axis,
                              const std::function<Line(const Line&)>& change) {
  const auto* const along = axis < 0 ? shape.end() + axis : shape.begin() + axis;
  const auto product = [](const std::int64_t* first, const std::int64_t* end) {
    return static_cast<std::size_t>(std::accumulate(first, end, std::int64_t{1}, std::multiplies()));
  };
  const std::size_t outer = product(shape.begin(), along), inner = product(along + 1, shape.end());
  std::vector<double> result;
  Line line(static_cast<std::size_t>(*along));
  for (std::size_t before = 0; before < outer; ++before) {
    for (std::size_t after = 0; after < inner; ++after) {
      for (std::size_t i = 0; i < line.size(); ++i) line[i] = elements[(before * line.size() + i) * inner + after];
      const Line changed = change(line);
      result.resize(outer * changed.size() * inner);
      for (std::size_t i = 0; i < changed.size(); ++i)
        result[(before * changed.size() + i) * inner + after] = changed[i];
    }
  }
  return result;
}

}  // namespace giz::conformance
