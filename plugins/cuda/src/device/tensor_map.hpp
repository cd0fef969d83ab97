// Encoding the descriptors by which the copy engine of sm_90 and later moves boxes.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <array>
#include <cstdint>

#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

/// A strided array and its box, in the driver's order: the innermost axis comes first.
struct TensorLayout {
  template <class T>
  using PerAxis = std::array<T, ir::max_view_rank>;

  cu::Address address = 0;
  int rank = 0;
  std::int64_t element_bytes = 1, swizzle = 0;
  PerAxis<std::int64_t> sizes = {}, box = {};
  /// In bytes. The first is the element's size.
  PerAxis<std::int64_t> pitches = {};

  bool operator==(const TensorLayout&) const = default;
};

/// A program's view in one launch.
[[nodiscard]] TensorLayout layout_of(const ir::Program& program, const ir::TiledView& view, cu::Address address,
                                     ir::Table<std::uint64_t> scalars);
[[nodiscard]] TensorLayout layout_of(const plugin::TensorMapRequest& request);

[[nodiscard]] bool has_tensor_maps(const DeviceContext& context);

/// A usage error names the rule that the layout breaks, where the driver would only say "invalid argument".
[[nodiscard]] cu::TensorMap encode_tensor_map(DeviceContext& context, const TensorLayout& layout);

}  // namespace giz::cuda
