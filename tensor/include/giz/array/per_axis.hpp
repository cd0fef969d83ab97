// An option of the operations on images.
#pragma once

#include <giz/array/integer.hpp>

#include <concepts>
#include <initializer_list>
#include <vector>

namespace giz {

/// One number for all spatial axes, or one for each: `2`, or `{2, 1}`.
class PerAxis {
 public:
  PerAxis() = default;
  template <std::convertible_to<Integer> T>
  PerAxis(T all) : numbers_{Integer(all).value()} {}
  PerAxis(std::initializer_list<std::int64_t> each) : numbers_(each) {}
  PerAxis(std::vector<std::int64_t> each) : numbers_(std::move(each)) {}

  /// As they were given.
  [[nodiscard]] const std::vector<std::int64_t>& numbers() const { return numbers_; }

 private:
  std::vector<std::int64_t> numbers_;
};

}  // namespace giz
