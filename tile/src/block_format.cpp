#include <giz/tile/block_format.hpp>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::tiles {

std::int64_t BlockFormat::words_in_row(std::int64_t columns) const {
  constexpr std::int64_t words_in_vector = 4, aligned_run = 32;
  if (scaling == Scaling::blocks) columns = round_up(columns, aligned_run);
  return columns / in_word() + round_up(columns * high_bits / 32, words_in_vector);
}

std::optional<DType> BlockFormat::extras_dtype() const {
  if (scaling == Scaling::two_levels) return DType::i8;
  if (scaling == Scaling::zero_points) return DType::u8;
  return affine ? std::optional(scales_dtype) : std::nullopt;
}

bool BlockFormat::decodes_in(DType dtype) const {
  if (scaling == Scaling::exponents) return dtype == DType::bf16;
  return splits_scales_in(dtype) || (scaling == Scaling::floats && high_bits == 0 && scales_dtype == dtype);
}

std::string BlockFormat::key() const {
  const std::string_view alignment = aligned ? "" : ".ragged";
  if (is_named()) return formatted("{}g{}{}", name, group, alignment);
  return formatted("q{}g{}{}.{}{}", bits, group, affine ? 'a' : 's', name_of(scales_dtype), alignment);
}

std::optional<BlockFormat> find_block_format(int bits, bool affine, int group, DType scales, bool aligned) {
  for (BlockFormat format : block_formats) {
    format.scales_dtype = scales;
    format.group = group;
    format.aligned = aligned;
    if (!format.is_named() && format.bits == bits && format.affine == affine) return format;
  }
  return std::nullopt;
}

std::optional<BlockFormat> find_block_format(std::string_view name, int group, bool aligned) {
  for (BlockFormat format : block_formats) {
    format.aligned = aligned || format.group != 0 || format.scaling == Scaling::blocks;
    if (format.group == 0) format.group = group;
    if (format.is_named() && format.name == name) return format;
  }
  return std::nullopt;
}

}  // namespace giz::tiles
