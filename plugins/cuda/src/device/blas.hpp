// Matrix products by cuBLAS, which is loaded only when one is asked for.
#pragma once

#include <giz/plugin/extensions.hpp>

#include <memory>
#include <mutex>
#include <string>

#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

class CudaBlas final : public plugin::VendorBlas {
 public:
  /// `library` is the user's choice, or empty for the installed one.
  CudaBlas(DeviceContext& context, const cu::Stream& selected, std::string library);
  ~CudaBlas();

  Status prepare() noexcept override;
  Status multiply(const plugin::VendorProduct& product) noexcept override;

  /// The product's kernels as a graph. Nothing runs.
  [[nodiscard]] Owned<cu::Graph> capture(const plugin::VendorProduct& product);

 private:
  class Instance;
  /// Loads the library if need be. Only queued calls use the instance, so it needs no lock of its own.
  Instance& instance();

  DeviceContext& context_;
  const cu::Stream& selected_;
  std::string library_;
  std::mutex loading_;
  std::unique_ptr<Instance> instance_;
};

}  // namespace giz::cuda
