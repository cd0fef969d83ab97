// The generator behind every random number.
#pragma once

#include <giz/kernel.hpp>

#include <array>

namespace giz::tensor {

/// The last word of a counter, which keeps the uses of one seed apart.
enum class Distribution : std::uint8_t { uniform, normal, gumbel };

/// Philox4x32-10, from Salmon and others, "Parallel Random Numbers: As Easy as 1, 2, 3" (2011). All are u32.
[[nodiscard]] inline std::array<Value, 4> philox(std::array<Value, 4> words, std::array<Value, 2> key) {
  constexpr std::uint32_t multipliers[] = {0xD2511F53, 0xCD9E8D57}, key_steps[] = {0x9E3779B9, 0xBB67AE85};
  for (int round = 0; round < 10; ++round) {
    words = {mul_high(words[2], multipliers[1]) ^ words[1] ^ key[0], words[2] * multipliers[1],
             mul_high(words[0], multipliers[0]) ^ words[3] ^ key[1], words[0] * multipliers[0]};
    key = {key[0] + key_steps[0], key[1] + key_steps[1]};
  }
  return words;
}

}  // namespace giz::tensor
