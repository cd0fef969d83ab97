// A loaded kernel, and starting it on a stream or in a graph.
#pragma once

#include <giz/plugin/device.hpp>

#include <string>

#include "plugins/hip/src/device/arguments.hpp"
#include "plugins/hip/src/device/context.hpp"

namespace giz::hip {

class HipKernel final : public plugin::Kernel {
 public:
  /// A program's.
  HipKernel(DeviceContext& context, const plugin::KernelImage& image);
  /// A raw one.
  HipKernel(DeviceContext& context, const plugin::KernelImage& image, RawEntry entry);

  [[nodiscard]] ir::Table<std::uint32_t> parameter_sizes() const noexcept override { return arguments_.sizes(); }
  Status slots(std::int32_t threads, std::int64_t& count) noexcept override;
  void destroy() noexcept override { delete this; }

  void launch(const plugin::Launch& launch, abi::Stream stream);
  /// The launch as the runtime takes it, good until the next one.
  [[nodiscard]] abi::KernelNodeParameters prepare(const plugin::Launch& launch);

 private:
  void load(plugin::Bytes object, const char* entry);
  [[nodiscard]] abi::Dimensions grid_of(const plugin::Launch& launch) const;

  DeviceContext& context_;
  ArgumentBlock arguments_;
  bool is_raw_;
  std::int32_t max_threads_;
  unsigned dynamic_shared_bytes_ = 0;
  std::string object_;
  Owned<abi::Module> module_;
  abi::Function function_ = nullptr;
};

[[nodiscard]] inline HipKernel& kernel_of(const plugin::Launch& launch) {
  return *static_cast<HipKernel*>(launch.kernel);
}

}  // namespace giz::hip
