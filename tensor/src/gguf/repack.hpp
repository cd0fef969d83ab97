// GGUF's blocks, brought into the layout of the tile layer's formats. Few of them are aligned as they lie in a file.
#pragma once

#include <giz/array/quantized.hpp>

#include <functional>
#include <vector>

#include "tensor/src/gguf/types.hpp"

namespace giz::tensor {

[[nodiscard]] std::vector<std::string_view> repacked_gguf_types();

/// Gives so many bytes of a tensor, from that one on.
using ReadBytes = std::function<std::vector<std::byte>(std::int64_t at, std::int64_t bytes)>;

/// For one of those types, and an [out, in] whose rows are whole blocks. Several threads `read` about a megabyte each.
[[nodiscard]] Quantized repack_gguf(const Gpu& gpu, const GgufType& type, const Shape& shape, const ReadBytes& read);

}  // namespace giz::tensor
