// The HIP runtime: found, started, and as a table of calls.
#pragma once

#include <string>

#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/library.hpp"
#include "plugins/hip/src/driver/hip_abi.hpp"

namespace giz::hip {

/// The calls of another major version than the runtime's are empty.
struct Driver {
  using Result = abi::Result;
  using Address = abi::Address;
  using Stream = abi::Stream;
  using Event = abi::Event;
  using Graph = abi::Graph;
  using GraphExec = abi::GraphExec;
  using CaptureMode = abi::CaptureMode;
  using CaptureStatus = abi::CaptureStatus;
  static constexpr unsigned stream_flags = abi::stream_non_blocking;
  static constexpr unsigned fence_flags = abi::event_without_timing, stamp_flags = abi::event_with_timing;
  static constexpr unsigned pinned_flags =
      abi::host_memory_portable | abi::host_memory_mapped | abi::host_memory_coherent;

  /// `library` is the user's choice, or empty for the installed one. It throws unless there is a GPU. Starting again
  /// costs little and changes nothing.
  [[nodiscard]] static Driver start(const std::string& library);

  /// What the user is told when the call `symbol` gave `result`.
  [[nodiscard]] Failed failure(const char* symbol, Result result) const;
  [[nodiscard]] static Failed fork_failure(FailureKind kind);

  template <class... Parameters, class... Arguments>
  void check(const VendorCall<Result, Parameters...>& call, Arguments... arguments) const {
    if (const Result result = call(arguments...); result != Result::success) throw failure(call.symbol, result);
  }

  /// `event_query`, leaving no trace of an answer that is no error.
  [[nodiscard]] Result poll(Event event) const;

  [[nodiscard]] int major_version() const { return version / 10'000'000; }
  /// "6.3".
  [[nodiscard]] std::string version_text() const {
    return formatted("{}.{}", major_version(), version / 100'000 % 100);
  }

  std::string path;
  /// 60342134 for 6.3.42134.
  int version = 0;
  int device_count = 0;

  VendorCall<const char*, Result> error_name = {"hipGetErrorName"};
#define GIZ_DECLARE(name, symbol, ...) VendorCall<Result __VA_OPT__(, ) __VA_ARGS__> name = {#symbol};
  GIZ_HIP_CALLS(GIZ_DECLARE)
  GIZ_HIP_6_CALLS(GIZ_DECLARE)
  GIZ_HIP_5_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
};

}  // namespace giz::hip
