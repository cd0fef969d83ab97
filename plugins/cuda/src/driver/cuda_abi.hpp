// The part of the CUDA driver's binary interface that we use. A test holds it against the toolkit's cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace giz::cuda::cu {

using Device = int;
using Address = std::uint64_t;
using Context = struct ContextObject*;
using Stream = struct StreamObject*;
using Event = struct EventObject*;
using Library = struct LibraryObject*;
using Module = struct ModuleObject*;
using Function = struct FunctionObject*;
using Graph = struct GraphObject*;
using GraphNode = struct GraphNodeObject*;
using GraphExec = struct GraphExecObject*;
using UserObject = struct UserObjectObject*;
using HostFunction = void (*)(void*);

enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  deinitialized = 4,
  stub_library = 34,
  device_unavailable = 46,
  no_device = 100,
  invalid_device = 101,
  device_not_licensed = 102,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  ecc_uncorrectable = 214,
  invalid_ptx = 218,
  nvlink_uncorrectable = 220,
  jit_compiler_not_found = 221,
  unsupported_ptx_version = 222,
  jit_compilation_disabled = 223,
  contained = 226,
  invalid_source = 300,
  operating_system = 304,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_out_of_resources = 701,
  launch_timeout = 702,
  context_is_destroyed = 709,
  assertion = 710,
  hardware_stack_error = 714,
  illegal_instruction = 715,
  misaligned_address = 716,
  invalid_address_space = 717,
  invalid_pc = 718,
  launch_failed = 719,
  tensor_memory_leak = 721,
  not_supported = 801,
  system_not_ready = 802,
  system_driver_mismatch = 803,
  compat_not_supported_on_device = 804,
  mps_connection_failed = 805,
  mps_client_terminated = 810,
  stream_capture_unsupported = 900,
  external_device = 911,
  invalid_cluster_size = 912,
  unknown = 999,
};

enum class DeviceAttribute : int {
  multiprocessor_count = 16,
  l2_cache_bytes = 38,
  capability_major = 75,
  capability_minor = 76,
  max_shared_per_block_optin = 97,
  cluster_launch = 120,
};

enum class FunctionAttribute : int {
  max_threads_per_block = 0,
  static_shared_bytes = 1,
  max_dynamic_shared_bytes = 8,
  required_cluster_width = 11,
  non_portable_cluster_size_allowed = 14,
};

enum class PointerAttribute : int { memory_type = 2, is_managed = 8, device_ordinal = 9 };
enum class MemoryType : unsigned { unknown = 0, host = 1, device = 2 };
enum class LibraryOption : int {};
enum class JitOption : int { info_log = 3, info_log_bytes = 4, error_log = 5, error_log_bytes = 6 };
enum class CaptureMode : int { global = 0, relaxed = 2 };
enum class CaptureStatus : int { none = 0, active = 1 };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr std::uintptr_t legacy_stream = 1;
inline constexpr unsigned set_capture_dependencies = 1, user_object_without_sync = 1;
inline constexpr unsigned event_with_timing = 0, event_without_timing = 2;
inline constexpr unsigned host_memory_portable = 1, host_memory_mapped = 2;

struct Dimensions {
  unsigned x = 1, y = 1, z = 1;
};

enum class LaunchAttributeId : int { cluster_dimension = 4, programmatic_serialization = 6 };

union alignas(8) LaunchAttributeValue {
  unsigned char bytes[64] = {};
  /// A cluster's x, y and z; or in the first word, whether the kernel may start early.
  unsigned words[3];
};

struct LaunchAttribute {
  LaunchAttributeId id = {};
  LaunchAttributeValue value = {};
};

struct LaunchConfig {
  Dimensions grid = {}, block = {};
  unsigned shared_bytes = 0;
  Stream stream = nullptr;
  LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

/// The first version, which every driver takes.
struct KernelNodeParameters {
  Function function = nullptr;
  Dimensions grid = {}, block = {};
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
};

struct GraphEdge {
  unsigned char from_port = 0, to_port = 0, type = 0;
  unsigned char reserved[5] = {};
};
inline constexpr GraphEdge programmatic_edge = {.from_port = 1, .type = 1};

struct alignas(128) TensorMap {
  std::uint64_t words[16] = {};
};
enum class TensorElement : int { u8 = 0, u16 = 1, u32 = 2, u64 = 4 };
enum class TensorInterleave : int { none = 0 };
enum class TensorSwizzle : int { none = 0, bytes32 = 1, bytes64 = 2, bytes128 = 3 };
enum class TensorPromotion : int { bytes128 = 2, bytes256 = 3 };
enum class TensorFill : int { zeros = 0 };

}  // namespace giz::cuda::cu

