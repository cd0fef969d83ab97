// How a test steers the stand-in HIP runtime, and what it can ask of it.
//
// The stand-in rejects what the real runtime rejects, and reports misuse that the real one would let pass. Queued work
// runs only when something waits for it. It takes comgr's code objects and lays out arguments as their
// metadata say, but what it runs is their LLVM IR, on this processor, with a model of each amdgcn intrinsic.
//
// | Variable                     | Gives it                                                              |
// | GIZLANG_GPU_SOURCES          | the folder in which it finds a code object's IR                       |
// | GIZLANG_HIP_COMPILER_LIBRARY | comgr, beside which lies the libLLVM that it compiles with            |
// | STAND_IN_HIP_TARGET          | its one card, unless a test calls `reset`                             |
// | STAND_IN_HIP_LEAVES_COMGR    | when set: hipInit does not load comgr, as the real one does           |
// | STAND_IN_HIP_WRONG_LAYOUT    | when set: each lane gets its sums of floats in another order          |
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "plugins/hip/src/driver/hip_abi.hpp"

namespace giz::hip::stand_in {

struct Card {
  std::string target = "gfx942:sramecc+:xnack-";
  std::string name = "Stand-in";
  int wave_size = target.starts_with("gfx9") ? 64 : 32;
  bool integrated = false;
  std::size_t memory_bytes = std::size_t{1} << 30;
  /// What it reports as its total. An APU may tell only of the part that the firmware set aside.
  std::size_t reported_bytes = memory_bytes;
};

struct Machine {
  int version = 60342134;
  std::vector<Card> cards = {Card{}};
};

/// Forgets everything, as a new process on that machine would.
void reset(const Machine& machine = {});
/// After `successes` more calls of that function, the next one gives `result`. An empty name stands for all that
/// create, queue or ask something.
void fail_call(const std::string& symbol, abi::Result result, int successes = 0);
/// Whether that failure has happened. It is called off if not.
[[nodiscard]] bool take_failure();

/// Each misuse so far. They also go to standard error.
[[nodiscard]] std::vector<std::string> violations();
/// Allocations, streams, events, modules and graphs.
[[nodiscard]] std::size_t live_objects();
[[nodiscard]] int calls_of(const std::string& symbol);
[[nodiscard]] std::string library_path();

// A test may also call the runtime itself, as other code in the process would.
extern "C" {
const char* hipGetErrorName(abi::Result result);
#define GIZ_DECLARE(name, symbol, ...) abi::Result symbol(__VA_ARGS__);
GIZ_HIP_CALLS(GIZ_DECLARE)
GIZ_HIP_6_CALLS(GIZ_DECLARE)
GIZ_HIP_5_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
}

}  // namespace giz::hip::stand_in
