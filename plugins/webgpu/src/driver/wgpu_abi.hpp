// The part of the standard webgpu.h that the plugin uses, and of what wgpu-native and Dawn add to it. Tests hold it
// against their own headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace giz::webgpu::wgpu {

struct Instance;
struct Adapter;
struct Device;
struct Queue;
struct Buffer;
struct ShaderModule;
struct BindGroupLayout;
struct BindGroup;
struct PipelineLayout;
struct ComputePipeline;
struct CommandEncoder;
struct ComputePassEncoder;
struct CommandBuffer;
struct QuerySet;
/// What a pointer that is always null here points to.
struct Unused;
/// The caller's own, handed back to a callback.
struct UserData;

using Bool = std::uint32_t;
using Flags = std::uint64_t;
using Future = std::uint64_t;
using SubmissionIndex = std::uint64_t;

inline constexpr Flags map_read_usage = 1, copy_source_usage = 4, copy_target_usage = 8, uniform_usage = 0x40,
                       storage_usage = 0x80, query_resolve_usage = 0x200;
inline constexpr Flags map_to_read = 1, compute_stage = 4;

/// Every kind of status has this one value for success.
enum class Status : std::uint32_t { success = 1 };
enum class ChainType : std::uint32_t { wgsl_source = 2, wgpu_instance_extras = 0x30004, dawn_toggles = 0x5000A };
enum class InstanceFeature : std::uint32_t { timed_waits = 1, many_devices_on_adapter = 3 };
enum class Power : std::uint32_t { low = 1, high = 2 };
enum class Backend : std::uint32_t { any = 0, vulkan = 6 };
enum class AdapterType : std::uint32_t { discrete = 1, integrated = 2, cpu = 3, unknown = 4 };
enum class Feature : std::uint32_t {
  timestamps = 9,
  shader_f16 = 0xB,
  subgroups = 0x12,
  wgpu_subgroups = 0x30021,
  dawn_locking = 0x50004,
  dawn_subgroup_matrices = 0x50034,
};
enum class BindingType : std::uint32_t { uniform = 2, storage = 3, read_only_storage = 4 };
enum class CallbackMode : std::uint32_t { spontaneous = 3 };
enum class ErrorFilter : std::uint32_t { validation = 1, out_of_memory = 2 };
enum class ErrorType : std::uint32_t { none = 1, validation = 2, out_of_memory = 3 };
enum class LossReason : std::uint32_t {};
enum class QueryType : std::uint32_t { timestamp = 2 };

struct Text {
  const char* data = nullptr;
  std::size_t length = 0;

  [[nodiscard]] static Text of(std::string_view text) { return {text.data(), text.size()}; }
  [[nodiscard]] std::string_view view() const {
    if (data == nullptr) return {};
    return length == SIZE_MAX ? std::string_view(data) : std::string_view(data, length);
  }
};

struct Chain {
  const Chain* next = nullptr;
  ChainType type = {};
};

/// `Callback` gets `first` and `second` as its last two arguments.
template <class Callback>
struct CallbackInfo {
  const Chain* next = nullptr;
  CallbackMode mode = CallbackMode::spontaneous;
  Callback* callback = nullptr;
  UserData *first = nullptr, *second = nullptr;
};

using AdapterCallback = void(Status, Adapter*, Text, UserData*, UserData*);
using DeviceCallback = void(Status, Device*, Text, UserData*, UserData*);
using LossCallback = void(Device* const*, LossReason, Text, UserData*, UserData*);
using ScopeCallback = void(Status, ErrorType, Text, UserData*, UserData*);
using MapCallback = void(Status, Text, UserData*, UserData*);
using DoneCallback = void(Status, Text, UserData*, UserData*);

struct ErrorCallbackInfo {
  const Chain* next = nullptr;
  void (*callback)(Device* const*, ErrorType, Text, UserData*, UserData*) = nullptr;
  UserData *first = nullptr, *second = nullptr;
};

struct InstanceDescriptor {
  const Chain* next = nullptr;
  std::size_t feature_count = 0;
  const InstanceFeature* features = nullptr;
  const Unused* limits = nullptr;
};

