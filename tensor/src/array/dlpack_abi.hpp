// DLPack's declarations, with those of version 1 where the installed header is older.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <string_view>
#include <utility>

#ifndef DLPACK_MAJOR_VERSION
struct DLPackVersion {
  std::uint32_t major, minor;
};

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace giz::tensor {

/// DLPack numbers the kinds of memory by vendor, so this table has to name them.
inline constexpr std::pair<std::string_view, DLDeviceType> dlpack_device_types[] = {
    {"cpu", kDLCPU}, {"cuda", kDLCUDA}, {"hip", kDLROCM}};

}  // namespace giz::tensor
