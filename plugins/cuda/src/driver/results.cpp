#include "plugins/cuda/src/driver/results.hpp"

#include "codegen/src/support/system.hpp"
#include "plugins/common/src/watchdog.hpp"

namespace giz::cuda {

using cu::Result;

plugin::FailureKind kind_of(Result result) {
  switch (result) {
    case Result::out_of_memory: return plugin::FailureKind::memory;

    case Result::no_device:
    case Result::stub_library: return plugin::FailureKind::unavailable;

    case Result::invalid_image:
    case Result::no_binary_for_gpu:
    case Result::invalid_ptx:
    case Result::jit_compiler_not_found:
    case Result::unsupported_ptx_version:
    case Result::jit_compilation_disabled:
    case Result::invalid_source: return plugin::FailureKind::compile;

    case Result::deinitialized:
    case Result::ecc_uncorrectable:
    case Result::nvlink_uncorrectable:
    case Result::contained:
    case Result::illegal_address:
    case Result::launch_timeout:
    case Result::context_is_destroyed:
    case Result::assertion:
    case Result::hardware_stack_error:
    case Result::illegal_instruction:
    case Result::misaligned_address:
    case Result::invalid_address_space:
    case Result::invalid_pc:
    case Result::launch_failed:
    case Result::tensor_memory_leak:
    case Result::mps_client_terminated:
    case Result::external_device: return plugin::FailureKind::lost;

    default: return plugin::FailureKind::driver;
  }
}

std::string_view advice_on(Result result) {
  const bool may_be_reset =
      result == Result::launch_timeout || result == Result::launch_failed || result == Result::unknown;
  if (on_windows && may_be_reset) return windows_watchdog_advice;
  switch (result) {
    case Result::not_initialized:
      return "CUDA does not work in a process made by fork after its parent used it. Fork first, or exec after the "
             "fork";
    case Result::deinitialized: return "The driver has shut down, as it does when the process exits";
    case Result::stub_library:
      return "The library is the CUDA toolkit's link-time stub, not a driver. Take its `stubs` folder off "
             "LD_LIBRARY_PATH, or install the NVIDIA driver";
    case Result::device_unavailable:
      return "The GPU is in exclusive or prohibited compute mode. End the process that holds it, or change the mode "
             "with `nvidia-smi -c`";
    case Result::no_device:
      return "The driver sees no NVIDIA GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and in a container pass the "
             "GPU through";
    case Result::invalid_device: return "Check CUDA_VISIBLE_DEVICES for a wrong or repeated entry";
    case Result::device_not_licensed: return "The virtual GPU has no licence. Check `nvidia-smi -q`";
    case Result::no_binary_for_gpu: return "The code's .target is not one that this GPU runs";
    case Result::ecc_uncorrectable:
    case Result::nvlink_uncorrectable: return "The hardware reported an error. Check `nvidia-smi -q`";
    case Result::jit_compiler_not_found:
      return on_windows
                 ? "The driver's PTX compiler is missing. Install the whole driver"
                 : "The driver's PTX compiler, libnvidia-ptxjitcompiler.so.1, is missing. Install the whole driver";
    case Result::unsupported_ptx_version: return "Update the NVIDIA driver, or lower the code's .version";
    case Result::jit_compilation_disabled: return "Unset CUDA_DISABLE_PTX_JIT";
    case Result::operating_system:
      return on_windows ? "" : "The system refused the driver a call. Check access to /dev/nvidia*";
    case Result::illegal_address:
    case Result::misaligned_address:
    case Result::invalid_address_space:
      return "A kernel queued earlier used a bad address. GIZLANG_DEVICE=check finds the line";
    case Result::launch_timeout: return "A kernel ran for longer than the display's watchdog allows. Split its work";
    case Result::context_is_destroyed: return "Other code in this process reset the device";
    case Result::system_not_ready:
      return "The driver's services are not up. On a machine with NVSwitch, start nvidia-fabricmanager";
    case Result::system_driver_mismatch:
      return "The kernel module and libcuda come from mismatched drivers, as after an update. Reboot, or reinstall the "
             "driver";
    case Result::compat_not_supported_on_device:
      return "A forward-compatibility libcuda is in use on a GPU that does not take such mismatched drivers. Remove "
             "the cuda-compat package, or take its folder off the library path";
    case Result::mps_connection_failed: return "Start the MPS daemon, or unset CUDA_MPS_PIPE_DIRECTORY";
    case Result::unknown:
      return "This is common after a suspend, or without the nvidia_uvm kernel module. Load that module again, or "
             "reboot";
    default: return {};
  }
}

}  // namespace giz::cuda