struct FutureWait {
  Future future = 0;
  Bool has_ended = 0;
};

struct AdapterOptions {
  const Chain* next = nullptr;
  std::uint32_t feature_level = 0;
  Power power = Power::high;
  Bool wants_fallback = 0;
  Backend backend = Backend::any;
  Unused* surface = nullptr;
};

struct AdapterInfo {
  Chain* next = nullptr;
  Text vendor = {}, architecture = {}, device = {}, description = {};
  Backend backend = Backend::any;
  AdapterType type = AdapterType::unknown;
  std::uint32_t vendor_id = 0, device_id = 0;
  /// wgpu-native leaves them 0.
  std::uint32_t least_subgroup_size = 0, most_subgroup_size = 0;
};

struct Limits {
  Chain* next = nullptr;
  std::uint32_t for_textures_and_groups[11] = {};
  std::uint32_t storage_buffers = 0;
  std::uint32_t for_other_bindings[2] = {};
  std::uint64_t uniform_binding_bytes = 0, storage_binding_bytes = 0;
  std::uint32_t uniform_alignment = 0, storage_alignment = 0, vertex_buffers = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint32_t for_drawing[5] = {};
  std::uint32_t workgroup_bytes = 0, workgroup_threads = 0, workgroup_size[3] = {}, workgroups_along_axis = 0;
  std::uint32_t immediate_bytes = 0;
};

/// For a queue, a command encoder or a command buffer.
struct PlainDescriptor {
  const Chain* next = nullptr;
  Text label = {};
};

struct DeviceDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  std::size_t feature_count = 0;
  const Feature* features = nullptr;
  const Limits* limits = nullptr;
  PlainDescriptor queue = {};
  CallbackInfo<LossCallback> on_loss = {};
  ErrorCallbackInfo on_error = {};
};

struct BufferDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  Flags usage = 0;
  std::uint64_t size = 0;
  Bool starts_mapped = 0;
};

struct WgslSource {
  Chain chain = {.type = ChainType::wgsl_source};
  Text code = {};
};

struct LayoutEntry {
  const Chain* next = nullptr;
  std::uint32_t binding = 0;
  Flags visibility = compute_stage;
  std::uint32_t array_size = 0;
  alignas(std::uint64_t) const Chain* next_of_buffer = nullptr;
  BindingType type = {};
  Bool has_dynamic_offset = 0;
  std::uint64_t least_bytes = 0;
  std::uint64_t for_samplers_and_textures[8] = {};
};

template <class Item>
struct ListDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  std::size_t count = 0;
  const Item* items = nullptr;
};

struct PipelineLayoutDescriptor {
  ListDescriptor<BindGroupLayout*> groups = {};
  std::uint32_t immediate_bytes = 0;
};

struct BindGroupEntry {
  const Chain* next = nullptr;
  std::uint32_t binding = 0;
  Buffer* buffer = nullptr;
  std::uint64_t offset = 0, size = 0;
  Unused *sampler = nullptr, *texture = nullptr;
};

struct BindGroupDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  BindGroupLayout* layout = nullptr;
  std::size_t count = 0;
  const BindGroupEntry* entries = nullptr;
};

struct PipelineDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  PipelineLayout* layout = nullptr;
  const Chain* next_of_stage = nullptr;
  ShaderModule* module = nullptr;
  Text entry = {};
  std::size_t constant_count = 0;
  const Unused* constants = nullptr;
};

struct QuerySetDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  QueryType type = QueryType::timestamp;
  std::uint32_t count = 0;
};

inline constexpr std::uint32_t no_query = UINT32_MAX;

struct TimestampWrites {
  const Chain* next = nullptr;
  QuerySet* queries = nullptr;
  std::uint32_t at_start = no_query, at_end = no_query;
};

struct PassDescriptor {
  const Chain* next = nullptr;
  Text label = {};
  const TimestampWrites* timestamps = nullptr;
};

// wgpu-native's own.

inline constexpr Flags vulkan_backend = 1, discard_labels = 4;
/// What a shader checks as it runs.
inline constexpr Flags bounds_checks = 1;

struct InstanceExtras {
  Chain chain = {.type = ChainType::wgpu_instance_extras};
  Flags backends = 0, flags = 0;
  std::uint32_t for_other_backends[20] = {};
};

