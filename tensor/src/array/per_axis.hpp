// Checking a PerAxis option.
#pragma once

#include <algorithm>
#include <giz/array/per_axis.hpp>

#include "codegen/src/support/fail.hpp"

namespace giz::tensor {

/// Its number for each of `rank` spatial axes, none of which may be under `least`.
[[nodiscard]] inline std::vector<std::int64_t> for_each_axis(std::string_view operation, std::string_view name,
                                                             const PerAxis& option, std::size_t rank,
                                                             std::int64_t least) {
  std::vector<std::int64_t> numbers = option.numbers();
  if (numbers.size() != 1 && numbers.size() != rank) {
    throw_usage("{}: `{}` has {} numbers, but must have one, or one for each of the {} spatial axes.", operation, name,
                numbers.size(), rank);
  }
  if (std::ranges::min(numbers) < least)
    throw_usage("{}: `{}` has {}, but must be {} or more.", operation, name, std::ranges::min(numbers), least);
  numbers.resize(rank, std::int64_t{numbers.front()});
  return numbers;
}

}  // namespace giz::tensor
