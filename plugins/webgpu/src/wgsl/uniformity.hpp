// WGSL takes a barrier only where it can prove that all threads come together, and it knows nothing of what they store.
#pragma once

#include <set>

#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu::wgsl {

/// The instructions whose conditions are the same in all threads, since a barrier depends on them, where WGSL cannot
/// see that. Each is an if_begin, a loop_begin or a while_test that the whole workgroup reaches.
[[nodiscard]] std::set<ir::Id> unproven_conditions(const ir::Program& program, const Storage& storage);

/// The workgroup memory that `agreed` would have for itself.
inline constexpr std::int64_t agreement_bytes = 16;
/// Defines `agreed(condition, thread)`, which gives such a condition in the one form that WGSL knows to be shared. With
/// no room, it borrows a word of the kernel's own.
[[nodiscard]] std::string agreement(const ir::Program& program, const Storage& storage, bool has_room);

}  // namespace giz::webgpu::wgsl
