// Our declarations of webgpu.h and of wgpu-native's additions, against that library's headers.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "plugins/webgpu/src/driver/wgpu_abi.hpp"

#if __has_include(<wgpu.h>) && __has_include(<webgpu.h>)
#include <wgpu.h>

namespace giz::webgpu::wgpu {
namespace {

/// Whether one of our types stands for one of the header's.
template <class Ours, class Theirs>
constexpr bool stands_for = std::is_same_v<Ours, Theirs>;
template <class Ours, class Theirs>
constexpr bool stands_for<Ours*, Theirs*> =
    stands_for<std::remove_const_t<Ours>, std::remove_const_t<Theirs>> || std::is_same_v<const Ours, const Unused>;
template <class Result, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool stands_for<Result(Ours...), TheirResult(Theirs...)> =
    stands_for<Result, TheirResult> && std::conjunction_v<std::bool_constant<stands_for<Ours, Theirs>>...>;

#define GIZ_PAIR(ours, theirs) \
  template <>                  \
  [[maybe_unused]] constexpr bool stands_for<ours, theirs> = true;
#define GIZ_OBJECT(name) GIZ_PAIR(name, WGPU##name##Impl)
#define GIZ_VALUE(ours, theirs)                                                      \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs)); \
  GIZ_PAIR(ours, theirs)

// clang-format off
GIZ_OBJECT(Instance) GIZ_OBJECT(Adapter) GIZ_OBJECT(Device) GIZ_OBJECT(Queue) GIZ_OBJECT(Buffer)
GIZ_OBJECT(ShaderModule) GIZ_OBJECT(BindGroupLayout) GIZ_OBJECT(BindGroup) GIZ_OBJECT(PipelineLayout)
GIZ_OBJECT(ComputePipeline) GIZ_OBJECT(CommandEncoder) GIZ_OBJECT(ComputePassEncoder) GIZ_OBJECT(CommandBuffer)
GIZ_OBJECT(QuerySet)
GIZ_PAIR(UserData, void) GIZ_PAIR(std::byte, void) GIZ_PAIR(bool, WGPUBool)

GIZ_VALUE(Future, WGPUFuture)
GIZ_VALUE(Status, WGPUStatus)
GIZ_VALUE(Status, WGPUWaitStatus)
GIZ_VALUE(Status, WGPURequestAdapterStatus)
GIZ_VALUE(InstanceFeature, WGPUInstanceFeatureName)
GIZ_VALUE(Power, WGPUPowerPreference)
GIZ_VALUE(Backend, WGPUBackendType)
GIZ_VALUE(FutureWait, WGPUFutureWaitInfo)
GIZ_VALUE(AdapterOptions, WGPURequestAdapterOptions)
GIZ_VALUE(CallbackInfo<AdapterCallback>, WGPURequestAdapterCallbackInfo)
GIZ_VALUE(Status, WGPURequestDeviceStatus)
GIZ_VALUE(Status, WGPUPopErrorScopeStatus)
GIZ_VALUE(Status, WGPUMapAsyncStatus)
GIZ_VALUE(Status, WGPUQueueWorkDoneStatus)
GIZ_VALUE(ChainType, WGPUSType)
GIZ_VALUE(AdapterType, WGPUAdapterType)
GIZ_VALUE(Feature, WGPUFeatureName)
GIZ_VALUE(BindingType, WGPUBufferBindingType)
GIZ_VALUE(CallbackMode, WGPUCallbackMode)
GIZ_VALUE(ErrorFilter, WGPUErrorFilter)
GIZ_VALUE(ErrorType, WGPUErrorType)
GIZ_VALUE(LossReason, WGPUDeviceLostReason)
GIZ_VALUE(QueryType, WGPUQueryType)
GIZ_VALUE(Text, WGPUStringView)
GIZ_VALUE(Chain, WGPUChainedStruct)
GIZ_VALUE(CallbackInfo<DeviceCallback>, WGPURequestDeviceCallbackInfo)
GIZ_VALUE(CallbackInfo<LossCallback>, WGPUDeviceLostCallbackInfo)
GIZ_VALUE(CallbackInfo<ScopeCallback>, WGPUPopErrorScopeCallbackInfo)
GIZ_VALUE(CallbackInfo<MapCallback>, WGPUBufferMapCallbackInfo)
GIZ_VALUE(CallbackInfo<DoneCallback>, WGPUQueueWorkDoneCallbackInfo)
GIZ_VALUE(ErrorCallbackInfo, WGPUUncapturedErrorCallbackInfo)
GIZ_VALUE(InstanceExtras, WGPUInstanceExtras)
GIZ_VALUE(InstanceDescriptor, WGPUInstanceDescriptor)
GIZ_VALUE(AdapterInfo, WGPUAdapterInfo)
GIZ_VALUE(Limits, WGPULimits)
GIZ_VALUE(PlainDescriptor, WGPUQueueDescriptor)
GIZ_VALUE(PlainDescriptor, WGPUShaderModuleDescriptor)
GIZ_VALUE(PlainDescriptor, WGPUCommandEncoderDescriptor)
GIZ_VALUE(PlainDescriptor, WGPUCommandBufferDescriptor)
GIZ_VALUE(DeviceDescriptor, WGPUDeviceDescriptor)
GIZ_VALUE(BufferDescriptor, WGPUBufferDescriptor)
GIZ_VALUE(WgslSource, WGPUShaderSourceWGSL)
GIZ_VALUE(LayoutEntry, WGPUBindGroupLayoutEntry)
GIZ_VALUE(ListDescriptor<LayoutEntry>, WGPUBindGroupLayoutDescriptor)
GIZ_VALUE(PipelineLayoutDescriptor, WGPUPipelineLayoutDescriptor)
GIZ_VALUE(BindGroupEntry, WGPUBindGroupEntry)
GIZ_VALUE(BindGroupDescriptor, WGPUBindGroupDescriptor)
GIZ_VALUE(PipelineDescriptor, WGPUComputePipelineDescriptor)
GIZ_VALUE(QuerySetDescriptor, WGPUQuerySetDescriptor)
GIZ_VALUE(TimestampWrites, WGPUPassTimestampWrites)
GIZ_VALUE(PassDescriptor, WGPUComputePassDescriptor)
    // clang-format on

