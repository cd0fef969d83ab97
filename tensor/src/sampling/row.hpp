// What both sampling kernels know of a row of logits.
#pragma once

#include <giz/kernel.hpp>

#include <array>
#include <functional>

#include "tensor/src/lines/team.hpp"

namespace giz::tensor {

inline constexpr int chunk_tokens = 256;

/// The threads that read a chunk together: a subgroup, or a processor's one thread with its vectors.
[[nodiscard]] inline int chunk_readers(const Target& target) {
  return target.is_processor() ? 1 : target.subgroup_size;
}

/// Some of a chunk's tokens, as vectors. Past the row's end the logits are -infinity.
struct TokenRun {
  Value tokens, logits;
  /// One for each four tokens: what they have in their Philox counter.
  Value groups;
};

[[nodiscard]] Value joined_over(Team& team, const Variable& part, Value (*join)(Operand, Operand));

/// The token with the highest score so far, and of equals the first.
class Leader {
 public:
  explicit Leader(Builder& k);

  /// Single elements or vectors.
  void offer(Value scores, Value tokens) const;
  /// The score and the token, of all that the team's threads were offered.
  [[nodiscard]] Team::Values of(Team& team) const;

 private:
  Variable score_, token_;
};

struct LogitRow {
  /// Calls `visit` for this thread's share of a chunk.
  void for_each_run(const Value& chunk, const std::function<void(const TokenRun&)>& visit) const;
  [[nodiscard]] Value logit(const Value& token, Operand when = true) const;
  /// The logarithm of how much less likely `values` are than the logit `top`.
  [[nodiscard]] Value below(const Value& values, const Value& top) const;
  [[nodiscard]] Value noise(const TokenRun& run) const;

  Builder& k;
  const Target& target;
  Memory logits;
  Value start, length, temperature, counter, stream;
  std::array<Value, 2> seed;
};

}  // namespace giz::tensor
