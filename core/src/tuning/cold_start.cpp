#include "core/src/tuning/cold_start.hpp"

#include <algorithm>

#include "core/src/kernels/builtin.hpp"
#include "core/src/memory/buffers.hpp"

namespace giz::core {
namespace {

constexpr std::int64_t shortest_delay = 30'000, longest_delay = 200'000;

}  // namespace

ColdStart::ColdStart(Device& device, int cache_fills, std::int64_t least_cache_bytes) : device_(device) {
  if (!applies_to(device)) return;
  word_ = make_buffer(device, 4, Purpose::scratch);
  const Target& target = device.backend.target();
  const std::int64_t bytes = std::min(cache_fills * std::max(target.l2_bytes * target.compute_units, least_cache_bytes),
                                      target.max_buffer_bytes);
  // The work that is timed needs memory too.
  if (bytes > 0 && bytes <= device.pool.room() / 4) evictor_ = make_buffer(device, bytes, Purpose::scratch);
}

bool ColdStart::applies_to(const Device& device) {
  return device.backend.is_gpu() && device.backend.extensions().timers != nullptr;
}

void ColdStart::prepare(std::int64_t queueing_time) const {
  if (!word_) return;
  const ModeScope untimed(device_.backend, {.is_trial = true});
  // An idle GPU would time the host's launches. Behind other work, the call's kernels run with no gaps.
  occupy(device_, word_, std::clamp(2 * queueing_time, shortest_delay, longest_delay));
  if (evictor_) read_through(device_, evictor_, word_);
}

}  // namespace giz::core