// Dawn's own.

struct Toggles {
  Chain chain = {.type = ChainType::dawn_toggles};
  std::size_t on_count = 0;
  const char* const* on = nullptr;
  std::size_t off_count = 0;
  const char* const* off = nullptr;
};

}  // namespace giz::webgpu::wgpu

// X(our name, symbol, result, parameters...), with the types of giz::webgpu::wgpu. Only the low byte of a Bool that
// wgpu-native returns is valid, so those are declared as `bool`.
// clang-format off
#define GIZ_WGPU_CALLS(X)                                                                                              \
  X(create_instance,      wgpuCreateInstance,            Instance*, const InstanceDescriptor*)                         \
  X(process_events,       wgpuInstanceProcessEvents,     void, Instance*)                                              \
  X(wait_any,             wgpuInstanceWaitAny,           Status, Instance*, std::size_t, FutureWait*, std::uint64_t)   \
  X(request_adapter,      wgpuInstanceRequestAdapter,    Future, Instance*, const AdapterOptions*,                     \
                                                         CallbackInfo<AdapterCallback>)                                \
  X(adapter_info,         wgpuAdapterGetInfo,            Status, Adapter*, AdapterInfo*)                               \
  X(free_adapter_info,    wgpuAdapterInfoFreeMembers,    void, AdapterInfo)                                            \
  X(adapter_limits,       wgpuAdapterGetLimits,          Status, Adapter*, Limits*)                                    \
  X(adapter_has,          wgpuAdapterHasFeature,         bool, Adapter*, Feature)                                      \
  X(request_device,       wgpuAdapterRequestDevice,      Future, Adapter*, const DeviceDescriptor*,                    \
                                                         CallbackInfo<DeviceCallback>)                                 \
  X(release_device,       wgpuDeviceRelease,             void, Device*)                                                \
  X(device_limits,        wgpuDeviceGetLimits,           Status, Device*, Limits*)                                     \
  X(device_has,           wgpuDeviceHasFeature,          bool, Device*, Feature)                                       \
  X(get_queue,            wgpuDeviceGetQueue,            Queue*, Device*)                                              \
  X(release_queue,        wgpuQueueRelease,              void, Queue*)                                                 \
  X(push_scope,           wgpuDevicePushErrorScope,      void, Device*, ErrorFilter)                                   \
  X(pop_scope,            wgpuDevicePopErrorScope,       Future, Device*, CallbackInfo<ScopeCallback>)                 \
  X(create_buffer,        wgpuDeviceCreateBuffer,        Buffer*, Device*, const BufferDescriptor*)                    \
  X(release_buffer,       wgpuBufferRelease,             void, Buffer*)                                                \
  X(buffer_size,          wgpuBufferGetSize,             std::uint64_t, Buffer*)                                       \
  X(map_buffer,           wgpuBufferMapAsync,            Future, Buffer*, Flags, std::size_t, std::size_t,             \
                                                         CallbackInfo<MapCallback>)                                    \
  X(mapped_range,         wgpuBufferGetConstMappedRange, const std::byte*, Buffer*, std::size_t, std::size_t)          \
  X(unmap_buffer,         wgpuBufferUnmap,               void, Buffer*)                                                \
  X(create_module,        wgpuDeviceCreateShaderModule,  ShaderModule*, Device*, const PlainDescriptor*)               \
  X(release_module,       wgpuShaderModuleRelease,       void, ShaderModule*)                                          \
  X(create_group_layout,  wgpuDeviceCreateBindGroupLayout, BindGroupLayout*, Device*,                                  \
                                                         const ListDescriptor<LayoutEntry>*)                           \
  X(release_group_layout, wgpuBindGroupLayoutRelease,    void, BindGroupLayout*)                                       \
  X(create_layout,        wgpuDeviceCreatePipelineLayout, PipelineLayout*, Device*, const PipelineLayoutDescriptor*)   \
  X(release_layout,       wgpuPipelineLayoutRelease,     void, PipelineLayout*)                                        \
  X(create_pipeline,      wgpuDeviceCreateComputePipeline, ComputePipeline*, Device*, const PipelineDescriptor*)       \
  X(release_pipeline,     wgpuComputePipelineRelease,    void, ComputePipeline*)                                       \
  X(create_group,         wgpuDeviceCreateBindGroup,     BindGroup*, Device*, const BindGroupDescriptor*)              \
  X(release_group,        wgpuBindGroupRelease,          void, BindGroup*)                                             \
  X(create_encoder,       wgpuDeviceCreateCommandEncoder, CommandEncoder*, Device*, const PlainDescriptor*)            \
  X(release_encoder,      wgpuCommandEncoderRelease,     void, CommandEncoder*)                                        \
  X(copy_buffer,          wgpuCommandEncoderCopyBufferToBuffer, void, CommandEncoder*, Buffer*, std::uint64_t,         \
                                                         Buffer*, std::uint64_t, std::uint64_t)                        \
  X(begin_pass,           wgpuCommandEncoderBeginComputePass, ComputePassEncoder*, CommandEncoder*,                    \
                                                         const PassDescriptor*)                                        \
  X(set_pipeline,         wgpuComputePassEncoderSetPipeline, void, ComputePassEncoder*, ComputePipeline*)              \
  X(set_group,            wgpuComputePassEncoderSetBindGroup, void, ComputePassEncoder*, std::uint32_t, BindGroup*,    \
                                                         std::size_t, const std::uint32_t*)                            \
  X(dispatch,             wgpuComputePassEncoderDispatchWorkgroups, void, ComputePassEncoder*, std::uint32_t,          \
                                                         std::uint32_t, std::uint32_t)                                 \
  X(end_pass,             wgpuComputePassEncoderEnd,     void, ComputePassEncoder*)                                    \
  X(release_pass,         wgpuComputePassEncoderRelease, void, ComputePassEncoder*)                                    \
  X(finish,               wgpuCommandEncoderFinish,      CommandBuffer*, CommandEncoder*, const PlainDescriptor*)      \
  X(release_commands,     wgpuCommandBufferRelease,      void, CommandBuffer*)                                         \
  X(write_buffer,         wgpuQueueWriteBuffer,          void, Queue*, Buffer*, std::uint64_t, const std::byte*,       \
                                                         std::size_t)                                                  \
  X(submit,               wgpuQueueSubmit,               void, Queue*, std::size_t, CommandBuffer* const*)             \
  X(on_work_done,         wgpuQueueOnSubmittedWorkDone,  Future, Queue*, CallbackInfo<DoneCallback>)

