// The classes of Foundation and Metal that more than one file of the stand-in knows.
#pragma once

#include "tests/metal/stand_in/gpu/guarded_memory.hpp"
#include "tests/metal/stand_in/gpu/kernel.hpp"
#include "tests/metal/stand_in/runtime/methods.hpp"

namespace giz::apple {

/// `Self::receiver` is the plugin's name for the class, by which a test compares the two tables.
template <class Self>
struct Instance : Object {
  Instance() : Object(Self::receiver) {}  // NOLINT(bugprone-crtp-constructor-accessibility): a test's plain struct.
};

struct String : Instance<String> {
  static constexpr std::string_view receiver = "String";
  std::string text;
};

struct Error : Instance<Error> {
  static constexpr std::string_view receiver = "Error";
  Signed code = 0;
  std::string description;
};

/// Both are autoreleased.
String* string_of(std::string text);
Error* error_of(Signed code, std::string description);

struct Device : Instance<Device> {
  static constexpr std::string_view receiver = "Device";
  Chip chip;
  Unsigned registry_id = 0, allocated_bytes = 0;
};

struct Buffer : Instance<Buffer> {
  static constexpr std::string_view receiver = "Buffer";
  Buffer(std::shared_ptr<Device> owner, Unsigned bytes) : device(std::move(owner)), memory(bytes) {
    device->allocated_bytes += bytes;
  }
  ~Buffer() override { device->allocated_bytes -= memory.bytes().size(); }

  std::shared_ptr<Device> device;
  GuardedMemory memory;
};

struct CompileOptions : Instance<CompileOptions> {
  static constexpr std::string_view receiver = "CompileOptions";
  bool is_initialised = false, has_fast_mode = true, has_fast_functions = true;
  Unsigned language = 0;
};

struct Pipeline : Instance<Pipeline> {
  static constexpr std::string_view receiver = "Pipeline";
  std::shared_ptr<Device> device;
  Kernel kernel;
  Unsigned most_threads = 0;
};

inline constexpr Unsigned threadgroup_memory_bytes = 32768;

}  // namespace giz::apple
