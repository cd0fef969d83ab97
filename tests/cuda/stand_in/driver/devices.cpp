// The stand-in's devices, contexts and memory.
#include <utility>

#include "tests/cuda/stand_in/state.hpp"

namespace giz::stand_in {
namespace {

constexpr std::uintptr_t first_context = 0x100;

const Card& card_of(cu::Device device) {
  const std::vector<Card>& cards = state().machine.cards;
  require(device >= 0 && device < static_cast<int>(cards.size()), "there is no such device", Result::invalid_device);
  return cards[device];
}

Context& context_of(cu::Device device) {
  card_of(device);
  return state().contexts[device];
}

Result describe_error(const char* symbol, const char* text, const char** out) {
  return serve(
      symbol,
      [&] {
        if (!state().machine.has_error_texts) give(Result::invalid_value);
        *out = text;
      },
      Needs::nothing);
}

Allocation& allocation_starting_at(cu::Address address, bool on_host) {
  const auto [allocation, offset] = allocation_at(address);
  require(allocation != nullptr && offset == 0 && allocation->on_host == on_host, "no such allocation starts there");
  require(!allocation->freed, "the memory was freed");
  return *allocation;
}

}  // namespace

cu::Context handle_of(int card) { return card < 0 ? nullptr : reinterpret_cast<cu::Context>(first_context + card); }

int card_with(cu::Context handle) {
  const auto index = static_cast<int>(reinterpret_cast<std::uintptr_t>(handle) - first_context);
  card_of(index);
  return index;
}

std::pair<Allocation*, std::size_t> allocation_at(cu::Address address) {
  auto found = state().allocations.upper_bound(address);
  if (found == state().allocations.begin()) return {};
  --found;
  if (address - found->first >= found->second.bytes) return {};
  return {&found->second, address - found->first};
}

std::byte* device_bytes(int card, cu::Address address, std::size_t bytes) {
  const auto [allocation, offset] = allocation_at(address);
  require(allocation != nullptr, "the address is in no allocation");
  require(!allocation->freed, "the memory was freed");
  require(allocation->on_host || allocation->card == card, "the memory is another device's");
  require(bytes <= allocation->bytes - offset, "the bytes pass the allocation's end");
  return allocation->storage.get() + offset;
}

extern "C" {

Result cuInit(unsigned flags) {
  return serve(
      __func__,
      [&] {
        require(flags == 0, "the flags must be 0");
        if (state().machine.cards.empty()) give(Result::no_device);
        state().initialized = true;
      },
      Needs::nothing);
}

Result cuDriverGetVersion(int* version) {
  return serve(__func__, [&] { *version = state().machine.driver_version; }, Needs::nothing);
}

Result cuGetErrorName(Result /*error*/, const char** name) { return describe_error(__func__, "STAND_IN_NAME", name); }
Result cuGetErrorString(Result /*error*/, const char** text) { return describe_error(__func__, "stand-in text", text); }

Result cuDeviceGetCount(int* count) {
  return serve(__func__, [&] { *count = static_cast<int>(state().machine.cards.size()); }, Needs::initialization);
}

Result cuDeviceGet(cu::Device* device, int index) {
  return serve(
      __func__,
      [&] {
        card_of(index);
        *device = index;
      },
      Needs::initialization);
}

Result cuDeviceGetName(char* name, int capacity, cu::Device device) {
  return serve(
      __func__,
      [&] {
        require(capacity > 0, "there is no room for the name");
        name[card_of(device).name.copy(name, capacity - 1)] = '\0';
      },
      Needs::initialization);
}

Result cuDeviceGetAttribute(int* value, cu::DeviceAttribute attribute, cu::Device device) {
  return serve(
      __func__,
      [&] {
        const Card& asked = card_of(device);
        switch (attribute) {
          case cu::DeviceAttribute::multiprocessor_count: *value = asked.multiprocessors; return;
          case cu::DeviceAttribute::l2_cache_bytes: *value = 50 << 20; return;
          case cu::DeviceAttribute::capability_major: *value = asked.capability / 10; return;
          case cu::DeviceAttribute::capability_minor: *value = asked.capability % 10; return;
          case cu::DeviceAttribute::max_shared_per_block_optin: *value = asked.shared_bytes; return;
          case cu::DeviceAttribute::cluster_launch:
            require(state().machine.driver_version >= 11080, "this driver has no such attribute");
            *value = asked.capability >= 90 ? 1 : 0;
            return;
        }
        require(false, "there is no such attribute");
      },
      Needs::initialization);
}

Result cuDeviceTotalMem_v2(std::size_t* bytes, cu::Device device) {
  return serve(__func__, [&] { *bytes = card_of(device).memory_bytes; }, Needs::initialization);
}

Result cuDevicePrimaryCtxRetain(cu::Context* handle, cu::Device device) {
  return serve(
      __func__,
      [&] {
        ++context_of(device).retains;
        *handle = handle_of(device);
      },
      Needs::initialization);
}

Result cuDevicePrimaryCtxRelease_v2(cu::Device device) {
  return serve(
      __func__,
      [&] {
        require(context_of(device).retains > 0, "the context was not retained", Result::invalid_context);
        --context_of(device).retains;
      },
      Needs::initialization);
}

Result cuCtxGetCurrent(cu::Context* handle) {
  return serve(__func__, [&] { *handle = handle_of(current_card()); }, Needs::initialization);
}

Result cuCtxSetCurrent(cu::Context handle) {
  return serve(__func__, [&] { set_current_card(handle == nullptr ? -1 : card_with(handle)); }, Needs::initialization);
}

Result cuDeviceCanAccessPeer(int* can, cu::Device device, cu::Device peer) {
  return serve(__func__, [&] { *can = &card_of(device) != &card_of(peer) && state().machine.has_peer_links ? 1 : 0; });
}

Result cuCtxEnablePeerAccess(cu::Context peer, unsigned flags) {
  return serve(__func__, [&] {
    constexpr auto already_enabled = static_cast<Result>(704);
    require(flags == 0 && state().machine.has_peer_links, "a flag is set, or the cards have no link");
    if (std::ranges::count(context().peers, card_with(peer)) > 0) give(already_enabled);
    context().peers.push_back(card_with(peer));
  });
}

Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return serve(__func__, [&] {
    *total = card().memory_bytes;
    *free = *total - context().allocated;
  });
}

Result cuMemAlloc_v2(cu::Address* address, std::size_t bytes) {
  return serve(__func__, [&] {
    require(bytes > 0, "the size is 0");
    require_no_global_capture();
    if (bytes > card().memory_bytes - context().allocated) give(Result::out_of_memory);
    // Above all of the host's addresses, so that touching one crashes; and with gaps between them.
    static cu::Address next = cu::Address{1} << 52;
    state().allocations[next] = {.card = current_card(), .bytes = bytes, .storage = storage_of(bytes)};
    context().allocated += bytes;
    *address = std::exchange(next, next + (bytes / 512 + 2) * 512);
  });
}

Result cuMemFree_v2(cu::Address address) {
  return serve(__func__, [&] {
    require_no_global_capture();
    Allocation& allocation = allocation_starting_at(address, false);
    state().contexts[allocation.card].allocated -= allocation.bytes;
    allocation.freed = true;
    allocation.storage.reset();
  });
}

Result cuMemHostAlloc(void** memory, std::size_t bytes, unsigned flags) {
  return serve(__func__, [&] {
    require(bytes > 0 && flags < 8, "the size is 0 or a flag is unknown");
    const std::shared_ptr<std::byte> storage = storage_of(bytes);
    *memory = storage.get();
    state().allocations[reinterpret_cast<cu::Address>(*memory)] = {.card = current_card(),
                                                                   .bytes = bytes,
                                                                   .storage = storage,
                                                                   .on_host = true,
                                                                   .mapped = (flags & cu::host_memory_mapped) != 0};
  });
}

Result cuMemFreeHost(void* memory) {
  // The storage stays, so that no other allocation takes its address.
  return serve(__func__, [&] { allocation_starting_at(reinterpret_cast<cu::Address>(memory), true).freed = true; });
}

Result cuMemHostGetDevicePointer_v2(cu::Address* address, void* memory, unsigned flags) {
  return serve(__func__, [&] {
    const auto host = reinterpret_cast<cu::Address>(memory);
    require(flags == 0 && allocation_starting_at(host, true).mapped, "the memory is not mapped, or a flag is set");
    *address = host;
  });
}

Result cuPointerGetAttributes(unsigned count, cu::PointerAttribute* attributes, void** values, cu::Address address) {
  return serve(__func__, [&] {
    const Allocation* const allocation = allocation_at(address).first;
    const bool known = allocation != nullptr && !allocation->freed;
    for (unsigned at = 0; at < count; ++at) {
      int value = 0;
      if (attributes[at] == cu::PointerAttribute::device_ordinal) value = known ? allocation->card : -2;
      if (attributes[at] == cu::PointerAttribute::memory_type && known)
        value = static_cast<int>(allocation->on_host ? cu::MemoryType::host : cu::MemoryType::device);
      std::memcpy(values[at], &value, sizeof value);
    }
  });
}

}  // extern "C"
}  // namespace giz::stand_in
