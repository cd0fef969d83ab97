// A workgroup's search of one row for the token that the filters let win.
#pragma once

#include "tensor/src/sampling/row.hpp"

namespace giz::tensor {

/// A chunk, with no filter. `mass` and `score` count from its own `top`, the largest logit.
struct ChunkSummary {
  static constexpr int words = 4;
  Value top, mass, score, token;

  /// To and from a vector of u32.
  [[nodiscard]] Value packed() const;
  [[nodiscard]] static ChunkSummary unpacked(const Value& record);
};

/// The whole workgroup makes each call. A floor is a logit as an i32 of the same order.
class TokenSearch {
 public:
  /// The row's `chunks` summaries lie in `summaries` from the word `first`.
  TokenSearch(const LogitRow& row, Team& workgroup, int threads, Memory summaries, Value first, Value chunks);

  // Both give -1 if the row has no distribution.
  [[nodiscard]] Value first_largest() const;
  [[nodiscard]] Value draw(const Value& top_k, const Value& top_p, const Value& min_p) const;

 private:
  /// Gives whether the chunk's tokens must be read after all.
  using UseSummary = std::function<Value(const ChunkSummary&)>;

  void for_each_chunk(const UseSummary& use, const std::function<void(const TokenRun&)>& visit = {}) const;
  [[nodiscard]] Value largest_logit() const;
  [[nodiscard]] Value floor_of_likeliest(const Value& count) const;
  /// Of the tokens from `floor` up.
  [[nodiscard]] Value mass_from(const Value& floor) const;
  [[nodiscard]] Value winner_from(const Value& floor) const;

  Builder& k_;
  const LogitRow& row_;
  Team& workgroup_;
  int threads_;
  Memory summaries_;
  Value first_, chunks_, peak_;
};

}  // namespace giz::tensor
