// Masks in the form of tiles::PackedMask.
#pragma once

#include <giz/array/attention.hpp>

namespace giz::tensor::attention {

/// The words of a mask, and the fields of a tiles::PackedMask for them.
struct PackedArray {
  Array words;
  std::int64_t batch_stride = 0, head_stride = 0, cell_pitch = 0, first_bit = 0, bit_pitch = 0;
};

[[nodiscard]] PackedArray packed_array_of(const BlockMask& mask);

/// Queues the kernel that packs a mask of rank 4. One of floats, which hides with minus infinity, gets no bits.
[[nodiscard]] PackedArray pack_mask(const Array& mask);

}  // namespace giz::tensor::attention
