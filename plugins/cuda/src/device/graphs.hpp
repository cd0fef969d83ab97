// Recordings as CUDA graphs.
#pragma once

#include <giz/plugin/extensions.hpp>

#include "plugins/cuda/src/device/blas.hpp"
#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

/// Graphs are built node by node, not captured from the stream, which so stays free for other threads.
class CudaGraphs final : public plugin::Graphs {
 public:
  CudaGraphs(DeviceContext& context, const cu::Stream& selected, CudaBlas& blas)
      : context_(context), selected_(selected), blas_(blas) {}

  Status record(ir::Table<plugin::Command> commands, plugin::Recording*& recording) noexcept override;
  /// Adds a recording to the graph that the stream is being captured into. The fence is reached when that graph, and
  /// all that was made from it, are gone.
  [[nodiscard]] plugin::Fence* add_to_capture(cu::Stream stream, plugin::Recording& recording);

 private:
  DeviceContext& context_;
  const cu::Stream& selected_;
  CudaBlas& blas_;
};

}  // namespace giz::cuda
