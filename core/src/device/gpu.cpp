// Gpu's methods for the device itself: what it is, its modes, waiting and profiling.
#include "codegen/src/support/fail.hpp"
#include "core/src/device/handles.hpp"
#include "core/src/system/log.hpp"

namespace giz {

using core::Device;
using detail::Handles;

const std::string& Gpu::kind() const { return Handles::described(*this, "kind").backend.kind(); }
const std::string& Gpu::arch() const { return Handles::described(*this, "arch").backend.target().arch; }
const std::string& Gpu::name() const { return Handles::described(*this, "name").backend.name(); }
const Target& Gpu::target() const { return Handles::described(*this, "target").backend.target(); }

bool Gpu::supports(DType dtype) const {
  const Target& target = Handles::described(*this, "supports").backend.target();
  // What a target lacks of the others is lowered.
  return dtype == DType::f64 ? target.has_f64 : size_of(dtype) > 0;
}

bool Gpu::same(const Gpu& other) const {
  return &Handles::described(*this, "same") == &Handles::described(other, "same");
}

std::vector<Gpu> Gpu::others() const {
  const Device& device = Handles::device(*this, "others");
  std::vector<Gpu> found;
  if (device.request.borrowed != nullptr) return found;
  core::DeviceRequest request = device.request;
  const int count = request.plugin->count_devices(device.settings);
  for (request.index = 0; request.index < count; ++request.index) {
    try {
      if (request.index != device.request.index) found.push_back(Handles::gpu(Device::open(request, device.settings)));
    } catch (const GpuError& error) {
      core::warn("{}:{} does not open: {}", kind(), request.index, error.what());
    }
  }
  return found;
}

void Gpu::enter() const {
  Device& device = Handles::usable(*this, "enter");
  const core::Turn turn(device.queues);  // The caller's own work may follow.
  if (plugin::Interop* const interop = device.backend.extensions().interop) device.backend.check(interop->enter());
}

std::uint64_t Gpu::stream() const { return Handles::device(*this, "stream").queues.current().driver_handle; }

std::int64_t Gpu::now() const {
  static_cast<void>(Handles::described(*this, "now"));
  return core::monotonic_nanoseconds();
}

namespace {

void sync_with(Device& device, const core::Block* data) {
  ++device.counters.syncs;
  device.finish();
  device.queues.reap();
  device.print_log.drain();
  device.faults.throw_pending(data != nullptr ? device.faults.suspect_of(*data).get() : nullptr,
                              core::Faults::Wait::sync);
}

}  // namespace

void Gpu::sync() const { sync_with(Handles::unrecorded(*this, "sync"), nullptr); }

GpuStats Gpu::stats() const {
  const Device& device = Handles::device(*this, "stats");
  const core::Pool::Figures pool = device.pool.figures();
  const plugin::Counters* const driver = device.backend.extensions().counters;
  return {.launches = device.launcher.launches(),
          .compiles = device.counters.compiles,
          .tunes = device.counters.tunes,
          .driver_allocations = pool.driver_allocations,
          .pool_hits = pool.hits,
          .downloads = device.counters.downloads,
          .syncs = device.counters.syncs,
          .cache_hits = device.counters.cache_hits,
          .submits = driver != nullptr ? driver->submits() : 0,
          .pipelines = driver != nullptr ? driver->pipelines() : 0};
}

void Gpu::start_profile() const { Handles::unrecorded(*this, "start_profile").launcher.start_profile(); }
bool Gpu::profiling() const { return Handles::device(*this, "profiling").launcher.is_profiling(); }
std::vector<KernelTime> Gpu::profile() const { return Handles::unrecorded(*this, "profile").launcher.stop_profile(); }

void Gpu::set_exact(bool exact) const {
  core::Modes& modes = Handles::device(*this, "set_exact").modes;
  modes.exact = exact;
  ++modes.epoch;
}

bool Gpu::exact() const { return Handles::device(*this, "exact").modes.exact; }

void Gpu::set_tf32(bool tf32) const {
  core::Modes& modes = Handles::device(*this, "set_tf32").modes;
  modes.tf32 = tf32;
  ++modes.epoch;
}

bool Gpu::tf32() const { return Handles::device(*this, "tf32").modes.tf32; }

void Gpu::set_batch_invariant(bool invariant) const {
  core::Modes& modes = Handles::device(*this, "set_batch_invariant").modes;
  modes.batch_invariant = invariant;
  ++modes.epoch;
}

bool Gpu::batch_invariant() const { return Handles::device(*this, "batch_invariant").modes.batch_invariant; }

namespace library {

int device_index(const Gpu& gpu) { return Handles::described(gpu, "device_index").request.index; }

bool is_recording(const Gpu& gpu) { return Handles::described(gpu, "record").thread_mode().tape != nullptr; }

void sync_for(const Gpu& gpu, const Buffer& buffer) {
  sync_with(Handles::unrecorded(gpu, "sync"), &Handles::block(buffer));
}

int new_state_slot() {
  static std::atomic<int> slots = 0;
  return slots++;
}

State& state_in(const Gpu& gpu, int slot, std::unique_ptr<State> (*make)()) {
  std::atomic<State*>& place = Handles::device(gpu, "state").library_states.at(static_cast<std::size_t>(slot));
  State* state = place.load(std::memory_order_acquire);
  if (state != nullptr) return *state;
  std::unique_ptr<State> made = make();
  return place.compare_exchange_strong(state, made.get()) ? *made.release() : *state;
}

}  // namespace library
}  // namespace giz
