// Running the operations along an axis. The arguments have been checked, `lines` comes from as_lines, and a result is
// a new dense array. `operation` names any error.
#pragma once

#include "tensor/src/lines/frame.hpp"

namespace giz::tensor {

/// What is folded in for an element x, where c is a number of its line.
enum class Summand : std::uint8_t {
  element,
  square,
  squared_deviation,  ///< (x - c)^2
  exponential,        ///< exp(x - c)
};

struct Reduction {
  Fold fold = Fold::sum;
  Summand summand = Summand::element;
  /// The c of each line, in the working dtype, for a summand that has one.
  const ArrayData* centres = nullptr;
  /// A sum of floats is divided by it.
  double divisor = 1;
};

/// One number for each line, converted to the result's dtype.
void reduce_lines(std::string_view operation, const Reduction& reduction, const ArrayData& lines,
                  const ArrayData& result);
/// The same over any axes of an array that has elements: a run of them at a time, with nothing rounded in between.
void reduce_axes(std::string_view operation, const Reduction& reduction, const ArrayData& array, AxisSet axes,
                 const ArrayData& result);
/// The same for each of the plan's parts, as lines of [outer, parts, inner] in their partial_dtype.
[[nodiscard]] ArrayData reduce_parts(std::string_view operation, const Reduction& reduction, const LinePlan& plan,
                                     const ArrayData& lines);
/// Where each line has its first NaN, or else its first largest or smallest element.
void locate_extremes(std::string_view operation, Fold fold, const ArrayData& array, AxisRun run,
                     const ArrayData& result);

/// Running sums or products. The lines of a product have their sum_dtype.
void scan_lines(std::string_view operation, Fold fold, const ArrayData& lines, const ArrayData& result);

enum class Norm : std::uint8_t { softmax, layer, rms };

struct Normalization {
  Norm norm = Norm::softmax;
  /// Each is one line, and only rows take them.
  std::optional<ArrayData> weight = {}, bias = {};
  double eps = 0;
};

void normalize_lines(std::string_view operation, const Normalization& normalization, const ArrayData& lines,
                     const ArrayData& result);

}  // namespace giz::tensor
