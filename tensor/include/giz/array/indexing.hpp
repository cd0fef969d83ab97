// NumPy's indexing, gathers and scatters. Arrays of indices have any integer dtype, and a negative index counts from
// the end. One that lies outside its axis reads zeros or writes nothing, and the next sync is a `fault`.
#pragma once

#include <giz/array/array.hpp>

#include <variant>

namespace giz {

/// Python's `start:stop:step`, as in `Slice{1, 5}`, `Slice{.stop = -1}` and `Slice{.step = 2}`.
struct Slice {
  std::optional<Integer> start = {}, stop = {};
  Integer step = 1;
};

/// Python's `None`, which adds an axis of size 1, and its `...`, which stands for the axes that are not named.
enum class AxisMark : std::uint8_t { new_axis, ellipsis };
inline constexpr AxisMark new_axis = AxisMark::new_axis, ellipsis = AxisMark::ellipsis;

/// One item between NumPy's brackets. Integers, marks and slices with a positive step give a view. A negative step or
/// an Array gives a copy, which cannot be assigned to: use `assign_at`. An Array of booleans is a mask. That is waited
/// for, and so cannot be recorded.
class Subscript {
 public:
  template <std::convertible_to<Integer> T>
  Subscript(T index) : item_(Integer(index)) {}
  Subscript(Slice slice) : item_(slice) {}
  Subscript(AxisMark mark) : item_(mark) {}
  Subscript(const Array& indices) : item_(indices) {}

  /// The Integer, Slice, AxisMark or Array that it is, or null.
  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&item_);
  }

 private:
  std::variant<Integer, Slice, AxisMark, Array> item_;
};

// C++ would read `x[a, b]` as `x[b]`. Write `x.index({a, b})`.
void operator,(const Slice&, const Subscript&) = delete;
template <std::integral T>
void operator,(T, const Slice&) = delete;

/// The slices that `indices` names, whose axes take the place of `axis`. With no axis, elements in row-major order.
[[nodiscard]] Array take(const Array& x, const Array& indices, Axis axis = {});
/// Picks along `axis`. `indices` has the rank of `x`, and the two broadcast on the other axes.
[[nodiscard]] Array take_along_axis(const Array& x, const Array& indices, Integer axis = -1);

// A copy of `x` in which the places that take_along_axis would read are set to `source`, as by `assign_at`, or have it
// added, as by `add_at`. `source` broadcasts to `indices`, which on the other axes is no longer than `x`.
[[nodiscard]] Array scatter(const Array& x, Integer axis, const Array& indices, const Term& source);
[[nodiscard]] Array scatter_add(const Array& x, Integer axis, const Array& indices, const Term& source);

}  // namespace giz
