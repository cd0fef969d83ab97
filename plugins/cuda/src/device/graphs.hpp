// Recordings as CUDA graphs.
#pragma once

#include <giz/plugin/extensions.hpp>

#include "plugins/cuda/src/device/blas.hpp"
#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

/// Graphs are built node by node, not captured from the stream, which so stays free for other threads.
class CudaGraphs final : public plugin::Graphs {
 public:
  CudaGraphs(DeviceContext& context, cu::Stream stream, CudaBlas& blas)
      : context_(context), stream_(stream), blas_(blas) {}

  Status record(ir::Table<plugin::Command> commands, plugin::Recording*& recording) noexcept override;

 private:
  DeviceContext& context_;
  cu::Stream stream_;
  CudaBlas& blas_;
};

}  // namespace giz::cuda
