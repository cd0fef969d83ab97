#include "tensor/src/kernels/coordinates.hpp"

#include <bit>

namespace giz::tensor {

Value ceil_div(const Value& number, int divisor) {
  return cast((cast(number, DType::u32) + (divisor - 1)) / divisor, DType::i32);
}

std::pair<Value, Value> divide(const Value& number, int divisor) {
  return {number >> std::countr_zero(static_cast<unsigned>(divisor)), number & (divisor - 1)};
}

}  // namespace giz::tensor
