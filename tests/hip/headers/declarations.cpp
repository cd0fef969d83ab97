// Our declarations of HIP and comgr, held against AMD's own headers. A test compiles this file with each release of
// them that is installed, and it compiles only if they agree.
#include <cstddef>
#include <type_traits>

#include "plugins/hip/src/compiler/comgr_abi.hpp"
#include "plugins/hip/src/driver/hip_abi.hpp"

namespace giz::hip {

/// AMD's type for one of ours. `const` on what a pointer points to is left out: releases differ in it.
template <class T>
struct Counterpart {
  using Type = T;
};
template <class T>
using Theirs = typename Counterpart<std::remove_const_t<T>>::Type;
template <class T>
struct Counterpart<T*> {
  using Type = Theirs<T>*;
};

template <class Result, class... Ours, class... Declared>
constexpr bool is_signature_of(Theirs<Result> (*)(Declared...)) {
  return std::is_same_v<void(Theirs<Ours>...), void(Theirs<Declared>...)>;
}

}  // namespace giz::hip

#define GIZ_TYPE(ours, theirs) \
  template <>                  \
  struct Counterpart<ours> {   \
    using Type = theirs;       \
  };                           \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs));
#define GIZ_FIELD(type, ours, theirs)                                     \
  static_assert(offsetof(type, ours) == offsetof(Theirs<type>, theirs) && \
                sizeof(type::ours) == sizeof(Theirs<type>::theirs));
#define GIZ_NUMBER(ours, theirs) static_assert(static_cast<long long>(ours) == static_cast<long long>(theirs));

#ifdef HIP_VERSION_MAJOR
namespace giz::hip {

GIZ_TYPE(abi::Result, hipError_t)
GIZ_TYPE(abi::Address, hipDeviceptr_t)
GIZ_TYPE(abi::Stream, hipStream_t)
GIZ_TYPE(abi::Event, hipEvent_t)
GIZ_TYPE(abi::Module, hipModule_t)
GIZ_TYPE(abi::Function, hipFunction_t)
GIZ_TYPE(abi::Graph, hipGraph_t)
GIZ_TYPE(abi::GraphNode, hipGraphNode_t)
GIZ_TYPE(abi::GraphExec, hipGraphExec_t)
GIZ_TYPE(abi::CaptureMode, hipStreamCaptureMode)
GIZ_TYPE(abi::CaptureStatus, hipStreamCaptureStatus)
GIZ_TYPE(abi::Dimensions, dim3)
GIZ_TYPE(abi::PointerAttributes, hipPointerAttribute_t)
GIZ_TYPE(abi::KernelNodeParameters, hipKernelNodeParams)
using Properties = std::conditional_t<HIP_VERSION_MAJOR >= 6, abi::Properties, abi::Hip5Properties>;
GIZ_TYPE(Properties, hipDeviceProp_t)

#define GIZ_CALL(name, symbol, ...) static_assert(is_signature_of<abi::Result __VA_OPT__(, ) __VA_ARGS__>(symbol));
GIZ_HIP_CALLS(GIZ_CALL)
#if HIP_VERSION_MAJOR >= 6
GIZ_HIP_6_CALLS(GIZ_CALL)
#else
GIZ_HIP_5_CALLS(GIZ_CALL)
#endif
static_assert(std::is_same_v<decltype(hipGetErrorName), const char*(hipError_t)>);

GIZ_FIELD(Properties, name, name)
GIZ_FIELD(Properties, memory_bytes, totalGlobalMem)
GIZ_FIELD(Properties, shared_bytes, sharedMemPerBlock)
GIZ_FIELD(Properties, wave_size, warpSize)
GIZ_FIELD(Properties, max_threads, maxThreadsPerBlock)
GIZ_FIELD(Properties, compute_units, multiProcessorCount)
GIZ_FIELD(Properties, integrated, integrated)
GIZ_FIELD(Properties, target, gcnArchName)
GIZ_FIELD(abi::PointerAttributes, device, device)
GIZ_FIELD(abi::PointerAttributes, on_device, devicePointer)
GIZ_FIELD(abi::PointerAttributes, on_host, hostPointer)
GIZ_FIELD(abi::PointerAttributes, is_managed, isManaged)
GIZ_FIELD(abi::KernelNodeParameters, block, blockDim)
GIZ_FIELD(abi::KernelNodeParameters, extra, extra)
GIZ_FIELD(abi::KernelNodeParameters, function, func)
GIZ_FIELD(abi::KernelNodeParameters, grid, gridDim)
GIZ_FIELD(abi::KernelNodeParameters, arguments, kernelParams)
GIZ_FIELD(abi::KernelNodeParameters, shared_bytes, sharedMemBytes)

GIZ_NUMBER(abi::Result::success, hipSuccess)
GIZ_NUMBER(abi::Result::invalid_value, hipErrorInvalidValue)
GIZ_NUMBER(abi::Result::out_of_memory, hipErrorOutOfMemory)
GIZ_NUMBER(abi::Result::not_initialized, hipErrorNotInitialized)
GIZ_NUMBER(abi::Result::deinitialized, hipErrorDeinitialized)
GIZ_NUMBER(abi::Result::invalid_configuration, hipErrorInvalidConfiguration)
GIZ_NUMBER(abi::Result::insufficient_driver, hipErrorInsufficientDriver)
GIZ_NUMBER(abi::Result::no_device, hipErrorNoDevice)
GIZ_NUMBER(abi::Result::invalid_device, hipErrorInvalidDevice)
GIZ_NUMBER(abi::Result::invalid_image, hipErrorInvalidImage)
GIZ_NUMBER(abi::Result::no_binary_for_gpu, hipErrorNoBinaryForGpu)
GIZ_NUMBER(abi::Result::ecc_uncorrectable, hipErrorECCNotCorrectable)
GIZ_NUMBER(abi::Result::invalid_kernel_file, hipErrorInvalidKernelFile)
GIZ_NUMBER(abi::Result::invalid_handle, hipErrorInvalidHandle)
GIZ_NUMBER(abi::Result::not_found, hipErrorNotFound)
GIZ_NUMBER(abi::Result::not_ready, hipErrorNotReady)
GIZ_NUMBER(abi::Result::illegal_address, hipErrorIllegalAddress)
GIZ_NUMBER(abi::Result::launch_timeout, hipErrorLaunchTimeOut)
GIZ_NUMBER(abi::Result::assertion, hipErrorAssert)
GIZ_NUMBER(abi::Result::launch_failed, hipErrorLaunchFailure)
GIZ_NUMBER(abi::Result::not_supported, hipErrorNotSupported)
GIZ_NUMBER(abi::CaptureMode::relaxed, hipStreamCaptureModeRelaxed)
GIZ_NUMBER(abi::CaptureStatus::none, hipStreamCaptureStatusNone)
GIZ_NUMBER(abi::stream_non_blocking, hipStreamNonBlocking)
GIZ_NUMBER(abi::event_with_timing, hipEventDefault)
GIZ_NUMBER(abi::event_without_timing, hipEventDisableTiming)
GIZ_NUMBER(abi::host_memory_portable, hipHostMallocPortable)
GIZ_NUMBER(abi::host_memory_mapped, hipHostMallocMapped)
GIZ_NUMBER(abi::host_memory_coherent, hipHostMallocCoherent)

// The marks are numbers cast to pointers, as in ((void*)0x01), which only their text can give at compile time.
#define GIZ_QUOTE(tokens) #tokens
#define GIZ_MARK(ours, theirs) GIZ_NUMBER(ours, GIZ_QUOTE(theirs)[sizeof "((void*)0x0" - 1] - '0')
GIZ_MARK(abi::LaunchMark::arguments, HIP_LAUNCH_PARAM_BUFFER_POINTER)
GIZ_MARK(abi::LaunchMark::argument_bytes, HIP_LAUNCH_PARAM_BUFFER_SIZE)
GIZ_MARK(abi::LaunchMark::end, HIP_LAUNCH_PARAM_END)

}  // namespace giz::hip
#endif

