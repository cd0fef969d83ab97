// Which barriers must order buffers too. That costs much more than ordering workgroup memory alone.
#pragma once

#include <map>
#include <optional>

#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu::wgsl {

struct BufferBarrier {
  /// A counted loop in whose first round there is nothing to order yet.
  std::optional<ir::Id> except_entering;
};

/// The barriers that have accesses to one written buffer on both sides, unless the barrier before has seen to them.
[[nodiscard]] std::map<ir::Id, BufferBarrier> buffer_barriers(const ir::Program& program, const Storage& storage);

}  // namespace giz::webgpu::wgsl
