// What a WebGPU device can run.
#pragma once

#include <giz/ir/target_info.hpp>

#include "plugins/webgpu/src/device/trial.hpp"
#include "plugins/webgpu/src/driver/adapters.hpp"
#include "plugins/webgpu/src/options.hpp"

namespace giz::webgpu {

inline constexpr char architecture[] = "wgsl";

/// What every device has: WebGPU's default limits, and no feature.
[[nodiscard]] ir::TargetInfo baseline_target();

[[nodiscard]] ir::TargetInfo target_on(const Adapter& adapter, const wgpu::Limits& limits, const Findings& findings,
                                       const Options& options);

}  // namespace giz::webgpu
