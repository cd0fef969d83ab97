// Small helpers for kernels that work on single elements and on vectors alike.
#pragma once

#include <giz/kernel.hpp>

#include <vector>

namespace giz {

/// The vector of `element(0)`, `element(1)` and so on.
template <class F>
[[nodiscard]] Value vector_of(int elements, F element) {
  std::vector<Value> parts;
  parts.reserve(static_cast<std::size_t>(elements));
  for (int i = 0; i < elements; ++i) parts.push_back(element(i));
  return pack(parts);
}

/// The vector 0, 1, 2...
[[nodiscard]] inline Value iota(Builder& k, int elements, DType dtype = DType::i32) {
  return vector_of(elements, [&](int i) { return k.constant(dtype, i); });
}

/// Every `stride`-th element of a vector, from `first`.
[[nodiscard]] inline Value every(const Value& vector, int stride, int first) {
  return vector_of(vector.elements() / stride, [&](int at) { return extract(vector, first + at * stride); });
}

/// Joins the elements of a vector as a tree. Their number is a power of two.
[[nodiscard]] inline Value folded(Value vector, Value (*join)(Operand, Operand)) {
  for (int half = vector.elements() / 2; half > 0; half /= 2) {
    const Value low = extract(vector, 0, half);
    vector = join(low, extract(vector, half, half));
  }
  return vector;
}

/// One boolean: whether any element of `conditions` holds.
[[nodiscard]] inline Value any_of(const Value& conditions) {
  Value any = extract(conditions, 0);
  for (int i = 1; i < conditions.elements(); ++i) any = any || extract(conditions, i);
  return any;
}

}  // namespace giz
