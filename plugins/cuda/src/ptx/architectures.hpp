// NVIDIA's architectures: what each can do, and which one to print for.
#pragma once

#include <giz/ir/target_info.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace giz::cuda {

/// The target of "sm_75" to "sm_121", with a typical card's number of multiprocessors. "sm_90" uses the instructions
/// of sm_90a, which is accepted as its other name. Nothing for any other name.
[[nodiscard]] std::optional<ir::TargetInfo> describe_architecture(std::string_view arch);

/// The newest architecture that both a chip (90 for capability 9.0) and a driver (13000 for CUDA 13.0) take. A chip
/// newer than we know gets the newest portable one. Nothing if the chip or the driver is too old.
[[nodiscard]] std::optional<std::string> architecture_for(int capability, int driver_version);

/// How PTX names an architecture.
struct Dialect {
  int capability = 0;
  /// 80 for PTX 8.0: the lowest version that has all that we print for it.
  int ptx_version = 0;
  /// The instructions of this one chip are used, and later chips refuse the code.
  bool chip_specific = false;
};

[[nodiscard]] std::optional<Dialect> dialect_of(std::string_view arch);

}  // namespace giz::cuda
