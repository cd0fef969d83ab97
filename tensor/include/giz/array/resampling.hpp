// Pooling and resizing, with PyTorch's meaning. Channels come last: x is [N, ..., C], with one to three spatial axes.
#pragma once

#include <giz/array/array.hpp>
#include <giz/array/per_axis.hpp>

namespace giz {

struct PoolOptions {
  PerAxis window = {};
  /// By default, the window.
  PerAxis stride = {};
  /// At both ends, and less than the window spans.
  PerAxis padding = 0;
  PerAxis dilation = 1;
  /// A last window may pass the end, if it starts before the padding there.
  bool ceil_mode = false;
  /// An average counts the padding, as zeros.
  bool count_include_pad = true;
};

/// For floats and integers. NaN wins, and padding never does.
[[nodiscard]] Array max_pool(const Array& x, const PoolOptions& options);
/// For floats.
[[nodiscard]] Array avg_pool(const Array& x, const PoolOptions& options);

enum class ResizeMode : std::uint8_t {
  nearest,        ///< Pixel i is pixel floor(i * in / out).
  nearest_exact,  ///< The pixel that holds its centre.
  linear,         ///< Between the two nearest centres on each axis, so bilinear for an image. For floats.
};

struct ResizeOptions {
  ResizeMode mode = ResizeMode::nearest;
  /// For `linear`: the centres of the corner pixels stay in place, and not their outer edges.
  bool align_corners = false;
};

/// To a size for each spatial axis. Nothing is smoothed before shrinking.
[[nodiscard]] Array resize(const Array& x, List<std::int64_t> sizes, const ResizeOptions& options = {});

}  // namespace giz
