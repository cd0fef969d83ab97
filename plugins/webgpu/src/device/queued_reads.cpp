#include "plugins/webgpu/src/device/queued_reads.hpp"

#include <bit>

#include "codegen/src/support/integers.hpp"

namespace giz::webgpu {
namespace {

constexpr std::int64_t largest_idle_staging = 1 << 20, most_idle_stagings = 16;

}  // namespace

void QueuedReads::start(wgpu::Buffer& from, std::int64_t offset, std::span<std::byte> to) {
  const std::int64_t lead = offset % 4, copied = round_up(lead + std::ssize(to), 4);
  const std::int64_t bytes = copied > largest_idle_staging
                                 ? copied
                                 : static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(copied)));
  const std::lock_guard lock(mutex_);
  const auto idle = idle_.extract(bytes);
  wgpu::Handle<wgpu::Buffer> staging =
      idle ? idle.mapped() : context_.create_buffer(bytes, wgpu::map_read_usage | wgpu::copy_target_usage);
  const Submit submit = queue_.copy({&from, staging.get(), offset - lead, copied});
  reads_.push_back({submit, std::move(staging), bytes, lead, to});
}

void QueuedReads::land(Serial done) {
  const std::lock_guard lock(mutex_);
  for (; !reads_.empty() && reads_.front().submit.serial <= done; reads_.pop_front()) {
    const Read& read = reads_.front();
    context_.read_mapped(*read.staging, read.lead, read.to, read.submit.index);
    if (read.staging_bytes > largest_idle_staging) continue;
    if (std::ssize(idle_) == most_idle_stagings) idle_.clear();
    idle_.emplace(read.staging_bytes, read.staging);
  }
}

}  // namespace giz::webgpu
