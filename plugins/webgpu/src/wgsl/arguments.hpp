// What a kernel is told for each run: one uniform block of 32-bit words.
#pragma once

#include <giz/plugin/device.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace giz::webgpu::wgsl {

using Words = std::vector<std::uint32_t>;

/// The type `Arguments`: `blocks`, `zero`, then `startN` for each buffer, which is its first word in its binding, and
/// `scalarN` for each scalar, with `scalarN_high` after one of 64 bits.
[[nodiscard]] std::string arguments_struct(const ir::Program& program);
[[nodiscard]] std::int64_t argument_bytes(const ir::Program& program);
/// Replaces `words` with those of one run.
void encode_arguments(const ir::Program& program, const plugin::Launch& launch, Words& words);

}  // namespace giz::webgpu::wgsl
