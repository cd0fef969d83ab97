// Random programs that mix uniform, evenly spaced and varying values with every kind of control flow.
#pragma once

#include <giz/kernel.hpp>

#include "conformance/src/harness/data.hpp"

namespace giz::conformance {

inline constexpr int random_input_words = 4096;

/// What a random program may use.
struct Ingredients {
  int threads = 0;
  /// `random_input_words` of i32, and one i32.
  Memory input;
  Value scalar;
  /// Those that values pass through, beside i32.
  std::vector<DType> dtypes;
  /// Shuffles need every lane of a subgroup.
  bool has_whole_subgroups = false;
};

/// Gives an i32 for each thread that depends on every value computed, but not on the order in which threads run. Its
/// floats are small whole numbers, so they are exact on any device.
[[nodiscard]] Value write_random_program(Random& random, Builder& k, const Ingredients& ingredients);

}  // namespace giz::conformance
