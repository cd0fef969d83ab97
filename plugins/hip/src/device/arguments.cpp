#include "plugins/hip/src/device/arguments.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/src/support/integers.hpp"
#include "plugins/common/src/parameters.hpp"
#include "plugins/common/src/streams/memory.hpp"
#include "plugins/hip/src/driver/hip_abi.hpp"

namespace giz::hip {
namespace {

static_assert(std::endian::native == std::endian::little, "a narrow value is read from the start of its slot");

/// Each parameter lies at the next multiple of its size.
ParameterLayout layout_of(const ir::Program& program) {
  ParameterLayout layout = {{}, parameter_sizes_of(program)};
  layout.sizes.push_back(sizeof(std::int32_t));
  for (std::uint32_t end = 0; const std::uint32_t size : layout.sizes)
    end = layout.offsets.emplace_back(round_up(end, size)) + size;
  return layout;
}

void* as_pointer(abi::LaunchMark mark) { return reinterpret_cast<void*>(static_cast<std::uintptr_t>(mark)); }

}  // namespace

ArgumentBlock::ArgumentBlock(ParameterLayout layout)
    : layout_(std::move(layout)), passed_(static_cast<std::uint32_t>(layout_.sizes.size())) {
  for (std::size_t at = 0; at < passed_; ++at)
    size_ = std::max<std::size_t>(size_, layout_.offsets[at] + layout_.sizes[at]);
  // A launch does not look at the size, and may copy the room for the runtime's own parameters along with ours.
  constexpr std::size_t hidden_bytes = 256;
  bytes_.resize(round_up(size_, 16) + hidden_bytes);
}

ArgumentBlock::ArgumentBlock(const ir::Program& program) : ArgumentBlock(layout_of(program)) { --passed_; }

void** ArgumentBlock::fill(const plugin::Launch& launch) {
  if (launch.raw_arguments == nullptr) {
    take_typed(launch);
  } else {
    for (std::uint32_t at = 0; at < passed_; ++at)
      std::memcpy(&bytes_[layout_.offsets[at]], launch.raw_arguments[at], layout_.sizes[at]);
  }
  if (passed_ < layout_.sizes.size()) put(passed_, static_cast<std::uint64_t>(launch.grid.blocks()));
  extra_ = {as_pointer(abi::LaunchMark::arguments), bytes_.data(), as_pointer(abi::LaunchMark::argument_bytes), &size_,
            as_pointer(abi::LaunchMark::end)};
  return extra_.data();
}

void ArgumentBlock::take_typed(const plugin::Launch& launch) {
  if (launch.buffers.size() + launch.scalars.size() != passed_) [[unlikely]]
    throw_failed(FailureKind::usage, "run: the kernel has {} parameters, but got {} buffers and {} scalars.", passed_,
                 launch.buffers.size(), launch.scalars.size());
  std::uint32_t at = 0;
  for (const plugin::Region& buffer : launch.buffers) put(at++, streams::address_of(buffer));
  for (const std::uint64_t scalar : launch.scalars) put(at++, scalar);
}

void ArgumentBlock::put(std::uint32_t parameter, std::uint64_t slot) {
  if (layout_.sizes[parameter] > sizeof slot) [[unlikely]]
    throw_failed(FailureKind::usage, "run: the kernel has a parameter of over 8 bytes. Start it with launch().");
  std::memcpy(&bytes_[layout_.offsets[parameter]], &slot, layout_.sizes[parameter]);
}

}  // namespace giz::hip
