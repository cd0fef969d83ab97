#include "core/src/backlog.hpp"

#include "core/src/device/handles.hpp"

namespace giz::library {

std::function<bool()> watch_backlog(const Gpu& gpu, Backlog backlog) {
  core::Device& device = detail::Handles::usable(gpu, "wait");
  core::Queues& queues = device.queues;
  core::Points ends;
  if (device.thread_mode().tape == nullptr)
    ends = backlog == Backlog::of_device ? queues.positions() : core::Points{queues.current().position()};
  return [&queues, ends] { return std::ranges::all_of(ends, [&](core::Point end) { return queues.reached(end); }); };
}

}  // namespace giz::library
