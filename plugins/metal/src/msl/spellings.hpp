// MSL's types, constants and expressions, and the functions that they call.
#pragma once

#include "codegen/src/source/dialect.hpp"
#include "codegen/src/source/library.hpp"

namespace giz::metal::msl {

/// bf16 is a `ushort` with its bits, since `bfloat` would need macOS 14.
[[nodiscard]] std::string_view type_name(DType dtype);
/// "float" or "float4". MSL has vectors of up to four.
[[nodiscard]] std::string vector_name(DType dtype, std::size_t elements);
[[nodiscard]] std::string constant(DType dtype, std::uint64_t bits);

[[nodiscard]] std::span<const source::Spelling> spellings();
[[nodiscard]] std::span<const source::Function> library();

}  // namespace giz::metal::msl
