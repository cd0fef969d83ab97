// The Objective-C runtime and Metal, loaded at run time, and who owns their objects.
#pragma once

#include <string>
#include <utility>

#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/library.hpp"
#include "plugins/metal/src/objc/metal_abi.hpp"

namespace giz::metal {

template <class T>
class Ref;

/// Every message needs an AutoreleasePool on its thread. The runtime must outlive the Refs that it makes.
class Runtime : public mtl::Messages {
 public:
  /// `library` is one file with all the symbols, or empty for the system's own. Throws `unavailable` with the reason.
  explicit Runtime(const std::string& library);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// Takes over an object that is the caller's to release, or nil.
  template <class T>
  [[nodiscard]] Ref<T> adopt(T* object) const {
    return {*this, object};
  }
  /// Keeps an object that is someone else's, or nil.
  template <class T>
  [[nodiscard]] Ref<T> keep(T* object) const {
    if (object != nullptr) retain(object);
    return adopt(object);
  }

  [[nodiscard]] Ref<mtl::Device> default_device() const;
  [[nodiscard]] Ref<mtl::DeviceArray> all_devices() const;
  [[nodiscard]] Ref<mtl::String> new_string(const char* text) const;
  [[nodiscard]] Ref<mtl::CompileOptions> new_compile_options() const;

  /// Empty for nil.
  [[nodiscard]] std::string text_of(mtl::String* string) const;
  /// The failure of the message `call`, in Metal's own words if `cause` is not nil.
  [[nodiscard]] Failed failure(FailureKind kind, const char* call, mtl::Error* cause = nullptr) const;

 private:
  friend class AutoreleasePool;
  struct PoolToken;

  template <class T>
  void find_class(mtl::Class<T>*& found, const char* class_name) const;

  VendorCall<mtl::Object*, const char*> get_class_ = {"objc_getClass"};
  VendorCall<mtl::Selector*, const char*> register_selector_ = {"sel_registerName"};
  VendorCall<void> dispatcher_ = {"objc_msgSend"};
  VendorCall<PoolToken*> push_pool_ = {"objc_autoreleasePoolPush"};
  VendorCall<void, PoolToken*> pop_pool_ = {"objc_autoreleasePoolPop"};
  VendorCall<mtl::Device*> create_default_device_ = {"MTLCreateSystemDefaultDevice"};
  VendorCall<mtl::DeviceArray*> copy_all_devices_ = {"MTLCopyAllDevices"};
  mtl::Class<mtl::String>* string_class_ = nullptr;
  mtl::Class<mtl::CompileOptions>* options_class_ = nullptr;
};

/// Frees what this thread's messages autorelease while it lives. Our callers' threads have no pool of their own.
class AutoreleasePool {
 public:
  explicit AutoreleasePool(const Runtime& objc) : objc_(objc), token_(objc.push_pool_()) {}
  ~AutoreleasePool() { objc_.pop_pool_(token_); }
  AutoreleasePool(const AutoreleasePool&) = delete;
  AutoreleasePool& operator=(const AutoreleasePool&) = delete;

 private:
  const Runtime& objc_;
  Runtime::PoolToken* token_;
};

/// One count of an object's references. It may be dropped anywhere, with no pool.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(Ref&& other) noexcept : objc_(other.objc_), object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(objc_, other.objc_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ == nullptr) return;
    const AutoreleasePool pool(*objc_);
    objc_->release(object_);
  }

  [[nodiscard]] T* get() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  friend Runtime;
  Ref(const Runtime& objc, T* object) : objc_(&objc), object_(object) {}

  const Runtime* objc_ = nullptr;
  T* object_ = nullptr;
};

/// The frame of every call from the core.
template <class F>
Status in_pool(const Runtime& objc, F&& body) noexcept {
  const AutoreleasePool pool(objc);
  return as_status(body);
}

}  // namespace giz::metal