// Standard too, but only for timestamps and borrowing, which the browser's layer does not offer.
#define GIZ_WGPU_LIBRARY_CALLS(X)                                                                                      \
  X(retain_device,        wgpuDeviceAddRef,              void, Device*)                                                \
  X(retain_buffer,        wgpuBufferAddRef,              void, Buffer*)                                                \
  X(buffer_usage,         wgpuBufferGetUsage,            Flags, Buffer*)                                               \
  X(create_queries,       wgpuDeviceCreateQuerySet,      QuerySet*, Device*, const QuerySetDescriptor*)                \
  X(release_queries,      wgpuQuerySetRelease,           void, QuerySet*)                                              \
  X(resolve_queries,      wgpuCommandEncoderResolveQuerySet, void, CommandEncoder*, QuerySet*, std::uint32_t,          \
                                                         std::uint32_t, Buffer*, std::uint64_t)

// wgpu-native's own.
#define GIZ_WGPU_NATIVE_CALLS(X)                                                                                       \
  X(list_adapters,        wgpuInstanceEnumerateAdapters, std::size_t, Instance*, const Unused*, Adapter**)             \
  X(create_trusted_module, wgpuDeviceCreateShaderModuleTrusted, ShaderModule*, Device*, const PlainDescriptor*, Flags) \
  X(submit_for_index,     wgpuQueueSubmitForIndex,       SubmissionIndex, Queue*, std::size_t, CommandBuffer* const*)  \
  X(poll,                 wgpuDevicePoll,                bool, Device*, Bool, const SubmissionIndex*)                  \
  X(timestamp_period,     wgpuQueueGetTimestampPeriod,   float, Queue*)
// clang-format on
