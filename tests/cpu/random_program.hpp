// Random programs that mix uniform, evenly spaced and varying values with every kind of control flow.
#pragma once

#include <giz/kernel.hpp>

#include <cstdint>

namespace giz::test {

inline constexpr int random_input_words = 4096;

/// It has an output of one word for each thread, an input of `random_input_words`, and one i32 scalar. Its result does
/// not depend on the order in which threads run.
[[nodiscard]] Program random_program(std::uint32_t seed, int threads);

}  // namespace giz::test