    template <class Result, class... Parameters>
    using Function = Result(Parameters...);

TEST(WebGpuAbi, EveryCallHasTheHeadersSignature) {
  EXPECT_FALSE((stands_for<void(Queue*), decltype(wgpuDeviceRelease)>));
#define GIZ_CHECK(name, symbol, ...) EXPECT_TRUE((stands_for<Function<__VA_ARGS__>, decltype(symbol)>)) << #symbol;
  GIZ_WGPU_CALLS(GIZ_CHECK)
  GIZ_WGPU_LIBRARY_CALLS(GIZ_CHECK)
  GIZ_WGPU_NATIVE_CALLS(GIZ_CHECK)
#undef GIZ_CHECK
}

#define GIZ_FIELD(our_type, ours, their_type, theirs)                                        \
  static_assert(offsetof(our_type, ours) == offsetof(WGPU##their_type, theirs) &&            \
                stands_for<std::remove_reference_t<decltype(std::declval<our_type>().ours)>, \
                           std::remove_reference_t<decltype(std::declval<WGPU##their_type>().theirs)>>)
#define GIZ_CALLBACK(ours, theirs)                           \
  GIZ_FIELD(CallbackInfo<ours>, mode, theirs, mode);         \
  GIZ_FIELD(CallbackInfo<ours>, callback, theirs, callback); \
  GIZ_FIELD(CallbackInfo<ours>, first, theirs, userdata1)

GIZ_CALLBACK(AdapterCallback, RequestAdapterCallbackInfo);
GIZ_CALLBACK(DeviceCallback, RequestDeviceCallbackInfo);
GIZ_CALLBACK(LossCallback, DeviceLostCallbackInfo);
GIZ_CALLBACK(ScopeCallback, PopErrorScopeCallbackInfo);
GIZ_CALLBACK(MapCallback, BufferMapCallbackInfo);
GIZ_CALLBACK(DoneCallback, QueueWorkDoneCallbackInfo);
GIZ_FIELD(ErrorCallbackInfo, callback, UncapturedErrorCallbackInfo, callback);
GIZ_FIELD(ErrorCallbackInfo, first, UncapturedErrorCallbackInfo, userdata1);
GIZ_FIELD(Text, data, StringView, data);
GIZ_FIELD(Text, length, StringView, length);
GIZ_FIELD(Chain, type, ChainedStruct, sType);
GIZ_FIELD(InstanceExtras, backends, InstanceExtras, backends);
GIZ_FIELD(InstanceExtras, flags, InstanceExtras, flags);
GIZ_FIELD(InstanceDescriptor, features, InstanceDescriptor, requiredFeatures);
GIZ_FIELD(AdapterOptions, power, RequestAdapterOptions, powerPreference);
GIZ_FIELD(AdapterOptions, backend, RequestAdapterOptions, backendType);
GIZ_FIELD(AdapterInfo, least_subgroup_size, AdapterInfo, subgroupMinSize);
GIZ_FIELD(AdapterInfo, most_subgroup_size, AdapterInfo, subgroupMaxSize);
GIZ_FIELD(Limits, immediate_bytes, Limits, maxImmediateSize);
GIZ_FIELD(AdapterInfo, device, AdapterInfo, device);
GIZ_FIELD(AdapterInfo, description, AdapterInfo, description);
GIZ_FIELD(AdapterInfo, type, AdapterInfo, adapterType);
GIZ_FIELD(AdapterInfo, vendor_id, AdapterInfo, vendorID);
GIZ_FIELD(Limits, storage_buffers, Limits, maxStorageBuffersPerShaderStage);
GIZ_FIELD(Limits, uniform_binding_bytes, Limits, maxUniformBufferBindingSize);
GIZ_FIELD(Limits, storage_binding_bytes, Limits, maxStorageBufferBindingSize);
GIZ_FIELD(Limits, uniform_alignment, Limits, minUniformBufferOffsetAlignment);
GIZ_FIELD(Limits, buffer_bytes, Limits, maxBufferSize);
GIZ_FIELD(Limits, workgroup_bytes, Limits, maxComputeWorkgroupStorageSize);
GIZ_FIELD(Limits, workgroup_threads, Limits, maxComputeInvocationsPerWorkgroup);
GIZ_FIELD(Limits, workgroup_size[0], Limits, maxComputeWorkgroupSizeX);
GIZ_FIELD(Limits, workgroups_along_axis, Limits, maxComputeWorkgroupsPerDimension);
GIZ_FIELD(DeviceDescriptor, feature_count, DeviceDescriptor, requiredFeatureCount);
GIZ_FIELD(DeviceDescriptor, features, DeviceDescriptor, requiredFeatures);
GIZ_FIELD(DeviceDescriptor, limits, DeviceDescriptor, requiredLimits);
GIZ_FIELD(DeviceDescriptor, on_loss, DeviceDescriptor, deviceLostCallbackInfo);
GIZ_FIELD(DeviceDescriptor, on_error, DeviceDescriptor, uncapturedErrorCallbackInfo);
GIZ_FIELD(BufferDescriptor, usage, BufferDescriptor, usage);
GIZ_FIELD(BufferDescriptor, size, BufferDescriptor, size);
GIZ_FIELD(WgslSource, code, ShaderSourceWGSL, code);
GIZ_FIELD(LayoutEntry, binding, BindGroupLayoutEntry, binding);
GIZ_FIELD(LayoutEntry, visibility, BindGroupLayoutEntry, visibility);
GIZ_FIELD(LayoutEntry, type, BindGroupLayoutEntry, buffer.type);
GIZ_FIELD(LayoutEntry, has_dynamic_offset, BindGroupLayoutEntry, buffer.hasDynamicOffset);
GIZ_FIELD(LayoutEntry, least_bytes, BindGroupLayoutEntry, buffer.minBindingSize);
GIZ_FIELD(ListDescriptor<LayoutEntry>, count, BindGroupLayoutDescriptor, entryCount);
GIZ_FIELD(ListDescriptor<LayoutEntry>, items, BindGroupLayoutDescriptor, entries);
GIZ_FIELD(PipelineLayoutDescriptor, groups.items, PipelineLayoutDescriptor, bindGroupLayouts);
GIZ_FIELD(BindGroupEntry, binding, BindGroupEntry, binding);
GIZ_FIELD(BindGroupEntry, buffer, BindGroupEntry, buffer);
GIZ_FIELD(BindGroupEntry, offset, BindGroupEntry, offset);
GIZ_FIELD(BindGroupEntry, size, BindGroupEntry, size);
GIZ_FIELD(BindGroupDescriptor, layout, BindGroupDescriptor, layout);
GIZ_FIELD(BindGroupDescriptor, count, BindGroupDescriptor, entryCount);
GIZ_FIELD(BindGroupDescriptor, entries, BindGroupDescriptor, entries);
GIZ_FIELD(PipelineDescriptor, layout, ComputePipelineDescriptor, layout);
GIZ_FIELD(PipelineDescriptor, module, ComputePipelineDescriptor, compute.module);
GIZ_FIELD(PipelineDescriptor, entry, ComputePipelineDescriptor, compute.entryPoint);
GIZ_FIELD(QuerySetDescriptor, type, QuerySetDescriptor, type);
GIZ_FIELD(QuerySetDescriptor, count, QuerySetDescriptor, count);
GIZ_FIELD(TimestampWrites, queries, PassTimestampWrites, querySet);
GIZ_FIELD(TimestampWrites, at_start, PassTimestampWrites, beginningOfPassWriteIndex);
GIZ_FIELD(TimestampWrites, at_end, PassTimestampWrites, endOfPassWriteIndex);
GIZ_FIELD(PassDescriptor, timestamps, ComputePassDescriptor, timestampWrites);

TEST(WebGpuAbi, EveryNumberIsTheHeaders) {
#define GIZ_NUMBER(ours, theirs) EXPECT_EQ(static_cast<std::uint64_t>(ours), static_cast<std::uint64_t>(theirs))
  GIZ_NUMBER(vulkan_backend, WGPUInstanceBackend_Vulkan);
  GIZ_NUMBER(discard_labels, WGPUInstanceFlag_DiscardHalLabels);
  GIZ_NUMBER(map_read_usage, WGPUBufferUsage_MapRead);
  GIZ_NUMBER(copy_source_usage, WGPUBufferUsage_CopySrc);
  GIZ_NUMBER(copy_target_usage, WGPUBufferUsage_CopyDst);
  GIZ_NUMBER(uniform_usage, WGPUBufferUsage_Uniform);
  GIZ_NUMBER(storage_usage, WGPUBufferUsage_Storage);
  GIZ_NUMBER(query_resolve_usage, WGPUBufferUsage_QueryResolve);
  GIZ_NUMBER(map_to_read, WGPUMapMode_Read);
  GIZ_NUMBER(compute_stage, WGPUShaderStage_Compute);
  GIZ_NUMBER(no_query, WGPU_QUERY_SET_INDEX_UNDEFINED);
  GIZ_NUMBER(Status::success, WGPUStatus_Success);
  GIZ_NUMBER(Status::success, WGPURequestDeviceStatus_Success);
  GIZ_NUMBER(Status::success, WGPUMapAsyncStatus_Success);
  GIZ_NUMBER(ChainType::wgsl_source, WGPUSType_ShaderSourceWGSL);
  GIZ_NUMBER(ChainType::wgpu_instance_extras, WGPUSType_InstanceExtras);
  GIZ_NUMBER(AdapterType::discrete, WGPUAdapterType_DiscreteGPU);
  GIZ_NUMBER(AdapterType::integrated, WGPUAdapterType_IntegratedGPU);
  GIZ_NUMBER(AdapterType::cpu, WGPUAdapterType_CPU);
  GIZ_NUMBER(AdapterType::unknown, WGPUAdapterType_Unknown);
  GIZ_NUMBER(Feature::timestamps, WGPUFeatureName_TimestampQuery);
  GIZ_NUMBER(Feature::shader_f16, WGPUFeatureName_ShaderF16);
  GIZ_NUMBER(Feature::subgroups, WGPUFeatureName_Subgroups);
  GIZ_NUMBER(Feature::wgpu_subgroups, WGPUNativeFeature_Subgroup);
  GIZ_NUMBER(InstanceFeature::timed_waits, WGPUInstanceFeatureName_TimedWaitAny);
  GIZ_NUMBER(InstanceFeature::many_devices_on_adapter, WGPUInstanceFeatureName_MultipleDevicesPerAdapter);
  GIZ_NUMBER(Power::low, WGPUPowerPreference_LowPower);
  GIZ_NUMBER(Power::high, WGPUPowerPreference_HighPerformance);
  GIZ_NUMBER(Backend::vulkan, WGPUBackendType_Vulkan);
  GIZ_NUMBER(bounds_checks, WGPUShaderRuntimeChecks_BoundsChecks);
  GIZ_NUMBER(BindingType::uniform, WGPUBufferBindingType_Uniform);
  GIZ_NUMBER(BindingType::storage, WGPUBufferBindingType_Storage);
  GIZ_NUMBER(BindingType::read_only_storage, WGPUBufferBindingType_ReadOnlyStorage);
  GIZ_NUMBER(CallbackMode::spontaneous, WGPUCallbackMode_AllowSpontaneous);
  GIZ_NUMBER(ErrorFilter::validation, WGPUErrorFilter_Validation);
  GIZ_NUMBER(ErrorFilter::out_of_memory, WGPUErrorFilter_OutOfMemory);
  GIZ_NUMBER(ErrorType::none, WGPUErrorType_NoError);
  GIZ_NUMBER(ErrorType::validation, WGPUErrorType_Validation);
  GIZ_NUMBER(ErrorType::out_of_memory, WGPUErrorType_OutOfMemory);
  GIZ_NUMBER(QueryType::timestamp, WGPUQueryType_Timestamp);
#undef GIZ_NUMBER
}

}  // namespace
}  // namespace giz::webgpu::wgpu

#else

TEST(WebGpuAbi, MatchesTheHeaders) {
  constexpr char reason[] = "needs wgpu-native's headers; ./dev setup installs them";
  if (std::getenv("CI") != nullptr) FAIL() << reason;
  GTEST_SKIP() << reason;
}

#endif
