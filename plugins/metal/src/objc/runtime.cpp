#include "plugins/metal/src/objc/runtime.hpp"

#include <memory>
#include <string_view>

namespace giz::metal {
namespace {

#ifdef __APPLE__
constexpr bool is_macos = true;
#else
constexpr bool is_macos = false;
#endif

/// One library, and what is taken from it. It stays loaded for good.
class Exports {
 public:
  Exports(std::string file, std::string_view remedy) : file_(std::move(file)), remedy_(remedy), library_({file_}) {
    if (!library_)
      throw_failed(FailureKind::unavailable, "{} does not load ({}). {}", file_, library_.failure(), remedy_);
  }

  template <class... Calls>
  void bind(Calls&... calls) const {
    const auto bind_one = [&](auto& call) {
      if (!library_.bind(call)) throw_failed(FailureKind::unavailable, "{} has no {}. {}", file_, call.symbol, remedy_);
    };
    (bind_one(calls), ...);
  }

 private:
  std::string file_;
  std::string_view remedy_;
  VendorLibrary library_;
};

std::string framework(std::string_view name) { return formatted("/System/Library/Frameworks/{0}.framework/{0}", name); }

}  // namespace

Runtime::Runtime(const std::string& library) {
  if (library.empty() && !is_macos) throw_failed(FailureKind::unavailable, "Metal exists only on macOS.");
  const auto load = [&](const std::string& systems_own) {
    return library.empty() ? Exports(systems_own, "Metal needs macOS 13 or later.")
                           : Exports(library, "Correct the setting metal.library, or unset it.");
  };
  load("/usr/lib/libobjc.A.dylib").bind(get_class_, register_selector_, dispatcher_, push_pool_, pop_pool_);
  load(framework("Foundation"));
  load(framework("CoreGraphics"));  // Without it a program with no window gets no default device.
  load(framework("Metal")).bind(create_default_device_, copy_all_devices_);

  const auto prepare = [&](auto& message) {
    message.selector = register_selector_(message.name);
    message.dispatcher = dispatcher_.function;
  };
#define GIZ_METAL_PREPARE(member, ...) prepare(member);
  GIZ_METAL_MESSAGES(GIZ_METAL_PREPARE)
#undef GIZ_METAL_PREPARE
  find_class(string_class_, "NSString");
  find_class(options_class_, "MTLCompileOptions");
}

template <class T>
void Runtime::find_class(mtl::Class<T>*& found, const char* class_name) const {
  found = static_cast<mtl::Class<T>*>(get_class_(class_name));
  if (found == nullptr) throw_failed(FailureKind::unavailable, "the Objective-C runtime has no class {}.", class_name);
}

Ref<mtl::Device> Runtime::default_device() const { return adopt(create_default_device_()); }

Ref<mtl::DeviceArray> Runtime::all_devices() const { return adopt(copy_all_devices_()); }

Ref<mtl::String> Runtime::new_string(const char* text) const {
  Ref<mtl::String> string = adopt(init_string(alloc_string(string_class_), text, mtl::Encoding::utf8));
  if (!string) throw failure(FailureKind::driver, init_string.name);
  return string;
}

Ref<mtl::CompileOptions> Runtime::new_compile_options() const {
  Ref<mtl::CompileOptions> options = adopt(init_options(alloc_options(options_class_)));
  if (!options) throw failure(FailureKind::driver, init_options.name);
  return options;
}

std::string Runtime::text_of(mtl::String* string) const {
  const char* const text = utf8(string);
  return text != nullptr ? text : "";
}

Failed Runtime::failure(FailureKind kind, const char* call, mtl::Error* cause) const {
  if (cause == nullptr) return {kind, formatted("Metal's {} failed, and gave no reason.", call), call};
  return {kind, formatted("Metal's {} failed: {}", call, text_of(description(cause))), call, code(cause)};
}

}  // namespace giz::metal