#ifdef AMD_COMGR_INTERFACE_VERSION_MAJOR
namespace giz::hip {

GIZ_TYPE(comgr::Result, amd_comgr_status_t)
GIZ_TYPE(comgr::DataKind, amd_comgr_data_kind_t)
GIZ_TYPE(comgr::Action, amd_comgr_action_kind_t)
GIZ_TYPE(comgr::Data, amd_comgr_data_t)
GIZ_TYPE(comgr::DataSet, amd_comgr_data_set_t)
GIZ_TYPE(comgr::ActionInfo, amd_comgr_action_info_t)
GIZ_TYPE(comgr::Node, amd_comgr_metadata_node_t)

#define GIZ_COMGR_CALL(name, ...) static_assert(is_signature_of<comgr::Result, __VA_ARGS__>(amd_comgr_##name));
GIZ_COMGR_CALLS(GIZ_COMGR_CALL)
static_assert(is_signature_of<void, std::size_t*, std::size_t*>(amd_comgr_get_version));

constexpr comgr::Actions actions =
    AMD_COMGR_INTERFACE_VERSION_MAJOR == 2 ? comgr::actions_of_version_2 : comgr::actions_of_version_3;
GIZ_NUMBER(actions.generate_code, AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE)
GIZ_NUMBER(actions.link, AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE)
GIZ_NUMBER(comgr::Result::success, AMD_COMGR_STATUS_SUCCESS)
GIZ_NUMBER(comgr::Result::error, AMD_COMGR_STATUS_ERROR)
GIZ_NUMBER(comgr::Result::invalid_argument, AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT)
GIZ_NUMBER(comgr::Result::out_of_resources, AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES)
GIZ_NUMBER(comgr::DataKind::log, AMD_COMGR_DATA_KIND_LOG)
GIZ_NUMBER(comgr::DataKind::llvm_ir, AMD_COMGR_DATA_KIND_BC)
GIZ_NUMBER(comgr::DataKind::relocatable, AMD_COMGR_DATA_KIND_RELOCATABLE)
GIZ_NUMBER(comgr::DataKind::executable, AMD_COMGR_DATA_KIND_EXECUTABLE)

}  // namespace giz::hip
#endif
