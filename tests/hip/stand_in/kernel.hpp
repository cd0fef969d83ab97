// A kernel of a code object, and running it on this processor.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "tests/hip/stand_in/runtime.hpp"

namespace giz::hip::stand_in {

/// A kernel's LLVM IR as code for this processor.
struct HostCode {
  /// One thread's work.
  void (*run)(const std::byte* arguments) = nullptr;
  /// Whether its threads wait for each other anywhere.
  bool threads_meet = false;
  std::span<std::byte> workgroup_memory = {};
  std::shared_ptr<void> owner = {};
};

struct Kernel {
  struct Parameter {
    std::size_t offset, bytes;
    bool is_address;
  };

  // From the code object's metadata.
  std::string name;
  std::vector<Parameter> parameters = {};
  unsigned max_threads = 0, wave_size = 0, shared_bytes = 0;

  /// What the printer wrote into both the IR and the code object.
  std::string stamp = {};
  /// The card that it was loaded on, as in "gfx942".
  std::string chip = {};
  /// Made when it is first launched.
  HostCode code = {};
};

/// Refuses an image that is no code object for the current card.
[[nodiscard]] std::vector<std::shared_ptr<Kernel>> read_code_object(const void* image);
[[nodiscard]] HostCode compile_for_host(const Kernel& kernel);
void run_grid(const Kernel& kernel, abi::Dimensions grid, unsigned thread_count, const std::byte* arguments);

/// One operand or result of an intrinsic, in one lane.
struct alignas(64) Register {
  std::array<std::byte, 64> bytes;

  template <class T>
  [[nodiscard]] T get(std::size_t element = 0) const {
    T value;
    std::memcpy(&value, bytes.data() + element * sizeof value, sizeof value);
    return value;
  }
  template <class T>
  void set(T value, std::size_t element = 0) {
    std::memcpy(bytes.data() + element * sizeof value, &value, sizeof value);
  }
};

/// One lane's call of an intrinsic.
struct Call {
  Register result, operands[6];
};

/// The lanes that make a call together. Those that are switched off are null.
using Lanes = std::span<Call* const>;

struct Intrinsic {
  enum class Team { thread, wave, workgroup };

  /// As LLVM declares it, less "llvm.amdgcn.".
  std::string_view declaration;
  /// How the names of the chips that have it start.
  std::string_view chips;
  Team team;
  void (*model)(Lanes lanes);
};

/// MFMA and WMMA.
[[nodiscard]] std::span<const Intrinsic> matrix_intrinsics();
/// Null if that chip has no such intrinsic.
[[nodiscard]] const Intrinsic* find_intrinsic(std::string_view declaration, std::string_view chip);
/// What the host code calls for each intrinsic. `site` tells one call in the kernel from another.
void call_intrinsic(const Intrinsic* intrinsic, Call* call, const void* site);

/// Of the thread that is running.
struct Position {
  unsigned thread, block_x, block_y;
};
[[nodiscard]] Position position();

}  // namespace giz::hip::stand_in
