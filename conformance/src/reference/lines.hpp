// Each method of Array that works along an axis, beside what it should give, worked out on the host in 64 bits.
#pragma once

#include <giz/array.hpp>

#include <functional>

#include "conformance/src/harness/data.hpp"

namespace giz::conformance {

/// The elements that differ only in one axis.
using Line = std::vector<double>;

struct LineOperation {
  enum class Gives { elements, indices, sums, ratios };

  std::string_view name;
  Gives gives;
  /// Reductions keep the axis. The norms take the last one, whichever is given, and top_k keeps a third of it.
  Array (*run)(const Array&, int axis);
  Line (*of_line)(const Line&);
};

/// A usage error if there is none of that name.
[[nodiscard]] const LineOperation& line_operation(std::string_view name);
[[nodiscard]] const std::vector<LineOperation>& line_operations();

/// Replaces each line of a dense array by `change` of it. All results have one length.
[[nodiscard]] std::vector<double> map_lines(const std::vector<double>& elements, const Shape& shape, int axis,
                                            const std::function<Line(const Line&)>& change);

/// The places of the `count` largest, in descending order.
[[nodiscard]] Line places_of_largest(const Line& line, std::size_t count);
/// With no weight or bias.
[[nodiscard]] Line reference_norm(const Line& line, bool subtracts_mean, double eps);

}  // namespace giz::conformance
