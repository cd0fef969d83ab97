// Operands that find faults: each dtype's edge values, and random ones.
#include "conformance/src/harness/samples.hpp"

#include <algorithm>
#include <limits>

namespace giz::conformance {
namespace {

Data from_bits(DType dtype, List<std::int64_t> patterns) {
  Data data(dtype, std::ssize(patterns));
  std::int64_t at = 0;
  for (const std::int64_t bits : patterns) data.set_bits(at++, static_cast<std::uint64_t>(bits));
  return data;
}

Data float_edges(DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity(), nan = std::numeric_limits<double>::quiet_NaN();
  // clang-format off
  return Data::of(dtype, {
      0.0, -0.0, 1, -1, infinity, -infinity, nan, 3, 1.0 / 3,
      0.5, -0.5, 1.5, 2.5, 0x1.fffffep-2, 0x1.fffffep22,                      // Rounding to whole numbers.
      0x1p-149, -0x1.fffffcp-127, 0x1p-126, 0x1.fffffep127, -0x1.fffffep127,  // The ends of f32.
      0x1p-24, 0x1p-25, 0x1.8p-24, 0x1p-14, 65504, 65520, 0x1p-133,           // Those of f16 and bf16.
      0x1.002p0, 0x1.006p0, 0x1.01p0, 0x1.03p0, 0x1.000002p0,                 // Their ties.
      255.5, -128.5, 0x1.fffffep30, 0x1p31, -0x1p31, 0x1p32, 0x1p63, -0x1p63});  // The ends of the integers.
  // clang-format on
}

Data double_edges() {
  constexpr double infinity = std::numeric_limits<double>::infinity(), nan = std::numeric_limits<double>::quiet_NaN();
  constexpr double highest = std::numeric_limits<double>::max(), last = 0x1p-52;
  // clang-format off
  return Data::of(DType::f64, {
      0.0, -0.0, 1, -1, infinity, -infinity, nan, 3, 1.0 / 3,
      0.5, -0.5, 2.5, 0.5 - last / 4, 0x1p52 - 0.5,                          // Rounding to whole numbers.
      0x1p-1074, -0x1.fp-1023, 0x1p-1022, highest, -highest,                 // The ends of f64.
      0x1.ffffffp127, 0x1p-150, 0x1.000001p0, 0x1.000001p0 + last,           // Ties in f32.
      0x1.002p0 + last, 0x1.006p0 - last, 65520 - 0x1p-30, 0x1p-25 + 1e-20,  // Beside those of f16, which f32 would hide.
      0x1.01p0 + last, 0x1.03p0 - last, 0x1.1p0 + last, 0x1.2p0 + last,      // And of bf16 and the 8-bit floats.
      255.5, 0x1p31 - 0.5, -0x1p31 - 1, 0x1p32 - 0.5, 0x1p32,                // The ends of the integers.
      0x1p63, -0x1p63, 0x1p64 - 2048, 0x1p64});
  // clang-format on
}

/// Narrower dtypes take the low bits.
Data integer_edges(DType dtype) {
  const std::int64_t highest = INT64_MAX >> (64 - 8 * size_of(dtype)), one = 1;
  // clang-format off
  return from_bits(dtype, {
      0, 1, -1, 2, -2, 7, -7, highest, -highest, -highest - 1,
      31, 32, 33, 63, 64, 127, 128, 255, 256, 65535, 65536,        // Shift counts, and the ends of narrower dtypes.
      INT32_MAX, INT32_MIN, UINT32_MAX, one << 32,                 // Carries between words.
      (1 << 24) + 1, (1 << 24) + 3, (one << 62) + (one << 38) + 1,  // Ties in f32, and one only a double sees so.
      (one << 53) + 1, (one << 53) + 3, INT64_MIN + 1025});          // Ties in f64, and a u64 just past one.
  // clang-format on
}

}  // namespace

Data edge_values(DType dtype) {
  if (dtype == DType::boolean) return from_bits(dtype, {0, 1});
  if (dtype == DType::f64) return double_edges();
  return is_float(dtype) ? float_edges(dtype) : integer_edges(dtype);
}

Data sample_values(Random& random, DType dtype, std::int64_t count, int position) {
  Data values = random.bits(dtype, count);
  if (dtype != DType::boolean) {
    const Data moderate = is_float(dtype) ? random.uniform(dtype, count, -12, 12)
                                          : random.integers(dtype, count, is_signed_integer(dtype) ? -100 : 0, 100);
    for (std::int64_t at = 0; at < count; ++at)
      if (at >> position & 1) values.set_bits(at, moderate.bits(at));
  }
  const Data edges = edge_values(dtype);
  const std::int64_t kinds = edges.size();
  for (std::int64_t at = 0; at < std::min(kinds * kinds, count * 7 / 8); ++at)
    values.set_bits(at, edges.bits((at + position * (at / kinds)) % kinds));
  return values;
}

}  // namespace giz::conformance