// X(our name, exported symbol, first driver version, parameters...). Every call gives a cu::Result.
// The symbols are exact: a name with or without `_v2` is another function with other parameters.

/// What can be asked of any driver, even one that does not start.
#define GIZ_CUDA_STARTUP_CALLS(X)                                \
  X(init, cuInit, 0, unsigned)                                   \
  X(driver_get_version, cuDriverGetVersion, 0, int*)             \
  X(get_error_name, cuGetErrorName, 0, cu::Result, const char**) \
  X(get_error_string, cuGetErrorString, 0, cu::Result, const char**)

#define GIZ_CUDA_DEVICE_CALLS(X)                                                                                       \
  X(device_get_count, cuDeviceGetCount, 0, int*)                                                                       \
  X(device_get, cuDeviceGet, 0, cu::Device*, int)                                                                      \
  X(device_get_name, cuDeviceGetName, 0, char*, int, cu::Device)                                                       \
  X(device_get_attribute, cuDeviceGetAttribute, 0, int*, cu::DeviceAttribute, cu::Device)                              \
  X(device_total_memory, cuDeviceTotalMem_v2, 0, std::size_t*, cu::Device)                                             \
  X(context_retain, cuDevicePrimaryCtxRetain, 0, cu::Context*, cu::Device)                                             \
  X(context_release, cuDevicePrimaryCtxRelease_v2, 0, cu::Device)                                                      \
  X(context_get_current, cuCtxGetCurrent, 0, cu::Context*)                                                             \
  X(context_set_current, cuCtxSetCurrent, 0, cu::Context)                                                              \
  X(memory_get_info, cuMemGetInfo_v2, 0, std::size_t*, std::size_t*)                                                   \
  X(memory_allocate, cuMemAlloc_v2, 0, cu::Address*, std::size_t)                                                      \
  X(memory_free, cuMemFree_v2, 0, cu::Address)                                                                         \
  X(memory_set, cuMemsetD8Async, 0, cu::Address, unsigned char, std::size_t, cu::Stream)                               \
  X(host_allocate, cuMemHostAlloc, 0, void**, std::size_t, unsigned)                                                   \
  X(host_free, cuMemFreeHost, 0, void*)                                                                                \
  X(host_get_address, cuMemHostGetDevicePointer_v2, 0, cu::Address*, void*, unsigned)                                  \
  X(pointer_get_attributes, cuPointerGetAttributes, 0, unsigned, cu::PointerAttribute*, void**, cu::Address)           \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, 0, cu::Address, const void*, std::size_t, cu::Stream)                        \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, 0, void*, cu::Address, std::size_t, cu::Stream)                                \
  X(stream_create, cuStreamCreate, 0, cu::Stream*, unsigned)                                                           \
  X(stream_destroy, cuStreamDestroy_v2, 0, cu::Stream)                                                                 \
  X(stream_synchronize, cuStreamSynchronize, 0, cu::Stream)                                                            \
  X(stream_wait_event, cuStreamWaitEvent, 0, cu::Stream, cu::Event, unsigned)                                          \
  X(stream_begin_capture, cuStreamBeginCapture_v2, 0, cu::Stream, cu::CaptureMode)                                     \
  X(stream_end_capture, cuStreamEndCapture, 0, cu::Stream, cu::Graph*)                                                 \
  X(stream_get_context, cuStreamGetCtx, 0, cu::Stream, cu::Context*)                                                   \
  X(stream_is_capturing, cuStreamIsCapturing, 0, cu::Stream, cu::CaptureStatus*)                                       \
  X(stream_get_capture, cuStreamGetCaptureInfo_v2, 0, cu::Stream, cu::CaptureStatus*, std::uint64_t*, cu::Graph*,      \
    const cu::GraphNode**, std::size_t*)                                                                               \
  X(stream_set_capture_end, cuStreamUpdateCaptureDependencies, 0, cu::Stream, cu::GraphNode*, std::size_t, unsigned)   \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 0, cu::CaptureMode*)                                     \
  X(user_object_create, cuUserObjectCreate, 0, cu::UserObject*, void*, cu::HostFunction, unsigned, unsigned)           \
  X(user_object_release, cuUserObjectRelease, 0, cu::UserObject, unsigned)                                             \
  X(graph_retain, cuGraphRetainUserObject, 0, cu::Graph, cu::UserObject, unsigned, unsigned)                           \
  X(can_access_peer, cuDeviceCanAccessPeer, 0, int*, cu::Device, cu::Device)                                           \
  X(enable_peer_access, cuCtxEnablePeerAccess, 0, cu::Context, unsigned)                                               \
  X(copy_from_peer, cuMemcpyPeerAsync, 0, cu::Address, cu::Context, cu::Address, cu::Context, std::size_t, cu::Stream) \
  X(event_create, cuEventCreate, 0, cu::Event*, unsigned)                                                              \
  X(event_destroy, cuEventDestroy_v2, 0, cu::Event)                                                                    \
  X(event_record, cuEventRecord, 0, cu::Event, cu::Stream)                                                             \
  X(event_query, cuEventQuery, 0, cu::Event)                                                                           \
  X(event_synchronize, cuEventSynchronize, 0, cu::Event)                                                               \
  X(event_elapsed_time, cuEventElapsedTime, 0, float*, cu::Event, cu::Event)                                           \
  X(library_load, cuLibraryLoadData, 12000, cu::Library*, const void*, cu::JitOption*, void**, unsigned,               \
    cu::LibraryOption*, void**, unsigned)                                                                              \
  X(library_unload, cuLibraryUnload, 12000, cu::Library)                                                               \
  X(library_get_module, cuLibraryGetModule, 12000, cu::Module*, cu::Library)                                           \
  X(module_load, cuModuleLoadDataEx, 0, cu::Module*, const void*, unsigned, cu::JitOption*, void**)                    \
  X(module_unload, cuModuleUnload, 0, cu::Module)                                                                      \
  X(module_get_function, cuModuleGetFunction, 0, cu::Function*, cu::Module, const char*)                               \
  X(function_get_attribute, cuFuncGetAttribute, 0, int*, cu::FunctionAttribute, cu::Function)                          \
  X(function_set_attribute, cuFuncSetAttribute, 0, cu::Function, cu::FunctionAttribute, int)                           \
  X(occupancy_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, 0, int*, cu::Function, int, std::size_t)            \
  X(occupancy_clusters, cuOccupancyMaxActiveClusters, 11080, int*, cu::Function, const cu::LaunchConfig*)              \
  X(launch, cuLaunchKernel, 0, cu::Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,     \
    cu::Stream, void**, void**)                                                                                        \
  X(launch_with_attributes, cuLaunchKernelEx, 11080, const cu::LaunchConfig*, cu::Function, void**, void**)            \
  X(graph_create, cuGraphCreate, 0, cu::Graph*, unsigned)                                                              \
  X(graph_destroy, cuGraphDestroy, 0, cu::Graph)                                                                       \
  X(graph_add_kernel, cuGraphAddKernelNode, 0, cu::GraphNode*, cu::Graph, const cu::GraphNode*, std::size_t,           \
    const cu::KernelNodeParameters*)                                                                                   \
  X(graph_add_child, cuGraphAddChildGraphNode, 0, cu::GraphNode*, cu::Graph, const cu::GraphNode*, std::size_t,        \
    cu::Graph)                                                                                                         \
  X(graph_add_edges, cuGraphAddDependencies_v2, 12030, cu::Graph, const cu::GraphNode*, const cu::GraphNode*,          \
    const cu::GraphEdge*, std::size_t)                                                                                 \
  X(graph_set_kernel_attribute, cuGraphKernelNodeSetAttribute, 0, cu::GraphNode, cu::LaunchAttributeId,                \
    const cu::LaunchAttributeValue*)                                                                                   \
  X(graph_instantiate, cuGraphInstantiateWithFlags, 0, cu::GraphExec*, cu::Graph, std::uint64_t)                       \
  X(graph_exec_destroy, cuGraphExecDestroy, 0, cu::GraphExec)                                                          \
  X(graph_upload, cuGraphUpload, 0, cu::GraphExec, cu::Stream)                                                         \
  X(graph_launch, cuGraphLaunch, 0, cu::GraphExec, cu::Stream)                                                         \
  X(tensor_map_encode, cuTensorMapEncodeTiled, 12000, cu::TensorMap*, cu::TensorElement, std::uint32_t, void*,         \
    const std::uint64_t*, const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, cu::TensorInterleave,      \
    cu::TensorSwizzle, cu::TensorPromotion, cu::TensorFill)

#define GIZ_CUDA_CALLS(X) GIZ_CUDA_STARTUP_CALLS(X) GIZ_CUDA_DEVICE_CALLS(X)
