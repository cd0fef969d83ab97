// 64-bit arithmetic in 32-bit words, with the meaning that the IR gives it for i64.
#pragma once

#include <giz/kernel/builder.hpp>

namespace giz::ir {

/// An i64, or a vector of them, as two u32 values of the same length.
struct WordPair {
  Value low, high;
};

[[nodiscard]] WordPair operator+(const WordPair& a, const WordPair& b);
[[nodiscard]] WordPair operator-(const WordPair& a, const WordPair& b);
[[nodiscard]] WordPair operator-(const WordPair& a);
[[nodiscard]] WordPair operator*(const WordPair& a, const WordPair& b);
/// `count` is u32.
[[nodiscard]] WordPair operator<<(const WordPair& a, const Value& count);
[[nodiscard]] WordPair operator>>(const WordPair& a, const Value& count);
[[nodiscard]] Value equal(const WordPair& a, const WordPair& b);
[[nodiscard]] Value less(const WordPair& a, const WordPair& b);
[[nodiscard]] WordPair choose(const Value& condition, const WordPair& then, const WordPair& otherwise);
[[nodiscard]] WordPair magnitude(const WordPair& a);

struct Division {
  WordPair quotient, remainder;
};
/// For single elements.
[[nodiscard]] Division divide(Builder& builder, const WordPair& a, const WordPair& b);

/// Casts from and to f32 or any other integer.
[[nodiscard]] WordPair to_word_pair(const Value& value);
[[nodiscard]] Value from_word_pair(const WordPair& a, DType dtype);

/// A Variable that holds a pair.
struct PairVariable {
  Variable low, high;

  PairVariable(Builder& builder, const WordPair& initial)
      : low(builder.variable(initial.low)), high(builder.variable(initial.high)) {}
  [[nodiscard]] WordPair get() const { return {low.get(), high.get()}; }
  void set(const WordPair& value) const {
    low.set(value.low);
    high.set(value.high);
  }
};

}  // namespace giz::ir
