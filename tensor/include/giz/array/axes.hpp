// The axes that an operation works along. A negative one counts from the end.
#pragma once

#include <giz/array/integer.hpp>

#include <concepts>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <vector>

namespace giz {

/// One axis. None is every element in turn.
class Axis {
 public:
  Axis() = default;
  template <std::convertible_to<Integer> T>
  Axis(T axis) : index_(Integer(axis).value()) {}

  /// As it was given, or nothing for every element.
  [[nodiscard]] std::optional<std::int64_t> index() const { return index_; }

 private:
  std::optional<std::int64_t> index_;
};

/// One axis, or several as in `{0, 2}`. `{}` is all of them, while an empty container is none.
class Axes {
 public:
  Axes() = default;
  template <std::convertible_to<Integer> T>
  Axes(T axis) : Axes({Integer(axis)}) {}
  Axes(Axis axis) {
    if (axis.index()) indices_.emplace(1, *axis.index());
  }
  Axes(std::initializer_list<Integer> axes) { set(axes); }
  template <std::ranges::input_range R>
    requires std::convertible_to<std::ranges::range_value_t<R>, Integer>
  Axes(const R& axes) {
    set(axes);
  }

  /// As they were given, or nothing for all.
  [[nodiscard]] const std::optional<std::vector<std::int64_t>>& indices() const { return indices_; }

 private:
  template <class R>
  void set(const R& axes) {
    indices_.emplace();
    for (const Integer axis : axes) indices_->push_back(axis.value());
  }

  std::optional<std::vector<std::int64_t>> indices_;
};

}  // namespace giz
