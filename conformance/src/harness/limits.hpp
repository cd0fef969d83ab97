// The most that a device can do, measured by kernels that do nothing else.
#pragma once

#include <giz/gpu.hpp>

#include <map>
#include <optional>
#include <utility>

namespace giz::conformance {

/// Each is measured when it is first asked for.
class Limits {
 public:
  explicit Limits(Gpu gpu) : gpu_(std::move(gpu)) {}

  /// Read plus written, by a copy that is far larger than the caches.
  [[nodiscard]] double bytes_per_second();
  /// On the fastest matrix unit for that dtype, or else by f32 fused multiply-adds.
  [[nodiscard]] double flops_per_second(DType dtype);
  /// The time of work that runs at whichever limit it meets first; 0 for no work.
  [[nodiscard]] double least_seconds(double flops, DType dtype, double bytes);

 private:
  Gpu gpu_;
  std::optional<double> bandwidth_;
  std::map<DType, double> arithmetic_;
};

}  // namespace giz::conformance
