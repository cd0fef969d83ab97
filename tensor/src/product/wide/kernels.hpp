// The product kernels for workgroups of one thread. The first two add in the reference order.
#pragma once

#include "tensor/src/product/family.hpp"

namespace giz::tensor::product::wide {

/// Packs the right operand and multiplies in blocks of registers. `part_rows` is a multiple of 3, `depth` is one
/// chunk, and `stages` of them are packed at once.
void record_packed(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling);

/// For a few rows: uses each block of the right operand as it is read. `depth` is whole chunks.
void record_few_rows(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling);

/// For a few rows of 16-bit floats: `part_columns` dot products at a time. `depth` is a power of two, and decides bits.
/// With two `stages`, weights that are far ahead wait in the second cache.
void record_dots(Builder& k, const Target& target, const KernelSpec& spec, const Tiling& tiling);

}  // namespace giz::tensor::product::wide
