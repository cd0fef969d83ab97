// Programs as WGSL.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>

#include <string>

#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu::wgsl {

/// `program` was lowered for `target`. Its workgroups are numbered along x and then y, and those past the last do
/// nothing.
[[nodiscard]] std::string print(const ir::Program& program, const ir::TargetInfo& target, const Sharing& sharing);

}  // namespace giz::webgpu::wgsl
