// Attention on the host in float64, straight from its definition.
#pragma once

#include <giz/array.hpp>

#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "conformance/src/harness/compare.hpp"

namespace giz::conformance {

/// How a row differs from plain attention.
struct RowOptions {
  /// That of the keys if 0.
  std::size_t value_depth = 0;
  /// Changes a key's scaled score, before anything is added.
  std::function<double(double score, std::int64_t key)> change = {};
  double sink = -HUGE_VAL;
};

/// One query against a head's keys and values, [keys, depth]. `added` has a number for each key that is looked at, and
/// minus infinity hides the key.
[[nodiscard]] std::vector<double> attend(std::span<const double> query, std::span<const double> keys,
                                         std::span<const double> values, std::span<const double> added, double scale,
                                         const RowOptions& options = {});

/// For values from -1 to 1. Matrix units round each weight to the dtype.
[[nodiscard]] Tolerance attention_tolerance(DType dtype, bool exact);

}  // namespace giz::conformance
