#include "codegen/src/lower/word_pair.hpp"

namespace giz::ir {
namespace {

Value as_signed(const Value& word) { return bitcast(word, DType::i32); }
Value as_word(const Value& value) { return cast(value, DType::u32); }
Value is_negative(const WordPair& a) { return as_signed(a.high) < 0; }
/// All ones where the word's top bit is set, and zeros elsewhere.
Value sign_of(const Value& word) { return as_word(as_signed(word) >> 31); }

Value below(const WordPair& a, const WordPair& b) {
  const Value by_low = a.low < b.low, by_high = a.high < b.high;
  return select(a.high == b.high, by_low, by_high);
}

/// Schoolbook division of unsigned numbers, one bit a step. The dividend leaves at the top as the quotient comes in.
void divide_bit_by_bit(Builder& builder, const PairVariable& quotient, const PairVariable& remainder,
                       const WordPair& divisor) {
  builder.loop(0, 64, 1, [&](Value) {
    const WordPair pending = quotient.get(), left = remainder.get(), doubled = left + left, moved = pending + pending;
    const WordPair trial = {doubled.low | pending.high >> 31, doubled.high};
    const Value fits = !below(trial, divisor);
    remainder.set(choose(fits, trial - divisor, trial));
    quotient.set({moved.low | as_word(fits), moved.high});
  });
}

WordPair from_float(const Value& x) {
  const Value size = abs(x), high = trunc(size * 0x1p-32F), negative = x < 0;
  const WordPair whole = {as_word(fma(high, -0x1p32F, size)), as_word(high)};
  const Value ones_unless_negative = ~sign_of(bitcast(x, DType::u32));
  const WordPair limit = {ones_unless_negative, ones_unless_negative ^ 0x80000000};
  const WordPair in_range = choose(negative, -whole, whole);
  return choose(size >= 0x1p63F, limit, in_range);
}

Value to_float(const WordPair& a) {
  // The top 32 bits are rounded once, after the rest are folded into the lowest of them.
  const WordPair size = magnitude(a);
  const Value zeros = leading_zeros(size.high);
  const WordPair top = size << zeros;
  const Value scale = bitcast((127 + 32 - zeros) << 23, DType::f32);
  const Value result = cast(top.high | as_word(top.low != 0), DType::f32) * scale, negated = -result;
  return select(is_negative(a), negated, result);
}

}  // namespace

WordPair operator+(const WordPair& a, const WordPair& b) {
  const Value low = a.low + b.low, carry = as_word(low < a.low);
  return {low, a.high + b.high + carry};
}

WordPair operator-(const WordPair& a, const WordPair& b) {
  const Value borrow = as_word(a.low < b.low);
  return {a.low - b.low, a.high - b.high - borrow};
}

WordPair operator-(const WordPair& a) {
  const Value borrow = as_word(a.low != 0);
  return {-a.low, -a.high - borrow};
}

WordPair operator*(const WordPair& a, const WordPair& b) {
  const Value carried = mul_high(a.low, b.low), one_way = a.low * b.high, other_way = a.high * b.low;
  return {a.low * b.low, carried + one_way + other_way};
}

// A word's shift count is taken modulo 32. So the bits that cross over move in two steps, which may add up to 32.

WordPair operator<<(const WordPair& a, const Value& count) {
  const Value low = a.low << count, rest = ~count, crossing = a.low >> 1 >> rest, high = a.high << count | crossing;
  const Value whole_word = (count & 32) != 0;
  return {select(whole_word, 0, low), select(whole_word, low, high)};
}

WordPair operator>>(const WordPair& a, const Value& count) {
  const Value rest = ~count, crossing = a.high << 1 << rest, low = a.low >> count | crossing;
  const Value signed_count = as_signed(count), high = as_word(as_signed(a.high) >> signed_count);
  const Value whole_word = (count & 32) != 0;
  return {select(whole_word, high, low), select(whole_word, sign_of(a.high), high)};
}

Value equal(const WordPair& a, const WordPair& b) {
  const Value by_low = a.low == b.low;
  return by_low && a.high == b.high;
}

Value less(const WordPair& a, const WordPair& b) {
  const WordPair first = {a.low, as_signed(a.high)}, second = {b.low, as_signed(b.high)};
  return below(first, second);
}

WordPair choose(const Value& condition, const WordPair& then, const WordPair& otherwise) {
  return {select(condition, then.low, otherwise.low), select(condition, then.high, otherwise.high)};
}

WordPair magnitude(const WordPair& a) {
  const WordPair negated = -a;
  return choose(is_negative(a), negated, a);
}

Division divide(Builder& builder, const WordPair& a, const WordPair& b) {
  const WordPair dividend = magnitude(a), divisor = magnitude(b);
  const Value zero = builder.constant(DType::u32, 0);
  // Most are indices, which fit a word. Division by zero goes this way too, since it gives zeros.
  const PairVariable quotient(builder, {dividend.low / divisor.low, zero});
  const PairVariable remainder(builder, {dividend.low % divisor.low, zero});
  const Value is_wide = (dividend.high | divisor.high) != 0;
  builder.when(is_wide && (divisor.low | divisor.high) != 0, [&] {
    quotient.set(dividend);
    remainder.set({zero, zero});
    divide_bit_by_bit(builder, quotient, remainder, divisor);
  });
  const WordPair whole = quotient.get(), left = remainder.get();
  const Value negative = is_negative(a), signs_differ = negative ^ is_negative(b);
  return {choose(signs_differ, -whole, whole), choose(negative, -left, left)};
}

WordPair to_word_pair(const Value& value) {
  if (value.dtype() == DType::f32) return from_float(value);
  const Value low = as_word(value);
  return {low, is_signed_integer(value.dtype()) ? sign_of(low) : low & 0};
}

Value from_word_pair(const WordPair& a, DType dtype) { return dtype == DType::f32 ? to_float(a) : cast(a.low, dtype); }

}  // namespace giz::ir
