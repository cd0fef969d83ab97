// The CUDA driver: found, started, and as a table of calls.
#pragma once

#include <string>

#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/library.hpp"
#include "plugins/cuda/src/driver/cuda_abi.hpp"

namespace giz::cuda {

/// CUDA 11.4, in the driver's numbering.
inline constexpr int oldest_driver = 11040;

/// A call that is newer than the driver is empty.
struct Driver {
  using Result = cu::Result;
  using Address = cu::Address;
  using Stream = cu::Stream;
  using Event = cu::Event;
  using Graph = cu::Graph;
  using GraphExec = cu::GraphExec;
  using CaptureMode = cu::CaptureMode;
  using CaptureStatus = cu::CaptureStatus;
  static constexpr unsigned stream_flags = cu::stream_non_blocking;
  static constexpr unsigned fence_flags = cu::event_without_timing, stamp_flags = cu::event_with_timing;
  static constexpr unsigned pinned_flags = cu::host_memory_portable | cu::host_memory_mapped;

  /// `library` is the user's choice, or empty for the installed one. Starting again costs little and changes nothing.
  [[nodiscard]] static Driver start(const std::string& library);

  /// What the user is told when the call `symbol` gave `result`.
  [[nodiscard]] Failed failure(const char* symbol, cu::Result result) const;
  [[nodiscard]] static Failed fork_failure(FailureKind kind);

  template <class... Parameters, class... Arguments>
  void check(const VendorCall<cu::Result, Parameters...>& call, Arguments... arguments) const {
    if (const cu::Result result = call(arguments...); result != cu::Result::success) throw failure(call.symbol, result);
  }

  [[nodiscard]] Result poll(Event event) const { return event_query(event); }

  std::string path;
  /// 1000 x major + 10 x minor.
  int version = 0;

#define GIZ_DECLARE(name, symbol, since, ...) VendorCall<cu::Result, __VA_ARGS__> name = {#symbol};
  GIZ_CUDA_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
};

/// "12.4" for 12040.
[[nodiscard]] std::string version_text(int driver_version);

}  // namespace giz::cuda
