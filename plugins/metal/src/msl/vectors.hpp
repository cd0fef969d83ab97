// Putting single elements into MSL's short vectors, and taking them out.
#pragma once

#include "codegen/src/source/body.hpp"

namespace giz::metal::msl {

using source::Body;
using source::Elements;

/// One expression for up to four elements.
[[nodiscard]] std::string gather(DType dtype, std::span<const std::string> elements);
/// Names an expression of up to four elements, and gives each of them.
[[nodiscard]] Elements scatter(Body& body, DType dtype, std::size_t count, std::string_view expression);
/// The same bits as elements of another dtype.
[[nodiscard]] Elements repack(Body& body, const Elements& elements, DType from, DType to);

}  // namespace giz::metal::msl
