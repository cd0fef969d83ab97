// Rearranging the elements of arrays of any dtype.
#pragma once

#include <giz/array/array.hpp>

namespace giz {

// These give views.

/// With axes of size 1 at these places of the result.
[[nodiscard]] Array expand_dims(const Array& x, const Axes& axes);
/// Without these axes, which have size 1. By default, without all of that size.
[[nodiscard]] Array squeeze(const Array& x, const Axes& axes = {});
/// Axis i of the result is axis order[i].
[[nodiscard]] Array permute_dims(const Array& x, List<int> order);
/// The other axes keep their order.
[[nodiscard]] Array moveaxis(const Array& x, const Axes& source, const Axes& destination);
/// The last two axes change places.
[[nodiscard]] Array matrix_transpose(const Array& x);
/// Each slice along the axis, without that axis.
[[nodiscard]] const std::vector<Array> unstack(const Array& x, Integer axis = 0);
/// What they all broadcast to.
[[nodiscard]] Shape broadcast_shapes(List<Shape> shapes);
[[nodiscard]] std::vector<Array> broadcast_arrays(List<Array> arrays);
/// Every window that fits, with one size for each of `axes`. Those axes count the windows, and new ones at the end run
/// through each. Windows that overlap cannot be assigned to.
[[nodiscard]] Array sliding_window_view(const Array& x, List<std::int64_t> window, const Axes& axes = {});

// These give new arrays.

/// The parts, which have one shape, along a new axis.
[[nodiscard]] Array stack(List<Array> parts, Integer axis = 0);
/// Reversed. NumPy's is a view, so that writing to this one is refused.
[[nodiscard]] Array flip(const Array& x, const Axes& axes = {});
/// Moved toward the end and around, by one shift for all of `axes` or one for each. With no axes, in row-major order.
[[nodiscard]] Array roll(const Array& x, List<std::int64_t> shifts, const Axes& axes = {});
[[nodiscard]] Array roll(const Array& x, Integer shift, const Axes& axes = {});
[[nodiscard]] Array roll(const Array& x, std::initializer_list<std::int64_t> shifts, const Axes& axes = {});
/// Each slice `count` times over. With no axis, each element, and the result has rank 1.
[[nodiscard]] Array repeat(const Array& x, Integer count, Axis axis = {});
/// The same with a count for each slice, in any integer dtype. It waits for them, and so cannot be recorded.
[[nodiscard]] Array repeat(const Array& x, const Array& counts, Axis axis = {});
/// The whole, so many times along each of the last axes.
[[nodiscard]] Array tile(const Array& x, List<std::int64_t> counts);

/// What lies beyond `a b c`.
enum class PadMode : std::uint8_t {
  constant,   ///< v v | a b c | v v
  edge,       ///< a a | a b c | c c
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
};

/// The elements to add at the two ends of an axis.
struct PadWidth {
  PadWidth(Integer at_start, Integer at_end) : before(at_start.value()), after(at_end.value()) {}
  std::int64_t before, after;
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;
};

/// With a width for each axis, outermost first, as in `pad(x, {{0, 0}, {1, 2}})`.
[[nodiscard]] Array pad(const Array& x, List<PadWidth> widths, const PadOptions& options = {});

}  // namespace giz
