#include "plugins/common/src/failure.hpp"

#include <giz/error.hpp>

namespace giz {
namespace {

/// The printer and the rest of codegen throw the library's own type.
FailureKind failure_kind(GpuError::Kind kind) {
  switch (kind) {
    case GpuError::Kind::memory: return FailureKind::memory;
    case GpuError::Kind::unavailable: return FailureKind::unavailable;
    case GpuError::Kind::usage: return FailureKind::usage;
    case GpuError::Kind::compile: return FailureKind::compile;
    default: return FailureKind::driver;
  }
}

}  // namespace

Status current_failure() noexcept {
  return plugin::guarded([]() -> Status {
    try {
      throw;
    } catch (const Failed& failed) {
      return plugin::fail(failed.kind, failed.what(), failed.call, failed.code);
    } catch (const GpuError& error) {
      return plugin::fail(failure_kind(error.kind()), error.what(), error.call(), error.code());
    }
  });
}

}  // namespace giz
