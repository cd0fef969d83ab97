// Element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace giz {

/// Devices compute in all but i16, u16, u64 and f64, which only host tensors and files hold.
enum class DType : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

/// The bytes of one element in memory; 0 for a number that is no DType.
[[nodiscard]] constexpr std::int64_t size_of(DType dtype) {
  constexpr std::int64_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
  const auto row = static_cast<std::size_t>(dtype);
  return row < std::size(sizes) ? sizes[row] : 0;
}

/// The enumerator's own name, such as "bf16".
[[nodiscard]] constexpr std::string_view name_of(DType dtype) {
  constexpr std::string_view names[] = {"boolean", "i8",  "u8",  "i16",  "u16", "i32", "u32",
                                        "i64",     "u64", "f16", "bf16", "f32", "f64"};
  const auto row = static_cast<std::size_t>(dtype);
  return row < std::size(names) ? names[row] : "invalid";
}

// Classes of dtypes. A boolean is in none.
[[nodiscard]] constexpr bool is_float(DType dtype) { return dtype >= DType::f16 && dtype <= DType::f64; }
[[nodiscard]] constexpr bool is_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::u64; }
[[nodiscard]] constexpr bool is_signed_integer(DType dtype) {
  return dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32 || dtype == DType::i64;
}

}  // namespace giz
