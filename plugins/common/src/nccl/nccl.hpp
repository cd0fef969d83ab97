// NCCL or RCCL: loading it, joining a group, and queueing collectives.
#pragma once

#include <giz/plugin/collectives.hpp>

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plugins/common/src/library.hpp"
#include "plugins/common/src/nccl/nccl_abi.hpp"

namespace giz::nccl {

/// Where to find the library, and what to say of it.
struct Source {
  /// "NCCL", and "cuda.collectives_library".
  std::string name, setting;
  /// The user's choice, or the installed ones.
  std::vector<std::string> files;
};

struct Library {
  [[nodiscard]] static Library load(const Source& source);
  /// Tells the library where it may listen, and makes the id if that falls to this rank.
  void prepare(plugin::JoinRequest& request) const;

  void check(const char* symbol, Result result) const;
  template <class... Parameters, class... Arguments>
  void check(const VendorCall<Result, Parameters...>& call, Arguments... arguments) const {
    if (const Result result = call(arguments...); result != Result::success) check(call.symbol, result);
  }

  std::string name;
  VendorCall<const char*, Result> error_string = {"ncclGetErrorString"};
  VendorCall<const char*, Comm> last_error = {"ncclGetLastError"};
#define GIZ_DECLARE(name, symbol, ...) VendorCall<Result __VA_OPT__(, ) __VA_ARGS__> name = {#symbol};
  GIZ_NCCL_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
};

[[nodiscard]] std::optional<Element> element_of(DType dtype);

/// This rank's communicators. Notes have their own, so that none can be taken for a collective's data.
class Membership {
 public:
  /// `enter` makes the device current on the thread that calls it.
  Membership(Library library, const plugin::JoinRequest& request, std::function<void()> enter);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership();

  void run(const plugin::Collective& collective, Stream stream) const;
  /// In one group, unless `beside` is null.
  void run(const plugin::Collective& collective, const plugin::Collective* beside, Stream stream) const;
  /// `notes` is the device's address of them.
  void swap_notes(int peer, std::byte* notes, Stream stream) const;
  void poll() const;
  void abort() noexcept;

 private:
  /// Sends and receives that must not wait for each other.
  void in_group(const std::function<void()>& calls) const;

  Library library_;
  int rank_, ranks_;
  Comm data_ = nullptr, notes_ = nullptr;
  std::atomic<bool> is_aborted_ = false;
};

}  // namespace giz::nccl
