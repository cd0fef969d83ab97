// Decoding two elements at a time, in 16-bit arithmetic, for the registers of a matrix unit.
#include <cmath>
#include <giz/tile/block_format.hpp>

#include "tile/src/support/vectors.hpp"

namespace giz::tiles {
namespace {

constexpr int upper_half = 16;

/// Twice the values. With its sign at the top and the rest at the foot of the exponent, an e2m1 is a tiny float.
Value e2m1_pair(const BlockMatrix::Pair& pair, DType dtype) {
  constexpr std::uint32_t nibbles = 0x000F000F, byte_to_halves = 0x1001, sign = 0x8000, both_halves = 0x10001;
  const int foot = traits_of(dtype).fraction_bits - 1, bias = (1 << (traits_of(dtype).exponent_bits - 1)) - 1;
  const auto [first, second] = pair.places;
  const Value fields = (first == second ? pair.word >> first : (pair.word & 0xFF) * byte_to_halves) & nibbles;
  // In f16 the two copies would overlap, and so cannot come from one multiply.
  const Value copies = dtype == DType::bf16 ? fields * (1U << foot | sign >> 3)
                                            : (fields & 7 * both_halves) << foot | (fields & 8 * both_halves) << 12;
  return fast_fma(bitcast(copies & (sign | 7U << foot) * both_halves, dtype), std::ldexp(1.0, bias), -0.0);
}

}  // namespace

std::vector<Value> BlockMatrix::factors(List<Value> groups) const {
  if (!decodes_in_16_bits()) {
    const auto [scales, biases] = widen(groups);
    std::vector<Value> each;
    each.reserve(static_cast<std::size_t>(scales.elements()));
    for (int at = 0; at < scales.elements(); ++at)
      each.push_back(biases ? pack({extract(scales, at), extract(*biases, at)}) : extract(scales, at));
    return each;
  }
  if (format_.splits_scales_in(dtype_)) {
    const Value whole = cast(groups[0], DType::f32), rounded = cast(cast(whole, dtype_), DType::f32);
    return {bitcast(cast(pack({rounded, whole - rounded}), dtype_), DType::u32)};
  }
  const Value scale = format_.scaling == Scaling::floats ? groups[0] : cast(widen(groups).scales, dtype());
  const Value both = pack({scale, format_.affine ? groups[1] : k_.constant(dtype(), 0)});
  const Value weights = pack({k_.constant(dtype(), 1), k_.constant(dtype(), shrinkage())});
  return {bitcast(format_.affine && shrinkage() != 1 ? fast_fma(both, weights, -0.0) : both, DType::u32)};
}

/// Masked, a field is a float already: a subnormal bf16, or in the significand of 1024 an f16. One fma makes that its
/// level, exactly, but no bf16 is large enough to bring a subnormal all the way up.
Value BlockMatrix::integer_pair(const Pair& pair, DType dtype) const {
  constexpr std::uint32_t f16_of_1024 = 0x64006400;
  constexpr int highest_exponent = 127;
  const bool is_bf16 = dtype == DType::bf16;
  const auto in_places = [&](std::uint32_t field) {
    return field << pair.places[0] | field << (upper_half + pair.places[1]);
  };
  const auto for_places = [&](auto number) {
    return vector_of(2, [&](int at) { return k_.constant(dtype, number(pair.places.at(at))); });
  };

  const std::uint32_t low = in_places(format_.mask()),
                      whole = in_places((1U << (format_.bits + format_.high_bits)) - 1);
  const std::uint32_t marks = in_places(static_cast<std::uint32_t>(format_.zero)) | (is_bf16 ? 0 : f16_of_1024);
  Value fields = (pair.high ? (pair.word & low) | (*pair.high & ~low) : pair.word) & whole;
  if (marks != 0) fields = fields ^ unknown(k_.constant(DType::u32, marks));
  const Value powers = for_places([&](int place) { return std::ldexp(1.0, (is_bf16 ? highest_exponent : 0) - place); });
  const Value offsets = for_places(
      [&](int place) { return -shrinkage() * static_cast<float>(format_.zero + (is_bf16 ? 0 : 1024 >> place)); });
  return fast_fma(bitcast(fields, dtype), powers, offsets);
}

Value BlockMatrix::decode_pair(const Pair& pair, const Value& factors) const {
  const DType narrow = decodes_in_16_bits() ? dtype_ : DType::f16;
  const Value q = format_.levels == Levels::integers ? integer_pair(pair, narrow)
                  : format_.levels == Levels::e2m1   ? e2m1_pair(pair, narrow)
                                                     : every(bitcast(pair.word, format_.float8()), 2, 0);
  if (!decodes_in_16_bits()) {
    const std::optional<Value> bias = format_.affine ? std::optional(extract(factors, 1)) : std::nullopt;
    return cast(scaled(cast(q, DType::f32), {extract(factors, 0), bias}), dtype_);
  }
  constexpr std::uint32_t lower_half_twice = 0x1010, upper_half_twice = 0x3232;
  const auto factor = [&](std::uint32_t half) { return bitcast(permute_bytes(factors, factors, half), dtype()); };
  const Value rest = factor(upper_half_twice);
  return fast_fma(q, factor(lower_half_twice), format_.splits_scales_in(dtype_) ? fast_fma(q, rest, -0.0) : rest);
}

}  // namespace giz::tiles
