// Turning MSL into a function that the host can call.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "tests/metal/stand_in/shim/gpu_thread.hpp"

namespace giz::apple {

struct Kernel {
  std::string name;
  unsigned long most_threads = 1024;
  std::vector<unsigned long> buffer_slots;
  bool takes_threadgroup_memory = false;
  /// Runs one thread. Its code stays loaded.
  void (*run)(const stand_in_gpu::Thread& thread) = nullptr;
};

struct CompileError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The source holds one kernel.
[[nodiscard]] Kernel compile_kernel(std::string source);

}  // namespace giz::apple
