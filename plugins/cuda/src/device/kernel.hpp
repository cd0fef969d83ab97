// A loaded kernel, and starting it on a stream or in a graph.
#pragma once

#include <giz/plugin/device.hpp>

#include "plugins/cuda/src/device/arguments.hpp"
#include "plugins/cuda/src/device/context.hpp"
#include "plugins/cuda/src/device/module.hpp"

namespace giz::cuda {

class CudaKernel final : public plugin::Kernel {
 public:
  [[nodiscard]] static CudaKernel* load(DeviceContext& context, const plugin::KernelImage& image);

  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override { return arguments_.sizes(); }
  Status slots(std::int32_t threads, std::int64_t& count) noexcept override;
  void destroy() noexcept override { delete this; }

  void launch(const plugin::Launch& launch, cu::Stream stream);
  /// Adds the launch to a graph, to run after the nodes of `after` have ended.
  [[nodiscard]] cu::GraphNode add_to(cu::Graph graph, List<cu::GraphNode> after, const plugin::Launch& launch);
  /// Whether this launch may overlap the one before it.
  [[nodiscard]] bool starts_early(const plugin::Launch& launch) const { return launch.may_start_early && awaits_grid_; }

 private:
  CudaKernel(DeviceContext& context, CudaModule module, const char* entry, ArgumentBlock arguments, bool awaits_grid);

  [[nodiscard]] int attribute(cu::FunctionAttribute which) const;
  void reserve_shared(std::int64_t bytes);
  void set_cluster(int size);
  /// The shape of a launch, which must be one that the kernel can have.
  [[nodiscard]] cu::LaunchConfig configure(const plugin::Grid& grid, std::int32_t threads) const;
  [[nodiscard]] cu::LaunchAttribute cluster_attribute() const;

  DeviceContext& context_;
  CudaModule module_;
  cu::Function function_ = nullptr;
  ArgumentBlock arguments_;
  bool awaits_grid_, is_raw_ = false;
  int max_threads_ = 0;
  unsigned cluster_ = 1, shared_bytes_ = 0;
};

[[nodiscard]] inline CudaKernel& kernel_of(const plugin::Launch& launch) {
  return *static_cast<CudaKernel*>(launch.kernel);
}

}  // namespace giz::cuda
