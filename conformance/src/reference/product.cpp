#include "conformance/src/reference/product.hpp"

#include <algorithm>
#include <cmath>

namespace giz::conformance {

Array random_array(Trial& trial, DType dtype, const Shape& shape) {
  if (trial.dry()) return Array::empty(trial.gpu(), dtype, shape);
  // The host would take longer to make a benchmark's operands than the device takes for all the rest.
  if (trial.thorough() && shape.elements() >= 1 << 20) {
    const Array counter = Array::full(trial.gpu(), DType::i32, {1}, 0);
    return (Array::uniform(counter, shape, trial.random().next()) * 2 - 1).cast(dtype);
  }
  return Tensor(dtype, shape, std::move(trial.random().uniform(dtype, shape.elements()).bytes())).on(trial.gpu());
}

Dot dot(std::span<const float> left, std::span<const float> right) {
  constexpr std::size_t chunk_depth = 256;
  Dot result;
  for (std::size_t first = 0; first < left.size(); first += chunk_depth) {
    float chain = 0;
    for (std::size_t k = first; k < std::min(first + chunk_depth, left.size()); ++k) {
      const double term = static_cast<double>(left[k]) * right[k];
      result.exact += term;
      result.magnitude += std::fabs(term);
      chain = std::fma(left[k], right[k], chain);
    }
    result.ordered += chain;
  }
  return result;
}

std::vector<Dot> all_dots(const Tensor& left, const Tensor& right) {
  const Shape shape = left.shape();
  const std::size_t rank = shape.size();
  const auto m = static_cast<std::size_t>(shape[rank - 2]), n = static_cast<std::size_t>(right.shape()[rank - 2]);
  const auto depth = static_cast<std::size_t>(shape.back());
  std::size_t rows = m;
  for (std::size_t axis = 0; axis + 2 < rank; ++axis) rows *= static_cast<std::size_t>(shape[axis]);

  const std::vector<float> lefts = left.floats(), rights = right.floats();
  std::vector<Dot> dots(rows * n);
  for (std::size_t at = 0; at < dots.size(); ++at) {
    const std::size_t row = at / n, column = row / m * n + at % n;
    dots[at] = dot(std::span(lefts).subspan(row * depth, depth), std::span(rights).subspan(column * depth, depth));
  }
  return dots;
}

void expect_product(Trial& trial, const Data& got, const std::vector<Dot>& dots) {
  std::vector<double> exact, ordered;
  double slack = 0;
  for (const Dot& each : dots) {
    exact.push_back(each.exact);
    ordered.push_back(each.ordered);
    slack = std::max(slack, each.slack());
  }
  trial.expect_close("the product", got, exact, Tolerance::ulps(got.dtype(), 0.5) + Tolerance{.absolute = slack});
  if (trial.target().exact_f32 && (got.dtype() == DType::f32 || trial.gpu().exact()))
    trial.expect_bits("the product, against the reference order", got, Data::of(got.dtype(), ordered));
}

void expect_quantized_product(Trial& trial, const Data& got, const Tensor& x, const Tensor& weight) {
  const std::vector<Dot> rounded = all_dots(x, weight.cast(x.dtype()));
  const std::vector<Dot> unrounded = all_dots(x, weight);
  // The result's own rounding is left out, since it would drown the difference.
  const double rounding = Tolerance::ulps(got.dtype(), 0.5).relative;
  const auto distance = [&](const std::vector<Dot>& dots) {
    double worst = 0;
    for (std::int64_t at = 0; const Dot& each : dots)
      worst = std::max(worst, std::fabs(got.number(at++) - each.exact) - rounding * std::fabs(each.exact));
    return worst;
  };
  expect_product(trial, got, distance(unrounded) < distance(rounded) ? unrounded : rounded);
}

void expect_within(Trial& trial, std::string_view what, const Data& got, const std::vector<Dot>& dots, double share) {
  trial.expect(got.size() == std::ssize(dots), "the product has a result for each row and column");
  // Each error as a share of its own bound.
  const Tolerance rounding = Tolerance::ulps(got.dtype(), 0.5);
  Data errors(DType::f32, got.size());
  for (std::int64_t at = 0; const Dot& each : dots) {
    const double bound = share * each.magnitude + rounding.absolute + rounding.relative * std::fabs(each.exact);
    errors.set_number(at, (got.number(at) - each.exact) / bound);
    ++at;
  }
  trial.expect_close(std::string(what).append(": each error over its bound"), errors, std::vector<double>(dots.size()),
                     {.absolute = 1});
}

}  // namespace giz::conformance
