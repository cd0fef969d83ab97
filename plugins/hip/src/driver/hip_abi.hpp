// The part of the HIP runtime's binary interface that we use. A test holds it against AMD's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace giz::hip::abi {

using Address = struct DeviceByte*;
using Stream = struct StreamObject*;
using Event = struct EventObject*;
using Module = struct ModuleObject*;
using Function = struct FunctionObject*;
using Graph = struct GraphObject*;
using GraphNode = struct GraphNodeObject*;
using GraphExec = struct GraphExecObject*;

enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  deinitialized = 4,
  invalid_configuration = 9,
  insufficient_driver = 35,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  no_binary_for_gpu = 209,
  ecc_uncorrectable = 214,
  invalid_kernel_file = 218,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_timeout = 702,
  assertion = 710,
  launch_failed = 719,
  not_supported = 801,
};

enum class CaptureMode : int { global = 0, relaxed = 2 };
enum class CaptureStatus : int { none = 0, active = 1 };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_with_timing = 0, event_without_timing = 2;
inline constexpr unsigned host_memory_portable = 1, host_memory_mapped = 2, host_memory_coherent = 0x40000000;

/// The marks in a launch's `extra`: {arguments, the buffer, argument_bytes, the address of its size, end}.
enum class LaunchMark : std::uintptr_t { arguments = 1, argument_bytes = 2, end = 3 };

// In these structs, the fields that we do not read are gaps of the right size.

/// From HIP 6 on.
struct Properties {
  char name[256];
  std::byte gap0[32];
  std::size_t memory_bytes, shared_bytes;
  std::byte gap1[4];
  int wave_size;
  std::byte gap2[8];
  int max_threads;
  std::byte gap3[64];
  int compute_units;
  std::byte gap4[4];
  int integrated;
  std::byte gap5[760];
  char target[256];
  std::byte gap6[56];
};

struct Hip5Properties {
  char name[256];
  std::size_t memory_bytes, shared_bytes;
  std::byte gap0[4];
  int wave_size, max_threads;
  std::byte gap1[52];
  int compute_units;
  std::byte gap2[56];
  char target[256];
  int integrated;
  std::byte gap3[136];
};

/// The numbers for the kinds of memory changed with HIP 6, so only what is the same in all versions is named.
struct PointerAttributes {
  int memory_type;
  int device;
  Address on_device;
  void* on_host;
  int is_managed;
  unsigned flags;
};

struct Dimensions {
  std::uint32_t x = 1, y = 1, z = 1;
};

struct KernelNodeParameters {
  Dimensions block;
  void** extra = nullptr;
  Function function = nullptr;
  Dimensions grid;
  void** arguments = nullptr;
  unsigned shared_bytes = 0;
};

}  // namespace giz::hip::abi

// X(member, symbol, parameters...). Each gives an abi::Result.
#define GIZ_HIP_CALLS(X)                                                                                         \
  X(init, hipInit, unsigned)                                                                                     \
  X(get_version, hipRuntimeGetVersion, int*)                                                                     \
  X(device_get_count, hipGetDeviceCount, int*)                                                                   \
  X(device_get_current, hipGetDevice, int*)                                                                      \
  X(device_set_current, hipSetDevice, int)                                                                       \
  X(peek_at_last_error, hipPeekAtLastError)                                                                      \
  X(take_last_error, hipGetLastError)                                                                            \
  X(memory_get_info, hipMemGetInfo, std::size_t*, std::size_t*)                                                  \
  X(memory_allocate, hipMalloc, abi::Address*, std::size_t)                                                      \
  X(memory_free, hipFree, abi::Address)                                                                          \
  X(host_allocate, hipHostMalloc, void**, std::size_t, unsigned)                                                 \
  X(host_free, hipHostFree, void*)                                                                               \
  X(host_get_address, hipHostGetDevicePointer, abi::Address*, void*, unsigned)                                   \
  X(pointer_get_attributes, hipPointerGetAttributes, abi::PointerAttributes*, const void*)                       \
  X(copy_to_device, hipMemcpyHtoDAsync, abi::Address, const void*, std::size_t, abi::Stream)                     \
  X(copy_to_host, hipMemcpyDtoHAsync, void*, abi::Address, std::size_t, abi::Stream)                             \
  X(can_access_peer, hipDeviceCanAccessPeer, int*, int, int)                                                     \
  X(enable_peer_access, hipDeviceEnablePeerAccess, int, unsigned)                                                \
  X(copy_from_peer, hipMemcpyPeerAsync, abi::Address, int, const void*, int, std::size_t, abi::Stream)           \
  X(stream_create, hipStreamCreateWithFlags, abi::Stream*, unsigned)                                             \
  X(stream_destroy, hipStreamDestroy, abi::Stream)                                                               \
  X(stream_synchronize, hipStreamSynchronize, abi::Stream)                                                       \
  X(stream_wait_event, hipStreamWaitEvent, abi::Stream, abi::Event, unsigned)                                    \
  X(event_create, hipEventCreateWithFlags, abi::Event*, unsigned)                                                \
  X(event_destroy, hipEventDestroy, abi::Event)                                                                  \
  X(event_record, hipEventRecord, abi::Event, abi::Stream)                                                       \
  X(event_query, hipEventQuery, abi::Event)                                                                      \
  X(event_synchronize, hipEventSynchronize, abi::Event)                                                          \
  X(event_elapsed_time, hipEventElapsedTime, float*, abi::Event, abi::Event)                                     \
  X(module_load, hipModuleLoadData, abi::Module*, const void*)                                                   \
  X(module_unload, hipModuleUnload, abi::Module)                                                                 \
  X(module_get_function, hipModuleGetFunction, abi::Function*, abi::Module, const char*)                         \
  X(occupancy_blocks, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int*, abi::Function, int, std::size_t) \
  X(launch, hipModuleLaunchKernel, abi::Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
    unsigned, abi::Stream, void**, void**)

// Those that we use from HIP 6 on.
#define GIZ_HIP_6_CALLS(X)                                                                                       \
  X(get_properties, hipGetDevicePropertiesR0600, abi::Properties*, int)                                          \
  X(stream_begin_capture, hipStreamBeginCapture, abi::Stream, abi::CaptureMode)                                  \
  X(stream_end_capture, hipStreamEndCapture, abi::Stream, abi::Graph*)                                           \
  X(stream_is_capturing, hipStreamIsCapturing, abi::Stream, abi::CaptureStatus*)                                 \
  X(exchange_capture_mode, hipThreadExchangeStreamCaptureMode, abi::CaptureMode*)                                \
  X(graph_add_child, hipGraphAddChildGraphNode, abi::GraphNode*, abi::Graph, const abi::GraphNode*, std::size_t, \
    abi::Graph)                                                                                                  \
  X(graph_create, hipGraphCreate, abi::Graph*, unsigned)                                                         \
  X(graph_destroy, hipGraphDestroy, abi::Graph)                                                                  \
  X(graph_add_kernel, hipGraphAddKernelNode, abi::GraphNode*, abi::Graph, const abi::GraphNode*, std::size_t,    \
    const abi::KernelNodeParameters*)                                                                            \
  X(graph_instantiate, hipGraphInstantiateWithFlags, abi::GraphExec*, abi::Graph, unsigned long long)            \
  X(graph_exec_destroy, hipGraphExecDestroy, abi::GraphExec)                                                     \
  X(graph_launch, hipGraphLaunch, abi::GraphExec, abi::Stream)

#define GIZ_HIP_5_CALLS(X) X(get_hip5_properties, hipGetDeviceProperties, abi::Hip5Properties*, int)
