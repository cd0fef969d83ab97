// MTLDevice and MTLBuffer.
#include "tests/metal/stand_in/metal/classes.hpp"

namespace giz::apple {
namespace {

struct DeviceArray : Instance<DeviceArray> {
  static constexpr std::string_view receiver = "DeviceArray";
  std::vector<std::shared_ptr<Device>> devices;
};

std::shared_ptr<Device> device_of(std::size_t index) {
  auto device = make<Device>();
  device->chip = control().chips[index];
  device->registry_id = 0x1000 + index;
  return device;
}

bool supports_family(const Chip& chip, Signed family) {
  if (family == 5001) return control().macos >= 13 && chip.family >= 7;
  return family == 2002 || (family > 1000 && family <= 1000 + chip.family);
}

Buffer* new_buffer(Device& device, Unsigned bytes, Unsigned options) {
  require(options == 0, "the stand-in has only shared and tracked buffers");
  require(bytes > 0 && bytes <= device.chip.max_buffer_bytes, "a buffer is empty, or longer than maxBufferLength");
  return owned(make<Buffer>(hold(&device), bytes));
}

}  // namespace

extern "C" Object* MTLCreateSystemDefaultDevice() {
  const auto lock = enter();
  const Control& machine = control();
  return machine.has_default_device && !machine.chips.empty() ? owned(device_of(machine.chips.size() - 1)) : nullptr;
}

extern "C" Object* MTLCopyAllDevices() {
  const auto lock = enter();
  const auto array = make<DeviceArray>();
  for (std::size_t index = 0; control().lists_devices && index < control().chips.size(); ++index)
    array->devices.push_back(device_of(index));
  return owned(array);
}

void define_device() {
  define("count", [](DeviceArray& self) -> Unsigned { return self.devices.size(); });
  define("objectAtIndex:", [](DeviceArray& self, Unsigned index) {
    require(index < self.devices.size(), "an index is beyond the array's bounds");
    return autoreleased(self.devices[index]);
  });

  define("name", [](Device& self) { return string_of(self.chip.name); });
  define("registryID", [](Device& self) { return self.registry_id; });
  define("hasUnifiedMemory", [](Device& self) { return self.chip.has_unified_memory; }, 11);
  define("supportsFamily:", [](Device& self, Signed family) { return supports_family(self.chip, family); }, 11);
  define("maxBufferLength", [](Device& self) { return self.chip.max_buffer_bytes; });
  define("recommendedMaxWorkingSetSize", [](Device& self) { return self.chip.working_set_bytes; });
  define("currentAllocatedSize", [](Device& self) { return self.allocated_bytes; });
  define("maxThreadgroupMemoryLength", [](Device&) { return threadgroup_memory_bytes; });
  define("newBufferWithLength:options:",
         [](Device& self, Unsigned bytes, Unsigned options) { return new_buffer(self, bytes, options); });
  define("contents", [](Buffer& self) -> void* { return self.memory.bytes().data(); });
}

}  // namespace giz::apple
