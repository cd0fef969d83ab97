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

nccl::Source nccl_source(const std::string& chosen) {
  return {"NCCL", "cuda.collectives_library", {chosen.empty() ? "libnccl.so.2" : chosen}};
}

class CudaDevice final : public streams::Device<DeviceContext>, public plugin::TensorMaps {
 public:
  CudaDevice(const plugin::Host& host, Driver driver, Chip chip, Libraries libraries)
      : Device(host, nccl_source(libraries.collectives), std::move(driver), std::move(chip)),
        blas_(context(), selected_stream(), std::move(libraries.blas)),
        graphs_(context(), selected_stream(), blas_) {}

  Status load(const plugin::KernelImage& image, plugin::Kernel*& kernel) noexcept override {
    return context().run([&] { kernel = CudaKernel::load(context(), image); });
  }

  Status launch(const plugin::Launch& launch) noexcept override {
    return context().run([&] { kernel_of(launch).launch(launch, selected_stream()); });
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

  Status add_to_capture(plugin::CopyQueue& queue, plugin::Recording& recording,
                        plugin::Fence*& unused) noexcept override {
    return context().run([&] { unused = graphs_.add_to_capture(stream_in(queue), recording); });
  }

 private:
  cu::Stream checked_stream(std::uint64_t handle) override {
    const auto stream = reinterpret_cast<cu::Stream>(handle == 0 ? cu::legacy_stream : handle);
    cu::Context owner = nullptr;
    context().check(context().driver().stream_get_context, stream, &owner);
    if (owner != context().as_peer())
      throw_failed(FailureKind::usage, "borrow_queue: the stream {:#x} is not of the primary context of cuda:{}.",
                   handle, context().ordinal());
    return stream;
  }

  void require_reachable(std::uint64_t address, const char* which_byte) override {
    cuda::require_reachable(context(), address, which_byte);
  }

  CudaBlas blas_;
  CudaGraphs graphs_;
};

}  // namespace

plugin::Device* open_device(const plugin::Host& host, Driver driver, Chip chip, Libraries libraries) {
  return new CudaDevice(host, std::move(driver), std::move(chip), std::move(libraries));
}

}  // namespace giz::cuda
