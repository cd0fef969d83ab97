// AMD's compiler library, as a table of calls.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "plugins/common/src/failure.hpp"
#include "plugins/common/src/library.hpp"
#include "plugins/hip/src/compiler/comgr_abi.hpp"

namespace giz::hip {

/// Any thread may call it.
struct Comgr {
  template <class... Parameters>
  using Call = VendorCall<comgr::Result, Parameters...>;

  /// One of comgr's objects, which is given back when this goes.
  template <class Handle>
  class Owned {
   public:
    Owned(const Call<Handle>& release, Handle handle) : release_(release), handle_(handle) {}
    Owned(Owned&& other) noexcept : release_(other.release_), handle_(std::exchange(other.handle_, {})) {}
    ~Owned() {
      if (handle_.bits != 0) release_(handle_);
    }
    [[nodiscard]] Handle get() const { return handle_; }

   private:
    Call<Handle> release_;
    Handle handle_;
  };

  /// Loads the file. Throws `unavailable` unless it is a comgr that we know.
  explicit Comgr(const std::string& file);

  /// Throws `unavailable` unless it can compile for `target`, such as "gfx942:sramecc+:xnack-".
  void require_target(std::string_view target) const;
  /// LLVM IR to a code object. Bad IR may abort the process, or hang it.
  [[nodiscard]] std::string compile(std::string_view source, std::string_view target) const;

  template <class... Parameters, class... Arguments>
  static void check(const Call<Parameters...>& call, Arguments... arguments) {
    if (const comgr::Result result = call(arguments...); result != comgr::Result::success) fail(call.symbol, result);
  }

  /// Calls `create`, whose last parameter receives the object. Nothing if it fails.
  template <class Handle, class... Parameters, class... Arguments>
  [[nodiscard]] static std::optional<Owned<Handle>> try_make(const Call<Handle>& release,
                                                             const Call<Parameters...>& create,
                                                             Arguments... arguments) {
    Handle handle;
    if (create(arguments..., &handle) != comgr::Result::success) return std::nullopt;
    return Owned<Handle>(release, handle);
  }

  template <class Handle, class... Parameters, class... Arguments>
  [[nodiscard]] static Owned<Handle> make(const Call<Handle>& release, const Call<Parameters...>& create,
                                          Arguments... arguments) {
    Handle handle;
    check(create, arguments..., &handle);
    return {release, handle};
  }

  /// Calls a function that gives the size of some bytes, and then again for the bytes.
  template <class Handle>
  [[nodiscard]] static std::string bytes_of(const Call<Handle, std::size_t*, char*>& get, Handle handle) {
    std::size_t size = 0;
    check(get, handle, &size, nullptr);
    std::string bytes(size, '\0');
    check(get, handle, &size, bytes.data());
    return bytes;
  }

  [[nodiscard]] Owned<comgr::Data> make_data(comgr::DataKind kind, std::string_view bytes) const;

  std::string path;
  std::size_t major_version = 0, minor_version = 0;

  VendorCall<void, std::size_t*, std::size_t*> get_version = {"amd_comgr_get_version"};
#define GIZ_DECLARE(name, ...) Call<__VA_ARGS__> name = {"amd_comgr_" #name};
  GIZ_COMGR_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE

 private:
  [[noreturn]] static void fail(const char* symbol, comgr::Result result);
  [[nodiscard]] Owned<comgr::ActionInfo> settings_for(std::string_view target) const;
  /// Runs one action, and gives its outputs.
  [[nodiscard]] Owned<comgr::DataSet> run(comgr::Action action, comgr::ActionInfo settings,
                                          comgr::DataSet inputs) const;
};

}  // namespace giz::hip
