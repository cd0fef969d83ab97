// Our declarations of the driver and of cuBLAS, against the toolkit's own headers where those are installed.
#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>

#include "plugins/cuda/src/driver/cublas_abi.hpp"

#if __has_include(<cuda.h>) && __has_include(<cublas_api.h>)
// With this, cuda.h declares each exported symbol under its own name, and no macro picks a version.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION >= 12080 && __has_include(<crt/host_defines.h>)
#define CUBLASAPI
#include <cublas_api.h>

namespace giz::cuda {
namespace {

/// The toolkit's type for one of ours.
template <class T>
struct Theirs {
  using Type = T;
};
template <class T>
using TheirType = typename Theirs<T>::Type;
template <class T>
struct Theirs<T*> {
  using Type = TheirType<T>*;
};
template <class T>
struct Theirs<const T> {
  using Type = const TheirType<T>;
};

#define GIZ_TYPES(X)                                      \
  X(cu::Result, CUresult)                                 \
  X(cu::Context, CUcontext)                               \
  X(cu::Stream, CUstream)                                 \
  X(cu::Event, CUevent)                                   \
  X(cu::Library, CUlibrary)                               \
  X(cu::LibraryOption, CUlibraryOption)                   \
  X(cu::Module, CUmodule)                                 \
  X(cu::Function, CUfunction)                             \
  X(cu::Graph, CUgraph)                                   \
  X(cu::GraphNode, CUgraphNode)                           \
  X(cu::GraphExec, CUgraphExec)                           \
  X(cu::DeviceAttribute, CUdevice_attribute)              \
  X(cu::FunctionAttribute, CUfunction_attribute)          \
  X(cu::PointerAttribute, CUpointer_attribute)            \
  X(cu::JitOption, CUjit_option)                          \
  X(cu::UserObject, CUuserObject)                         \
  X(cu::CaptureStatus, CUstreamCaptureStatus)             \
  X(cu::CaptureMode, CUstreamCaptureMode)                 \
  X(cu::LaunchAttributeId, CUlaunchAttributeID)           \
  X(cu::LaunchAttributeValue, CUlaunchAttributeValue)     \
  X(cu::LaunchAttribute, CUlaunchAttribute)               \
  X(cu::LaunchConfig, CUlaunchConfig)                     \
  X(cu::KernelNodeParameters, CUDA_KERNEL_NODE_PARAMS_v1) \
  X(cu::GraphEdge, CUgraphEdgeData)                       \
  X(cu::TensorMap, CUtensorMap)                           \
  X(cu::TensorElement, CUtensorMapDataType)               \
  X(cu::TensorInterleave, CUtensorMapInterleave)          \
  X(cu::TensorSwizzle, CUtensorMapSwizzle)                \
  X(cu::TensorPromotion, CUtensorMapL2promotion)          \
  X(cu::TensorFill, CUtensorMapFloatOOBfill)              \
  X(cublas::Result, cublasStatus_t)                       \
  X(cublas::Handle, cublasHandle_t)                       \
  X(cublas::Operation, cublasOperation_t)                 \
  X(cublas::Element, cudaDataType)                        \
  X(cublas::Compute, cublasComputeType_t)                 \
  X(cublas::Algorithm, cublasGemmAlgo_t)                  \
  X(cublas::MathMode, cublasMath_t)

#define GIZ_PAIR(ours, theirs) \
  template <>                  \
  struct Theirs<ours> {        \
    using Type = theirs;       \
  };
GIZ_TYPES(GIZ_PAIR)
// Both have 64 bits, and the toolkit uses both.
GIZ_PAIR(unsigned long long, std::uint64_t)
#undef GIZ_PAIR

template <class Result, class... Ours, class... Declared>
constexpr bool same_signature(TheirType<Result> (*)(Declared...)) {
  return std::is_same_v<void(TheirType<Ours>...), void(TheirType<Declared>...)>;
}

TEST(CudaAbi, EveryCallHasTheToolkitsSignature){
#define GIZ_CHECK(name, symbol, since, ...) \
  EXPECT_TRUE((same_signature<cu::Result, __VA_ARGS__>(decltype(&(symbol)){}))) << #symbol;
    GIZ_CUDA_CALLS(GIZ_CHECK)
#undef GIZ_CHECK

// C++ overloads some of these names, so the test is whether one of the overloads has our parameters.
#define GIZ_CHECK(name, symbol, ...)                                                     \
  EXPECT_TRUE(([]<class... Ours>() {                                                     \
    return requires { static_cast<cublasStatus_t (*)(TheirType<Ours>...)>(&(symbol)); }; \
  }.operator()<__VA_ARGS__>()))                                                          \
      << #symbol;
        GIZ_CUBLAS_CALLS(GIZ_CHECK)
#undef GIZ_CHECK
}

TEST(CudaAbi, EveryTypeHasTheToolkitsLayout) {
#define GIZ_CHECK(ours, theirs) \
  EXPECT_TRUE(sizeof(ours) == sizeof(theirs) && alignof(ours) >= alignof(theirs)) << #ours;
  GIZ_TYPES(GIZ_CHECK)
#undef GIZ_CHECK

#define GIZ_FIELD(type, ours, theirs) EXPECT_EQ(offsetof(cu::type, ours), offsetof(TheirType<cu::type>, theirs))
  GIZ_FIELD(LaunchAttribute, id, id);
  GIZ_FIELD(LaunchAttribute, value, value);
  GIZ_FIELD(LaunchAttributeValue, words[0], clusterDim.x);
  GIZ_FIELD(LaunchAttributeValue, words[2], clusterDim.z);
  GIZ_FIELD(LaunchAttributeValue, words[0], programmaticStreamSerializationAllowed);
  GIZ_FIELD(LaunchConfig, grid.x, gridDimX);
  GIZ_FIELD(LaunchConfig, block.x, blockDimX);
  GIZ_FIELD(LaunchConfig, shared_bytes, sharedMemBytes);
  GIZ_FIELD(LaunchConfig, stream, hStream);
  GIZ_FIELD(LaunchConfig, attributes, attrs);
  GIZ_FIELD(LaunchConfig, attribute_count, numAttrs);
  GIZ_FIELD(KernelNodeParameters, function, func);
  GIZ_FIELD(KernelNodeParameters, grid.x, gridDimX);
  GIZ_FIELD(KernelNodeParameters, block.x, blockDimX);
  GIZ_FIELD(KernelNodeParameters, shared_bytes, sharedMemBytes);
  GIZ_FIELD(KernelNodeParameters, arguments, kernelParams);
  GIZ_FIELD(KernelNodeParameters, extra, extra);
  GIZ_FIELD(GraphEdge, from_port, from_port);
  GIZ_FIELD(GraphEdge, to_port, to_port);
  GIZ_FIELD(GraphEdge, type, type);
#undef GIZ_FIELD
}

struct Number {
  int ours, theirs;
  const char* name;
};
#define GIZ_NUMBER(ours, theirs) \
  Number { static_cast<int>(ours), static_cast<int>(theirs), #theirs }
#define GIZ_ERROR(ours, theirs) GIZ_NUMBER(cu::Result::ours, CUDA_ERROR_##theirs)

constexpr Number numbers[] = {
    GIZ_NUMBER(cu::Result::success, CUDA_SUCCESS),
    GIZ_ERROR(invalid_value, INVALID_VALUE),
    GIZ_ERROR(out_of_memory, OUT_OF_MEMORY),
    GIZ_ERROR(not_initialized, NOT_INITIALIZED),
    GIZ_ERROR(deinitialized, DEINITIALIZED),
    GIZ_ERROR(stub_library, STUB_LIBRARY),
    GIZ_ERROR(device_unavailable, DEVICE_UNAVAILABLE),
    GIZ_ERROR(no_device, NO_DEVICE),
    GIZ_ERROR(invalid_device, INVALID_DEVICE),
    GIZ_ERROR(device_not_licensed, DEVICE_NOT_LICENSED),
    GIZ_ERROR(invalid_image, INVALID_IMAGE),
    GIZ_ERROR(invalid_context, INVALID_CONTEXT),
    GIZ_ERROR(no_binary_for_gpu, NO_BINARY_FOR_GPU),
    GIZ_ERROR(ecc_uncorrectable, ECC_UNCORRECTABLE),
    GIZ_ERROR(invalid_ptx, INVALID_PTX),
    GIZ_ERROR(nvlink_uncorrectable, NVLINK_UNCORRECTABLE),
    GIZ_ERROR(jit_compiler_not_found, JIT_COMPILER_NOT_FOUND),
    GIZ_ERROR(unsupported_ptx_version, UNSUPPORTED_PTX_VERSION),
    GIZ_ERROR(jit_compilation_disabled, JIT_COMPILATION_DISABLED),
    GIZ_ERROR(contained, CONTAINED),
    GIZ_ERROR(invalid_source, INVALID_SOURCE),
    GIZ_ERROR(operating_system, OPERATING_SYSTEM),
    GIZ_ERROR(invalid_handle, INVALID_HANDLE),
    GIZ_ERROR(illegal_state, ILLEGAL_STATE),
    GIZ_ERROR(not_found, NOT_FOUND),
    GIZ_ERROR(not_ready, NOT_READY),
    GIZ_ERROR(illegal_address, ILLEGAL_ADDRESS),
    GIZ_ERROR(launch_out_of_resources, LAUNCH_OUT_OF_RESOURCES),
    GIZ_ERROR(launch_timeout, LAUNCH_TIMEOUT),
    GIZ_ERROR(context_is_destroyed, CONTEXT_IS_DESTROYED),
    GIZ_ERROR(assertion, ASSERT),
    GIZ_ERROR(hardware_stack_error, HARDWARE_STACK_ERROR),
    GIZ_ERROR(illegal_instruction, ILLEGAL_INSTRUCTION),
    GIZ_ERROR(misaligned_address, MISALIGNED_ADDRESS),
    GIZ_ERROR(invalid_address_space, INVALID_ADDRESS_SPACE),
    GIZ_ERROR(invalid_pc, INVALID_PC),
    GIZ_ERROR(launch_failed, LAUNCH_FAILED),
    GIZ_ERROR(tensor_memory_leak, TENSOR_MEMORY_LEAK),
    GIZ_ERROR(not_supported, NOT_SUPPORTED),
    GIZ_ERROR(system_not_ready, SYSTEM_NOT_READY),
    GIZ_ERROR(system_driver_mismatch, SYSTEM_DRIVER_MISMATCH),
    GIZ_ERROR(compat_not_supported_on_device, COMPAT_NOT_SUPPORTED_ON_DEVICE),
    GIZ_ERROR(mps_connection_failed, MPS_CONNECTION_FAILED),
    GIZ_ERROR(mps_client_terminated, MPS_CLIENT_TERMINATED),
    GIZ_ERROR(stream_capture_unsupported, STREAM_CAPTURE_UNSUPPORTED),
    GIZ_ERROR(external_device, EXTERNAL_DEVICE),
    GIZ_ERROR(invalid_cluster_size, INVALID_CLUSTER_SIZE),
    GIZ_ERROR(unknown, UNKNOWN),
    GIZ_NUMBER(cu::DeviceAttribute::multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
    GIZ_NUMBER(cu::DeviceAttribute::l2_cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
    GIZ_NUMBER(cu::DeviceAttribute::capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
    GIZ_NUMBER(cu::DeviceAttribute::capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
    GIZ_NUMBER(cu::DeviceAttribute::max_shared_per_block_optin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    GIZ_NUMBER(cu::DeviceAttribute::cluster_launch, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH),
    GIZ_NUMBER(cu::FunctionAttribute::max_threads_per_block, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
    GIZ_NUMBER(cu::FunctionAttribute::static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
    GIZ_NUMBER(cu::FunctionAttribute::max_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
    GIZ_NUMBER(cu::FunctionAttribute::required_cluster_width, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
    GIZ_NUMBER(cu::FunctionAttribute::non_portable_cluster_size_allowed,
               CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    GIZ_NUMBER(cu::PointerAttribute::memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE),
    GIZ_NUMBER(cu::PointerAttribute::is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED),
    GIZ_NUMBER(cu::PointerAttribute::device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL),
    GIZ_NUMBER(cu::MemoryType::host, CU_MEMORYTYPE_HOST),
    GIZ_NUMBER(cu::MemoryType::device, CU_MEMORYTYPE_DEVICE),
    GIZ_NUMBER(cu::JitOption::info_log, CU_JIT_INFO_LOG_BUFFER),
    GIZ_NUMBER(cu::JitOption::info_log_bytes, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES),
    GIZ_NUMBER(cu::JitOption::error_log, CU_JIT_ERROR_LOG_BUFFER),
    GIZ_NUMBER(cu::JitOption::error_log_bytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES),
    GIZ_NUMBER(cu::CaptureMode::relaxed, CU_STREAM_CAPTURE_MODE_RELAXED),
    GIZ_NUMBER(cu::CaptureMode::global, CU_STREAM_CAPTURE_MODE_GLOBAL),
    GIZ_NUMBER(cu::CaptureStatus::none, CU_STREAM_CAPTURE_STATUS_NONE),
    GIZ_NUMBER(cu::CaptureStatus::active, CU_STREAM_CAPTURE_STATUS_ACTIVE),
    GIZ_NUMBER(cu::set_capture_dependencies, CU_STREAM_SET_CAPTURE_DEPENDENCIES),
    GIZ_NUMBER(cu::user_object_without_sync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
    GIZ_NUMBER(cu::stream_non_blocking, CU_STREAM_NON_BLOCKING),
    GIZ_NUMBER(cu::event_with_timing, CU_EVENT_DEFAULT),
    GIZ_NUMBER(cu::event_without_timing, CU_EVENT_DISABLE_TIMING),
    GIZ_NUMBER(cu::host_memory_portable, CU_MEMHOSTALLOC_PORTABLE),
    GIZ_NUMBER(cu::host_memory_mapped, CU_MEMHOSTALLOC_DEVICEMAP),
    GIZ_NUMBER(cu::LaunchAttributeId::cluster_dimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION),
    GIZ_NUMBER(cu::LaunchAttributeId::programmatic_serialization,
               CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION),
    GIZ_NUMBER(cu::programmatic_edge.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC),
    GIZ_NUMBER(cu::programmatic_edge.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC),
    GIZ_NUMBER(cu::TensorElement::u8, CU_TENSOR_MAP_DATA_TYPE_UINT8),
    GIZ_NUMBER(cu::TensorElement::u16, CU_TENSOR_MAP_DATA_TYPE_UINT16),
    GIZ_NUMBER(cu::TensorElement::u32, CU_TENSOR_MAP_DATA_TYPE_UINT32),
    GIZ_NUMBER(cu::TensorElement::u64, CU_TENSOR_MAP_DATA_TYPE_UINT64),
    GIZ_NUMBER(cu::TensorInterleave::none, CU_TENSOR_MAP_INTERLEAVE_NONE),
    GIZ_NUMBER(cu::TensorSwizzle::none, CU_TENSOR_MAP_SWIZZLE_NONE),
    GIZ_NUMBER(cu::TensorSwizzle::bytes32, CU_TENSOR_MAP_SWIZZLE_32B),
    GIZ_NUMBER(cu::TensorSwizzle::bytes64, CU_TENSOR_MAP_SWIZZLE_64B),
    GIZ_NUMBER(cu::TensorSwizzle::bytes128, CU_TENSOR_MAP_SWIZZLE_128B),
    GIZ_NUMBER(cu::TensorPromotion::bytes128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B),
    GIZ_NUMBER(cu::TensorPromotion::bytes256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B),
    GIZ_NUMBER(cu::TensorFill::zeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
    GIZ_NUMBER(cublas::Result::success, CUBLAS_STATUS_SUCCESS),
    GIZ_NUMBER(cublas::Result::not_initialized, CUBLAS_STATUS_NOT_INITIALIZED),
    GIZ_NUMBER(cublas::Result::allocation_failed, CUBLAS_STATUS_ALLOC_FAILED),
    GIZ_NUMBER(cublas::Result::invalid_value, CUBLAS_STATUS_INVALID_VALUE),
    GIZ_NUMBER(cublas::Result::architecture_mismatch, CUBLAS_STATUS_ARCH_MISMATCH),
    GIZ_NUMBER(cublas::Result::execution_failed, CUBLAS_STATUS_EXECUTION_FAILED),
    GIZ_NUMBER(cublas::Result::not_supported, CUBLAS_STATUS_NOT_SUPPORTED),
    GIZ_NUMBER(cublas::Operation::plain, CUBLAS_OP_N),
    GIZ_NUMBER(cublas::Operation::transposed, CUBLAS_OP_T),
    GIZ_NUMBER(cublas::Element::f32, CUDA_R_32F),
    GIZ_NUMBER(cublas::Element::f16, CUDA_R_16F),
    GIZ_NUMBER(cublas::Element::bf16, CUDA_R_16BF),
    GIZ_NUMBER(cublas::Compute::f32, CUBLAS_COMPUTE_32F),
    GIZ_NUMBER(cublas::Algorithm::automatic, CUBLAS_GEMM_DEFAULT),
    GIZ_NUMBER(cublas::MathMode::no_reduced_precision_sums, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
};

TEST(CudaAbi, EveryNumberIsTheToolkits) {
  for (const Number& number : numbers) EXPECT_EQ(number.ours, number.theirs) << number.name;
}

}  // namespace
}  // namespace giz::cuda

#else

TEST(CudaAbi, MatchesTheToolkit) { GTEST_SKIP() << "the build found no headers of CUDA and cuBLAS 12.8 or later"; }

#endif
