// The meaning of the operations that work element by element.
#pragma once

#include <giz/ir/ops.hpp>

#include <cstddef>
#include <cstring>

namespace giz::ir {

template <class T>
[[nodiscard]] T element_at(const std::byte* elements, std::size_t position = 0) {
  T value;
  std::memcpy(&value, elements + position * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void set_element(std::byte* elements, std::size_t position, T value) {
  std::memcpy(elements + position * sizeof(T), &value, sizeof(T));
}

/// Computes `count` results from as many elements of each operand. Booleans are bytes, 0 or 1.
using Elementwise = void (*)(std::byte* results, const std::byte* const* operands, std::size_t count);

/// Null if the operation is of another kind. `operand` is the dtype of its last operand. Floats need the default
/// rounding and flush modes.
[[nodiscard]] Elementwise elementwise(Op op, DType result, DType operand);

}  // namespace giz::ir
