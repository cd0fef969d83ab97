#include "plugins/hip/src/driver/driver.hpp"

#include <vector>

#include "plugins/common/src/fork.hpp"
#include "plugins/common/src/llvm_clash.hpp"
#include "plugins/common/src/settings.hpp"
#include "plugins/common/src/watchdog.hpp"
#include "plugins/hip/src/driver/rocm.hpp"

namespace giz::hip {
namespace {

using abi::Result;

constexpr int oldest_major = 5, newest_major = 7;

FailureKind kind_of(Result result) {
  switch (result) {
    case Result::out_of_memory: return FailureKind::memory;
    case Result::no_device:
    case Result::invalid_device:
    case Result::not_supported: return FailureKind::unavailable;

    case Result::invalid_image:
    case Result::no_binary_for_gpu:
    case Result::invalid_kernel_file: return FailureKind::compile;

    case Result::deinitialized:
    case Result::ecc_uncorrectable:
    case Result::illegal_address:
    case Result::launch_timeout:
    case Result::assertion:
    case Result::launch_failed: return FailureKind::lost;

    default: return FailureKind::driver;
  }
}

constexpr std::string_view no_gpu =
    on_windows ? "The runtime sees no AMD GPU. Check HIP_VISIBLE_DEVICES, and update AMD's graphics driver"
               : "The runtime sees no AMD GPU. Check `rocminfo`, HIP_VISIBLE_DEVICES, and that this user may open "
                 "/dev/kfd and "
                 "/dev/dri (the groups render and video). In a container pass both through";

/// The cause and what to do about it, or nothing where the error's name says enough.
std::string_view advice_on(Result result) {
  if (on_windows && (result == Result::launch_timeout || result == Result::launch_failed))
    return windows_watchdog_advice;
  switch (result) {
    case Result::no_device:
    case Result::invalid_device: return no_gpu;  // HIP 5 gives the second.
    case Result::deinitialized: return "The runtime has shut down, as it does when the process exits";
    case Result::insufficient_driver:
      return on_windows ? "AMD's graphics driver is too old for this HIP. Update it"
                        : "The amdgpu kernel module is too old for this ROCm. Update it";
    case Result::no_binary_for_gpu: return "The code object is for another chip";
    case Result::ecc_uncorrectable:
      return on_windows ? "The hardware reported an error" : "The hardware reported an error. Check `dmesg`";
    case Result::illegal_address:
      return "A kernel queued earlier used a bad address. GIZLANG_DEVICE=check finds the line";
    default: return {};
  }
}

std::vector<std::string> candidates(const std::string& library) {
  if (!library.empty()) return {library};
  std::vector<std::filesystem::path> folders = rocm_folders();
  folders.insert(folders.begin(), "");
  std::vector<std::string> files;
  for (const std::filesystem::path& folder : folders)
    for (const std::string& name : runtime_names(oldest_major, newest_major)) files.push_back((folder / name).string());
  return files;
}

void bind_and_start(Driver& driver, const VendorLibrary& library) {
  const auto bind = [&](auto& call) {
    if (!library.bind(call))
      throw_failed(FailureKind::unavailable, "it has no {}, so it is not a whole HIP runtime. Reinstall ROCm.",
                   call.symbol);
  };
#define GIZ_BIND(name, ...) bind(driver.name);
  bind(driver.error_name);
  GIZ_HIP_CALLS(GIZ_BIND)
  // The runtime compiles its own copy kernels with comgr as it starts.
  if (const std::optional<std::string> clash = llvm_clash(library)) throw Failed(FailureKind::unavailable, *clash);

  driver.check(driver.init, 0U);
  watch_for_forks();
  driver.check(driver.get_version, &driver.version);
  if (driver.major_version() < oldest_major || driver.major_version() > newest_major)
    throw_failed(FailureKind::unavailable, "it is HIP {}, but this plugin knows HIP {} to {}. Install one of those.",
                 driver.version_text(), oldest_major, newest_major);
  if (driver.major_version() >= 6) {
    GIZ_HIP_6_CALLS(GIZ_BIND)
  } else {
    GIZ_HIP_5_CALLS(GIZ_BIND)
  }
#undef GIZ_BIND
  driver.check(driver.device_get_count, &driver.device_count);
  if (driver.device_count < 1) throw_failed(FailureKind::unavailable, "{}.", no_gpu);
}

}  // namespace

Driver Driver::start(const std::string& library) {
  if (in_forked_child()) throw fork_failure(FailureKind::unavailable);
  const VendorLibrary loaded(candidates(library));
  if (!loaded && !library.empty()) refuse_named_library("hip.library", loaded.failure());
  if (!loaded)
    throw_failed(FailureKind::unavailable,
                 "ROCm's HIP runtime does not load ({}). Install it, or name its folder in {}.", loaded.failure(),
                 rocm_variable);

  Driver driver;
  driver.path = loaded.path();
  try {
    bind_and_start(driver, loaded);
  } catch (const Failed& failed) {
    throw Failed(failed.kind, formatted("{}: {}", driver.path, failed.what()), failed.call, failed.code);
  }
  return driver;
}

Failed Driver::failure(const char* symbol, Result result) const {
  // HIP keeps the error for the thread, where the user's own code would take it for one of theirs.
  take_last_error();
  std::string message = formatted("{} gave error {}", symbol, static_cast<int>(result));
  if (const char* const name = error_name(result)) append_formatted(message, ", {}", name);
  message += '.';
  if (const std::string_view advice = advice_on(result); !advice.empty()) append_formatted(message, " {}.", advice);
  return {kind_of(result), message, symbol, static_cast<int>(result)};
}

Result Driver::poll(Event event) const {
  const Result result = event_query(event);
  // HIP 5.7 to 6.3 keep it as the thread's last error. Any other error there is the user's own, and stays.
  if (result == Result::not_ready && peek_at_last_error() == Result::not_ready) take_last_error();
  return result;
}

Failed Driver::fork_failure(FailureKind kind) {
  return {kind,
          "HIP does not work in a process made by fork after its parent used it. Fork first, or exec after the fork."};
}

}  // namespace giz::hip
