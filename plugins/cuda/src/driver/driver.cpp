#include "plugins/cuda/src/driver/driver.hpp"

#include <vector>

#include "codegen/src/support/system.hpp"
#include "plugins/common/src/fork.hpp"
#include "plugins/common/src/settings.hpp"
#include "plugins/cuda/src/driver/results.hpp"

namespace giz::cuda {
namespace {

std::vector<std::string> candidates(const std::string& library) {
  if (!library.empty()) return {library};
  if (on_windows) return {"nvcuda.dll"};
  // Plain libcuda.so comes only with development packages, and is often the stub. The second is WSL's.
  return {"libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"};
}

[[noreturn]] void throw_incomplete(const Driver& driver, const char* symbol) {
  throw_failed(FailureKind::unavailable,
               "{} has no {}, so it is not a whole CUDA driver. Reinstall the driver, or point cuda.library at it.",
               driver.path, symbol);
}

}  // namespace

Driver Driver::start(const std::string& library) {
  if (in_forked_child()) throw fork_failure(FailureKind::unavailable);
  const VendorLibrary loaded(candidates(library));
  if (!loaded && !library.empty()) refuse_named_library("cuda.library", loaded.failure());
  if (!loaded)
    throw_failed(FailureKind::unavailable,
                 "there is no NVIDIA driver ({}). Install it, or in a container pass the GPU through.",
                 loaded.failure());

  Driver driver;
  driver.path = loaded.path();
#define GIZ_BIND(name, symbol, since, ...) \
  if (driver.version >= (since) && !loaded.bind(driver.name)) throw_incomplete(driver, #symbol);
  GIZ_CUDA_STARTUP_CALLS(GIZ_BIND)
  try {
    driver.check(driver.driver_get_version, &driver.version);
    if (driver.version < oldest_driver)
      throw_failed(FailureKind::unavailable, "the driver is for CUDA {}, but {} or later is needed. Update it.",
                   version_text(driver.version), version_text(oldest_driver));
    driver.check(driver.init, 0U);
  } catch (const Failed& failed) {
    throw Failed(failed.kind, formatted("{}: {}", driver.path, failed.what()), failed.call, failed.code);
  }
  watch_for_forks();
  GIZ_CUDA_DEVICE_CALLS(GIZ_BIND)
#undef GIZ_BIND
  return driver;
}

Failed Driver::failure(const char* symbol, cu::Result result) const {
  // The stub, and any driver for a code that it does not know, leave these null.
  const char* name = nullptr;
  const char* text = nullptr;
  get_error_name(result, &name);
  get_error_string(result, &text);

  std::string message = formatted("{} gave error {}", symbol, static_cast<int>(result));
  if (name != nullptr) append_formatted(message, ", {}", name);
  if (text != nullptr) append_formatted(message, " ({})", text);
  message += '.';
  if (const std::string_view advice = advice_on(result); !advice.empty()) append_formatted(message, " {}.", advice);
  return {kind_of(result), message, symbol, static_cast<int>(result)};
}

std::string version_text(int driver_version) {
  return formatted("{}.{}", driver_version / 1000, driver_version % 1000 / 10);
}

Failed Driver::fork_failure(FailureKind kind) {
  return {kind, formatted("{}.", advice_on(cu::Result::not_initialized))};
}

}  // namespace giz::cuda
