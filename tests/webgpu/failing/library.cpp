#include <dlfcn.h>

#include <type_traits>
#include <vector>

#include "plugins/webgpu/src/driver/wgpu_abi.hpp"
#include "tests/webgpu/failing/control.hpp"

namespace giz::webgpu::failing {
namespace {

using namespace wgpu;

Control control;

namespace calls {
#define GIZ_TAG(name, exported, ...)                      \
  struct name {                                           \
    static constexpr std::string_view symbol = #exported; \
  };
GIZ_WGPU_CALLS(GIZ_TAG)
GIZ_WGPU_LIBRARY_CALLS(GIZ_TAG)
GIZ_WGPU_NATIVE_CALLS(GIZ_TAG)
#undef GIZ_TAG
}  // namespace calls

/// Points `original` at a copy, which lasts until the next one of its type.
template <class T>
T& own_copy(const T*& original) {
  static T copy;
  copy = original != nullptr ? *original : T();
  original = &copy;
  return copy;
}

void spoil(calls::request_device, Adapter*, const DeviceDescriptor*& device, auto&) {
  own_copy(own_copy(device).limits).storage_buffers = INT32_MAX;
}
void spoil(calls::create_buffer, Device*, const BufferDescriptor*& buffer) { own_copy(buffer).size = 1ULL << 60; }
void spoil(calls::map_buffer, Buffer*, Flags, std::size_t& offset, auto&...) { offset = 1; }
void spoil(calls::create_trusted_module, Device*, const PlainDescriptor*& module, Flags) {
  static const WgslSource nonsense = {.code = Text::of("?")};
  own_copy(module).next = &nonsense.chain;
}
void spoil(calls::create_group_layout, Device*, const ListDescriptor<LayoutEntry>*& layout) {
  static const LayoutEntry twins[] = {{.type = BindingType::storage}, {.type = BindingType::storage}};
  own_copy(layout) = {.count = 2, .items = twins};
}
void spoil(calls::create_layout, Device*, const PipelineLayoutDescriptor*& layout) {
  static std::vector<BindGroupLayout*> too_many;
  too_many.assign(99, layout->groups.items[0]);
  own_copy(layout).groups = {.count = too_many.size(), .items = too_many.data()};
}
void spoil(calls::create_pipeline, Device*, const PipelineDescriptor*& pipeline) {
  own_copy(pipeline).entry = Text::of("missing");
}
void spoil(calls::create_group, Device*, const BindGroupDescriptor*& group) { --own_copy(group).count; }
void spoil(calls::create_queries, Device*, const QuerySetDescriptor*& queries) { own_copy(queries).count = 1 << 20; }
void spoil(calls::copy_buffer, CommandEncoder*, Buffer*, std::uint64_t& offset, auto&...) { offset = 1; }
void spoil(calls::resolve_queries, CommandEncoder*, QuerySet*, std::uint32_t& first, auto&...) { first = 1 << 20; }
void spoil(calls::set_group, ComputePassEncoder*, std::uint32_t& index, auto&...) { index = 99; }
void spoil(calls::dispatch, ComputePassEncoder*, std::uint32_t& across, auto&...) { across = UINT32_MAX; }
void spoil(calls::write_buffer, Queue*, Buffer*, std::uint64_t& offset, auto&...) { offset = 1; }

/// Both callbacks run before their call returns.
void watch(calls::request_device, Adapter*, const DeviceDescriptor*, CallbackInfo<DeviceCallback>& answer) {
  static DeviceCallback* theirs = nullptr;
  theirs = answer.callback;
  answer.callback = [](Status status, Device* device, Text text, UserData* first, UserData* second) {
    control.device_references += status == Status::success ? 1 : 0;
    theirs(status, device, text, first, second);
  };
}
void watch(calls::pop_scope, Device*, CallbackInfo<ScopeCallback>& answer) {
  static ScopeCallback* theirs = nullptr;
  theirs = answer.callback;
  answer.callback = [](Status status, ErrorType type, Text text, UserData* first, UserData* second) {
    theirs(status, control.lacks_memory && type != ErrorType::none ? ErrorType::out_of_memory : type, text, first,
           second);
  };
}

bool is_due_to_fail() {
  std::optional<int>& successes = control.successes_before_failure;
  if (!successes || (*successes)-- > 0) return false;
  successes.reset();
  return true;
}

template <class Result, class... Parameters>
struct Signature {
  using Function = Result(Parameters...);
};
template <class... Types>
using AsFunction = typename Signature<Types...>::Function;

template <class Call, class Result, class... Parameters>
struct Relay {
  using Function = Result(Parameters...);
  static constexpr bool gives_object =
      std::is_class_v<std::remove_pointer_t<Result>> && std::is_pointer_v<Result> && !std::is_same_v<Result, Instance*>;

  static Result pass_on(Parameters... arguments) {
    static auto* const real = reinterpret_cast<Function*>(
        dlsym(dlopen(control.real_library.c_str(), RTLD_NOW), std::string(Call::symbol).c_str()));
    if constexpr (requires { spoil(Call(), arguments...); }) {
      if (is_due_to_fail()) spoil(Call(), arguments...);
    }
    if constexpr (requires { watch(Call(), arguments...); }) watch(Call(), arguments...);
    int& references = std::is_same_v<Function, void(Device*)> ? control.device_references : control.other_references;
    if (gives_object || Call::symbol.ends_with("AddRef")) ++references;
    if (Call::symbol.ends_with("Release")) --references;
    return real(arguments...);
  }
};

}  // namespace

extern "C" {

Control* failing_wgpu_control() { return &control; }
std::uint32_t wgpuGetVersion() { return 29U << 24; }

// An indirect function gives a template's instance a name of C's.
#define GIZ_EXPORT(name, exported, ...)                                                          \
  AsFunction<__VA_ARGS__>* resolve_##name() { return Relay<calls::name, __VA_ARGS__>::pass_on; } \
  [[gnu::ifunc("resolve_" #name)]] AsFunction<__VA_ARGS__> exported;
GIZ_WGPU_CALLS(GIZ_EXPORT)
GIZ_WGPU_LIBRARY_CALLS(GIZ_EXPORT)
GIZ_WGPU_NATIVE_CALLS(GIZ_EXPORT)
#undef GIZ_EXPORT
}

}  // namespace giz::webgpu::failing
