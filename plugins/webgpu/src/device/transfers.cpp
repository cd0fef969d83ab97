#include "plugins/webgpu/src/device/transfers.hpp"

#include <bit>

#include "codegen/src/support/integers.hpp"

namespace giz::webgpu {
namespace {

constexpr std::string_view patch_source = R"(
struct Patch { word: u32, mask: u32, bits: u32 }
@group(0) @binding(0) var<uniform> change: Patch;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(1)
fn main() { words[change.word] = (words[change.word] & ~change.mask) | change.bits; }
)";

}  // namespace

void Transfers::patch(wgpu::Buffer& to, std::int64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (!patcher_.handle) patcher_ = pipelines_.build(patch_source, {12, {Use::write}});
  std::uint32_t mask = 0, bits = 0;
  for (std::int64_t shift = 8 * (offset % 4); const std::byte byte : bytes) {
    mask |= 0xFFU << shift;
    bits |= std::to_integer<std::uint32_t>(byte) << shift;
    shift += 8;
  }
  wgpu::Buffer* const buffers[] = {&to};
  const std::uint32_t arguments[] = {static_cast<std::uint32_t>(offset / 4), mask, bits};
  queue_.dispatch(patcher_, buffers, arguments, 1, 1);
}

void Transfers::write(wgpu::Buffer& to, std::int64_t offset, std::span<const std::byte> bytes) {
  const std::size_t head = std::min(bytes.size(), static_cast<std::size_t>(-offset & 3));
  const std::size_t tail = (bytes.size() - head) % 4, middle = bytes.size() - head - tail;
  queue_.write(to, round_up(offset, 4), bytes.subspan(head, middle));
  patch(to, offset, bytes.first(head));
  patch(to, offset + static_cast<std::int64_t>(head + middle), bytes.last(tail));
}

wgpu::Buffer& Transfers::staging_for(std::int64_t bytes) {
  if (bytes > staging_bytes_) {
    const auto size = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(bytes)));
    staging_ = context_.create_buffer(size, wgpu::map_read_usage | wgpu::copy_target_usage);
    staging_bytes_ = size;
  }
  return *staging_;
}

void Transfers::read(wgpu::Buffer& from, std::int64_t offset, std::span<std::byte> bytes) {
  constexpr std::int64_t most_at_once = 16 << 20;
  while (!bytes.empty()) {
    const std::int64_t lead = offset % 4, count = std::min<std::int64_t>(std::ssize(bytes), most_at_once - lead);
    const std::int64_t copied = round_up(lead + count, 4);
    wgpu::Buffer& staging = staging_for(copied);
    queue_.copy({&from, &staging, offset - lead, copied});
    context_.read_mapped(staging, lead, bytes.first(static_cast<std::size_t>(count)));
    offset += count;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

}  // namespace giz::webgpu
