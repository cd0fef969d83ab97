#include "core/src/device/device.hpp"

#include <cstdlib>
#include <map>
#include <tuple>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"
#include "core/src/proof/proof.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

using DeviceKey = std::tuple<LoadedPlugin*, int, void*, std::string>;
using OpenDevices = std::map<DeviceKey, std::weak_ptr<Device>>;
using WatchedDrivers = std::map<std::string, bool>;

/// A software device's workers must not run on through the program's destructors. A GPU's work ends with the process.
void prepare_for_exit() {
  if (exiting.exchange(true) || is_last_thread()) return;
  std::unique_lock lock(process_mutex());
  const OpenDevices devices = process_table<OpenDevices>();
  lock.unlock();
  for (const auto& entry : devices) {
    const std::shared_ptr<Device> device = entry.second.lock();
    if (device && !device->backend.is_gpu() && !device->backend.is_inherited()) device->queues.try_to_drain();
  }
}

}  // namespace

void watch_for_exit(const std::string& driver) {
  const std::lock_guard lock(process_mutex());
  bool& watching = process_table<WatchedDrivers>()[driver];
  if (!watching) watching = std::atexit(prepare_for_exit) == 0;
}

std::shared_ptr<Device> Device::open(const DeviceRequest& request, const Settings& settings) {
  const DeviceKey key = {request.plugin, request.index, request.borrowed,
                         request.imitate ? ir::fingerprint(*request.imitate) : ""};
  std::shared_ptr<Device> device;  // It outlasts the lock, since closing a device runs callbacks.
  std::unique_lock lock(process_mutex());
  std::weak_ptr<Device>& entry = process_table<OpenDevices>()[key];
  device = entry.lock();
  if (device && device->backend.is_inherited())
    throw_unavailable("it was opened before a fork, and cannot be used in the child. Fork first, or exec a program.");
  if (!device) entry = device = std::shared_ptr<Device>(new Device(request, settings), close);
  lock.unlock();
  device->prepare();
  return device;
}

std::shared_ptr<Device> Device::open_apart(const DeviceRequest& request, const Settings& settings) {
  const std::lock_guard lock(process_mutex());
  return {new Device(request, settings), close};
}

void Device::prepare() {
  const std::lock_guard lock(preparing_);
  if (is_prepared_) return;
  watch_for_exit(backend.kind());
  log_debug("opened {}:{}, {} ({})", backend.kind(), request.index, backend.name(), backend.target().arch);
  proof = prove(*this);
  bundle.serve(backend);
  rehearsal = Rehearsal::start(*this);
  is_prepared_ = true;
}

Device::Device(const DeviceRequest& wanted, const Settings& chosen)
    : request(wanted),
      settings(chosen),
      bundle(settings, request.plugin->name()),
      backend(request, settings, bundle.architectures()),
      disk_cache(settings),
      queues(backend),
      faults(backend, queues),
      print_log(backend, queues),
      launcher(backend, queues, faults, print_log),
      copies_ahead(backend, queues),
      staging(backend, queues),
      pool(*this, backend, queues, settings),
      tunings(Tunings::of(backend, settings)) {
  modes.exact = settings.exact;
}

Device::~Device() {
  for (const std::atomic<library::State*>& state : library_states) delete state.load();
  kernels.clear();
}

void Device::close(Device* device) noexcept {
  // What may still be in use, or belongs to a driver that has stopped, is left to the end of the process.
  if (device->backend.is_abandoned()) return;
  try {
    device->print_log.drain();
  } catch (const std::exception& error) {
    log_debug("what its kernels printed last is lost: {}", error.what());
  }
  if (!device->queues.try_to_drain()) return;
  device->queues.reap();
  delete device;
}

void Device::finish() {
  {
    Turn turn(queues);
    copies_ahead.await_all(turn);
  }
  queues.wait(queues.positions());
}

}  // namespace giz::core
