#include "plugins/cuda/src/device/memory.hpp"

#include <algorithm>
#include <iterator>

namespace giz::cuda {
namespace {

/// A kernel that touches a wrong address takes the whole device with it, so it is worth asking first.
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

}  // namespace

Owned<cu::Address> allocate_device_memory(DeviceContext& context, std::int64_t bytes) {
  const Driver& driver = context.driver();
  return make_owned(context, driver.memory_allocate, driver.memory_free, static_cast<std::size_t>(bytes));
}

CudaBuffer::CudaBuffer(DeviceContext& context, cu::Address address, std::int64_t bytes) : address_(address) {
  if (bytes == 0) return;
  require_reachable(context, address, "first");
  require_reachable(context, address + static_cast<cu::Address>(bytes) - 1, "last");
}

CudaPinnedMemory::CudaPinnedMemory(DeviceContext& context, std::int64_t bytes)
    : memory_(make_owned(context, context.driver().host_allocate, context.driver().host_free,
                         static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1)),
                         cu::host_memory_portable | cu::host_memory_mapped)) {
  context.check(context.driver().host_get_address, &address_, memory_.get(), 0U);
}

}  // namespace giz::cuda
