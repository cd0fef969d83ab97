// The stand-in's cards and their memory.
#include <cstdlib>

#include "codegen/src/support/integers.hpp"
#include "plugins/common/src/library.hpp"
#include "tests/hip/stand_in/runtime.hpp"

namespace giz::hip::stand_in {
namespace {

const Card& card_at(int index) {
  require(index >= 0 && index < std::ssize(runtime().machine.cards), "there is no such card", Result::invalid_device);
  return runtime().machine.cards[index];
}

template <class Properties>
void describe(const Card& described, Properties& properties) {
  properties = {};
  described.name.copy(properties.name, sizeof properties.name - 1);
  described.target.copy(properties.target, sizeof properties.target - 1);
  properties.memory_bytes = described.reported_bytes;
  properties.shared_bytes = 64 << 10;
  properties.wave_size = described.wave_size;
  properties.max_threads = 1024;
  properties.compute_units = 4;
  properties.integrated = described.integrated && is_at_least(6, 2) ? 1 : 0;
}

std::size_t free_bytes() {
  std::size_t bytes = card().memory_bytes;
  for (const auto& [start, allocation] : runtime().allocations)
    if (allocation.card == current_card() && !allocation.on_host) bytes -= allocation.bytes;
  return bytes;
}

std::byte* allocate(std::size_t bytes, bool on_host) {
  require(bytes > 0, "an empty allocation gives a null address");
  if (!on_host && bytes > free_bytes()) throw Refusal{Result::out_of_memory};
  const std::shared_ptr<std::byte> memory = guarded_memory(round_up(bytes, 256));
  runtime().allocations.emplace(memory.get(), Allocation{current_card(), bytes, memory, on_host});
  return memory.get();
}

void release(const void* address, bool on_host) {
  const Allocation* const found = allocation_of(address, 1);
  require(found != nullptr && found->memory.get() == address && found->on_host == on_host,
          "that is not the start of such an allocation");
  finish_card();
  runtime().allocations.erase(static_cast<const std::byte*>(address));
}

}  // namespace

const Allocation* allocation_of(const void* address, std::size_t bytes) {
  const auto* const first = static_cast<const std::byte*>(address);
  const auto after = runtime().allocations.upper_bound(first);
  if (after == runtime().allocations.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  return first + bytes <= start + allocation.bytes ? &allocation : nullptr;
}

bool card_reaches(int card_index, const void* address, std::size_t bytes) {
  const Allocation* const found = allocation_of(address, bytes);
  return found != nullptr && (found->on_host || found->card == card_index);
}

Result hipInit(unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    if (runtime().machine.cards.empty())
      throw Refusal{major_version() < 6 ? Result::invalid_device : Result::no_device};
    const char* const comgr = std::getenv("GIZLANG_HIP_COMPILER_LIBRARY");
    if (std::string ignored; comgr != nullptr && std::getenv("STAND_IN_HIP_LEAVES_COMGR") == nullptr)
      static_cast<void>(load_library(comgr, ignored));
    runtime().started = true;
  });
}

Result hipRuntimeGetVersion(int* version) {
  return serve(__func__, [&] { *version = runtime().machine.version; });
}

Result hipGetDeviceCount(int* count) {
  return serve(__func__, [&] { *count = static_cast<int>(runtime().machine.cards.size()); });
}

Result hipGetDevice(int* index) {
  return serve(__func__, [&] { *index = current_card(); });
}

Result hipSetDevice(int index) {
  return serve(__func__, [&] {
    card_at(index);
    current_card() = index;
  });
}

Result hipGetDevicePropertiesR0600(abi::Properties* properties, int index) {
  return serve(__func__, [&] {
    require(major_version() >= 6, "HIP 5 has no such function");
    describe(card_at(index), *properties);
  });
}

Result hipGetDeviceProperties(abi::Hip5Properties* properties, int index) {
  return serve(__func__, [&] {
    require(major_version() < 6, "later versions keep this layout only for old programs");
    describe(card_at(index), *properties);
  });
}

Result hipDeviceCanAccessPeer(int* can, int index, int peer) {
  return serve(__func__, [&] { *can = &card_at(index) != &card_at(peer) ? 1 : 0; });
}

Result hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return serve(__func__, [&] {
    constexpr auto already_enabled = static_cast<Result>(704);
    require(flags == 0 && &card_at(peer) != &card(), "a flag is set, or the card is the current one");
    if (!runtime().peers.emplace(current_card(), peer).second) throw Refusal{already_enabled};
  });
}

Result hipMemGetInfo(std::size_t* free, std::size_t* total) {
  return serve(__func__, [&] {
    *free = free_bytes();
    *total = card().reported_bytes;
  });
}

Result hipMalloc(abi::Address* address, std::size_t bytes) {
  return serve(__func__, [&] { *address = reinterpret_cast<abi::Address>(allocate(bytes, false)); });
}

Result hipFree(abi::Address address) {
  return serve(__func__, [&] { release(address, false); });
}

Result hipHostMalloc(void** memory, std::size_t bytes, unsigned flags) {
  return serve(__func__, [&] {
    require((flags & abi::host_memory_coherent) != 0, "the host may not see a kernel's stores to such memory");
    *memory = allocate(bytes, true);
  });
}

Result hipHostFree(void* memory) {
  return serve(__func__, [&] { release(memory, true); });
}

Result hipHostGetDevicePointer(abi::Address* address, void* memory, unsigned flags) {
  return serve(__func__, [&] {
    const Allocation* const found = allocation_of(memory, 1);
    require(flags == 0 && found != nullptr && found->on_host, "the memory is not page-locked");
    *address = static_cast<abi::Address>(memory);
  });
}

Result hipPointerGetAttributes(abi::PointerAttributes* attributes, const void* address) {
  return serve(__func__, [&] {
    const Allocation* const found = allocation_of(address, 1);
    if (found == nullptr && major_version() < 6) throw Refusal{Result::invalid_value};
    *attributes = {};
    attributes->device = found != nullptr ? found->card : -2;
    if (found != nullptr) attributes->on_device = static_cast<abi::Address>(const_cast<void*>(address));
    if (found != nullptr && found->on_host) attributes->on_host = attributes->on_device;
  });
}

}  // namespace giz::hip::stand_in
