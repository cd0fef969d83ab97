// Convolution in one to three dimensions, with PyTorch's meaning. Channels come last.
#pragma once

#include <giz/array/fused.hpp>
#include <giz/array/per_axis.hpp>

#include <optional>
#include <vector>

namespace giz {

/// The result is then(convolution + bias, with...), from the convolution's own kernel.
struct Conv {
  PerAxis stride = 1;
  /// Zeros at both ends.
  PerAxis padding = 0;
  PerAxis dilation = 1;
  /// The channels of `x`, and those of the result, form so many runs, and each run meets only its own.
  std::int64_t groups = 1;
  /// For `conv_transpose`: further outputs at the end of each axis, fewer than the stride or the dilation.
  PerAxis output_padding = 0;
  /// As those of Linear.
  std::optional<Array> bias = {};
  std::optional<Fused> then = {};
  std::vector<Array> with = {};
};

/// Floats x [N, ..., C] and w [out, ..., C / groups] give [N, ..., out]. The taps are not flipped.
[[nodiscard]] Array conv(const Array& x, const Array& w, const Conv& options = {});

/// With the same layouts, tap t of input i goes to output i * stride + t * dilation - padding.
[[nodiscard]] Array conv_transpose(const Array& x, const Array& w, const Conv& options = {});

}  // namespace giz
