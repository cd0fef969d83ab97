#include "plugins/check/src/device/address_space.hpp"

#include <algorithm>
#include <new>

#include "plugins/common/src/physical_memory.hpp"

namespace giz::check {
namespace {

constexpr std::size_t alignment = 256;

}  // namespace

AddressSpace::AddressSpace() : total_bytes_(physical_memory_bytes()) {}

std::span<std::byte> AddressSpace::allocate(std::int64_t bytes) {
  if (bytes > free_bytes()) throw std::bad_alloc();
  const auto size = static_cast<std::size_t>(bytes);
  std::size_t room = size + alignment;
  // calloc leaves the pages of a large block untouched, so they cost nothing until a kernel uses them.
  std::unique_ptr<void, Free> block(std::calloc(room, 1));
  void* start = block.get();
  if (start == nullptr) throw std::bad_alloc();
  const std::span memory(static_cast<std::byte*>(std::align(alignment, size, start, room)), size);
  const AddressRange range = AddressRange::of(memory);
  allocations_by_end_.emplace(range.end, Allocation{std::move(block), memory, WrittenBytes(range)});
  taken_bytes_ += bytes;
  return memory;
}

void AddressSpace::free(std::span<std::byte> memory) {
  allocations_by_end_.erase(AddressRange::of(memory).end);
  taken_bytes_ -= std::ssize(memory);
}

void AddressSpace::remove_foreign(std::span<std::byte> memory) {
  foreign_.erase(std::ranges::find(foreign_, AddressRange::of(memory), &AddressRange::of));
}

std::span<std::byte> AddressSpace::rest_at(std::uint64_t address) {
  std::span<std::byte> longest;
  const auto consider = [&](std::span<std::byte> memory) {
    const AddressRange range = AddressRange::of(memory);
    if (range.overlaps({address, address + 1}) && range.end - address > longest.size())
      longest = memory.last(range.end - address);
  };
  if (const Allocation* allocation = allocation_at(address)) consider(allocation->memory);
  std::ranges::for_each(foreign_, consider);
  return longest;
}

CheckedBuffer AddressSpace::checked(std::span<std::byte> memory) {
  Allocation* const allocation = allocation_at(AddressRange::of(memory).begin);
  return {memory, allocation != nullptr ? &allocation->written : nullptr};
}

void AddressSpace::mark(std::span<std::byte> memory, bool written) {
  const AddressRange range = AddressRange::of(memory);
  if (Allocation* const allocation = allocation_at(range.begin)) allocation->written.mark(range, written);
}

AddressSpace::Allocation* AddressSpace::allocation_at(std::uint64_t address) {
  const auto next = allocations_by_end_.upper_bound(address);
  const bool holds = next != allocations_by_end_.end() && AddressRange::of(next->second.memory).begin <= address;
  return holds ? &next->second : nullptr;
}

}  // namespace giz::check
