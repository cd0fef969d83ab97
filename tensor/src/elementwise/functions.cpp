// The functions that the array API standard has beyond the kernel language.
#include "tensor/src/elementwise/functions.hpp"

#include <numbers>

namespace giz::tensor {
namespace {

/// The bits of a float, as a signed integer.
Value float_bits_of(const Value& x) {
  const std::int64_t bytes = size_of(x.dtype());
  return bitcast(x, bytes == 2 ? DType::i16 : bytes == 4 ? DType::i32 : DType::i64);
}

Value is_inside_width(const Value& count) { return (count >= 0) & (count < traits_of(count.dtype()).bits); }

}  // namespace

Value has_sign_bit(const Value& x) { return float_bits_of(x) < 0; }

Value with_sign_bit_of(const Value& magnitude, const Value& sign) {
  const Value bits = float_bits_of(magnitude);
  const auto top = static_cast<std::int64_t>(traits_of(bits.dtype()).lowest);
  return bitcast(select(has_sign_bit(sign), bits | top, bits & ~top), magnitude.dtype());
}

Value next_toward(const Value& from, const Value& to) {
  // In sign and magnitude, the next integer is the next float away from 0.
  const Value start = select(from == 0, with_sign_bit_of(from, to), from), bits = float_bits_of(start);
  const Value next = bitcast(select((from < to) == has_sign_bit(start), bits - 1, bits + 1), from.dtype());
  return select((from < to) | (from > to), next, select(from == to, to, from + to));
}

Value log_add_exp(const Value& a, const Value& b) {
  const Value high = max(a, b), low = min(a, b), gap = low - high;
  // The exponential magnifies what the subtraction lost, so that is put back.
  const Value part = gap - low, lost = (low - (gap - part)) - (high + part), ratio = exp(gap);
  const Value sum = high + log1p(select(ratio > 0, fma(ratio, lost, ratio), ratio));
  return select(a == b, a + std::numbers::ln2, sum);
}

Value shifted_left(const Value& x, const Value& count) { return select(is_inside_width(count), x << count, 0); }

Value shifted_right(const Value& x, const Value& count) {
  if (!is_signed_integer(x.dtype())) return select(is_inside_width(count), x >> count, 0);
  return x >> select(is_inside_width(count), count, traits_of(x.dtype()).bits - 1);
}

}  // namespace giz::tensor
