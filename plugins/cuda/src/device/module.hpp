// PTX that the driver has compiled.
#pragma once

#include <giz/plugin/device.hpp>

#include "plugins/cuda/src/device/context.hpp"

namespace giz::cuda {

/// The linker's calls would give machine code to keep, but they drop `setmaxnreg`. The driver has a cache of its own.
class CudaModule {
 public:
  CudaModule(DeviceContext& context, plugin::Bytes ptx);

  [[nodiscard]] cu::Module get() const { return handle_; }

 private:
  /// Threads compile libraries side by side, where modules take turns. False if the driver has no libraries, or refuses
  /// the code: only a module tells why.
  bool load_as_library(DeviceContext& context, plugin::Bytes ptx);

  Owned<cu::Library> library_;
  Owned<cu::Module> module_;
  cu::Module handle_ = nullptr;
};

}  // namespace giz::cuda
