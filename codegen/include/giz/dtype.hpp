// Element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace giz {

/// Host tensors hold them all, and `Gpu::supports` tells which a device does. Plugins know a dtype by its number, so
/// new ones go at the end.
enum class DType : std::uint8_t {
  // clang-format off
  boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, f8_e4m3, f8_e5m2
  // clang-format on
};

/// What a dtype's bits stand for. `none` is that of a number that is no DType.
enum class DTypeClass : std::uint8_t { none, boolean, signed_integer, unsigned_integer, floating };

/// All that is known of a dtype.
struct DTypeTraits {
  /// The enumerator's own.
  std::string_view name = "invalid";
  DTypeClass type_class = DTypeClass::none;
  /// Of one element in memory.
  int bits = 0;
  /// The finite range. The highest 64-bit integers are rounded down to a double.
  double lowest = 0, highest = 0;
  /// A float's fields. The fraction leaves out the leading 1.
  int exponent_bits = 0, fraction_bits = 0;
  /// A float without it has numbers in its highest exponent too, and is NaN only with all of both fields set.
  bool has_infinity = false;
};

/// Every dtype, by its number.
inline constexpr DTypeTraits dtype_table[] = {
    {"boolean", DTypeClass::boolean, 8, 0, 1},
    {"i8", DTypeClass::signed_integer, 8, INT8_MIN, INT8_MAX},
    {"u8", DTypeClass::unsigned_integer, 8, 0, UINT8_MAX},
    {"i16", DTypeClass::signed_integer, 16, INT16_MIN, INT16_MAX},
    {"u16", DTypeClass::unsigned_integer, 16, 0, UINT16_MAX},
    {"i32", DTypeClass::signed_integer, 32, INT32_MIN, INT32_MAX},
    {"u32", DTypeClass::unsigned_integer, 32, 0, UINT32_MAX},
    {"i64", DTypeClass::signed_integer, 64, -0x1p63, 0x1.fffffffffffffp62},
    {"u64", DTypeClass::unsigned_integer, 64, 0, 0x1.fffffffffffffp63},
    {"f16", DTypeClass::floating, 16, -65504, 65504, 5, 10, true},
    {"bf16", DTypeClass::floating, 16, -0x1.fep127, 0x1.fep127, 8, 7, true},
    {"f32", DTypeClass::floating, 32, -0x1.fffffep127, 0x1.fffffep127, 8, 23, true},
    {"f64", DTypeClass::floating, 64, -0x1.fffffffffffffp1023, 0x1.fffffffffffffp1023, 11, 52, true},
    {"f8_e4m3", DTypeClass::floating, 8, -448, 448, 4, 3, false},
    {"f8_e5m2", DTypeClass::floating, 8, -57344, 57344, 5, 2, true},
};

/// A dtype's row, or the defaults for a number that is no DType.
[[nodiscard]] constexpr DTypeTraits traits_of(DType dtype) {
  const auto row = static_cast<std::size_t>(dtype);
  return row < std::size(dtype_table) ? dtype_table[row] : DTypeTraits{};
}

/// The bytes that one element takes by itself; 0 for a number that is no DType.
[[nodiscard]] constexpr std::int64_t size_of(DType dtype) { return (traits_of(dtype).bits + 7) >> 3; }

/// The enumerator's own name, such as "bf16".
[[nodiscard]] constexpr std::string_view name_of(DType dtype) { return traits_of(dtype).name; }

// Classes of dtypes. A boolean is in none.
[[nodiscard]] constexpr bool is_float(DType dtype) { return traits_of(dtype).type_class == DTypeClass::floating; }
/// These floats are stored, moved and cast, but not computed in. A cast to one saturates.
[[nodiscard]] constexpr bool is_float8(DType dtype) { return is_float(dtype) && size_of(dtype) == 1; }
[[nodiscard]] constexpr bool is_signed_integer(DType dtype) {
  return traits_of(dtype).type_class == DTypeClass::signed_integer;
}
[[nodiscard]] constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || traits_of(dtype).type_class == DTypeClass::unsigned_integer;
}

}  // namespace giz
