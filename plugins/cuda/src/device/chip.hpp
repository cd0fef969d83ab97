// What the driver says of one GPU, and the target that we print for on it.
#pragma once

#include <giz/ir/target_info.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "plugins/cuda/src/driver/driver.hpp"

namespace giz::cuda {

struct Chip {
  [[nodiscard]] static Chip query(const Driver& driver, int index);

  /// Tensor maps and early starts came with this generation.
  [[nodiscard]] bool is_hopper_or_later() const { return capability >= 90; }

  cu::Device device = 0;
  std::string name;
  /// 10 x major + minor.
  int capability = 0;
  int multiprocessors = 0;
  bool has_clusters = false;
  /// The most of one workgroup.
  std::int64_t shared_bytes = 0;
  std::int64_t memory_bytes = 0, l2_bytes = 0;
};

/// The newest architecture that both the chip and the driver take.
[[nodiscard]] std::string native_architecture(const Chip& chip, int driver_version);

/// That architecture's target within the chip's own limits. Throws unless the chip and the driver can run it.
[[nodiscard]] ir::TargetInfo target_on(const Chip& chip, int driver_version, std::string_view arch);

}  // namespace giz::cuda
