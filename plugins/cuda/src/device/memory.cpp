#include "plugins/cuda/src/device/memory.hpp"

#include <iterator>

namespace giz::cuda {

void require_reachable(DeviceContext& context, cu::Address address, const char* which_byte) {
  cu::MemoryType type = cu::MemoryType::unknown;
  unsigned is_managed = 0;
  int owner = 0;
  cu::PointerAttribute attributes[] = {cu::PointerAttribute::memory_type, cu::PointerAttribute::is_managed,
                                       cu::PointerAttribute::device_ordinal};
  void* values[] = {&type, &is_managed, &owner};
  context.check(context.driver().pointer_get_attributes, static_cast<unsigned>(std::size(attributes)), attributes,
                values, address);

  if (type == cu::MemoryType::unknown)
    throw_failed(FailureKind::usage,
                 "wrap: the {} byte, at {:#x}, lies in no memory that the CUDA driver knows. Check the address and the "
                 "size; host memory must be page-locked.",
                 which_byte, address);
  if (type == cu::MemoryType::device && is_managed == 0 && owner != context.chip().device)
    throw_failed(FailureKind::usage, "wrap: the memory at {:#x} is on cuda:{}, not on cuda:{}. Wrap it on that device.",
                 address, owner, context.chip().device);
}

}  // namespace giz::cuda
