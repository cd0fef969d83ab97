#include "tensor/src/kernels/coordinates.hpp"

#include <bit>
#include <vector>

namespace giz::tensor {

Value ceil_div(const Value& number, int divisor) {
  return cast((cast(number, DType::u32) + (divisor - 1)) / divisor, DType::i32);
}

std::pair<Value, Value> divide(const Value& number, int divisor) {
  return {number >> std::countr_zero(static_cast<unsigned>(divisor)), number & (divisor - 1)};
}

Value iota(Builder& k, int elements) {
  std::vector<Value> numbers(static_cast<std::size_t>(elements));
  for (int at = 0; Value & number : numbers) number = k.constant(DType::i32, at++);
  return pack(numbers);
}

}  // namespace giz::tensor
