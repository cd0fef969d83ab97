#include "plugins/cuda/src/device/device.hpp"

#include <giz/plugin/extensions.hpp>

#include <string_view>

#include "plugins/common/src/streams/device.hpp"
#include "plugins/cuda/src/device/blas.hpp"
#include "plugins/cuda/src/device/graphs.hpp"
#include "plugins/cuda/src/device/kernel.hpp"
#include "plugins/cuda/src/device/memory.hpp"
#include "plugins/cuda/src/device/tensor_map.hpp"

namespace giz::cuda {
namespace {

class CudaDevice final : public streams::Device<DeviceContext>, public plugin::TensorMaps {
 public:
  CudaDevice(const plugin::Host& host, Driver driver, Chip chip, std::string blas_library)
      : Device(host, std::move(driver), std::move(chip)),
        blas_(context(), main_stream(), std::move(blas_library)),
        graphs_(context(), main_stream(), blas_) {}

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    return context().run([&] { kernel = CudaKernel::load(context(), image); });
  }

  Status launch(const plugin::Launch& launch) noexcept override {
    return context().run([&] { kernel_of(launch).launch(launch, main_stream()); });
  }

  plugin::Extension* query(const char* extension) noexcept override {
    const std::string_view wanted = extension;
    if (wanted == TensorMaps::name && has_tensor_maps(context())) return static_cast<TensorMaps*>(this);
    if (wanted == plugin::VendorBlas::name) return &blas_;
    if (wanted == plugin::Graphs::name) return &graphs_;
    return Device::query(extension);
  }

  Status encode(const plugin::TensorMapRequest& request, plugin::Sink& map) noexcept override {
    return context().run([&] {
      const cu::TensorMap encoded = encode_tensor_map(context(), layout_of(request));
      map.append(reinterpret_cast<const char*>(encoded.words), sizeof encoded.words);
    });
  }

 private:
  void require_reachable(std::uint64_t address, const char* which_byte) override {
    cuda::require_reachable(context(), address, which_byte);
  }

  CudaBlas blas_;
  CudaGraphs graphs_;
};

}  // namespace

plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip, std::string blas_library) {
  return new CudaDevice(host, std::move(driver), std::move(chip), std::move(blas_library));
}

}  // namespace giz::cuda
