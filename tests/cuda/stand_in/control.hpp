// How a test steers the stand-in CUDA driver, and what it can ask of it.
//
// The stand-in rejects what the real driver rejects, and also notes misuse that the real one would let pass. Queued
// work runs only when something waits for it. Copies and cuBLAS's products really happen; a kernel is only noted,
// unless the test runs it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "plugins/cuda/src/driver/cuda_abi.hpp"

namespace giz::stand_in {

namespace cu = cuda::cu;

struct Card {
  std::string name = "Stand-in H100";
  int capability = 90, multiprocessors = 132, shared_bytes = 232448;
  std::size_t memory_bytes = std::size_t{4} << 30;
};

struct RanKernel;

struct Machine {
  int driver_version = 13000;
  std::vector<Card> cards = {Card{}};
  /// Without them, the calls for an error's name and text fail and write nothing.
  bool has_error_texts = true;
  /// The toolkit's stub: every call gives 34 and writes nothing.
  bool is_stub = false;
  /// Whether its cards can reach each other's memory.
  bool has_peer_links = true;
  /// Does a kernel's work, given the memory from each of its leading addresses on. A failure ruins the context.
  std::function<cu::Result(const RanKernel&, const std::vector<std::span<std::byte>>&)> run_kernel = {};
};

/// Forgets everything, as a new process on that machine would.
void reset(const Machine& machine = {});
/// After `successes` more calls of that function of the driver or of cuBLAS, the next one gives `status`. An empty
/// name stands for all that create, queue or ask something.
void fail_call(const std::string& symbol, int status, int successes = 0);
/// Whether that failure has happened. It is called off if not.
[[nodiscard]] bool take_failure();
/// The next kernel that runs ruins its context with this status.
void fault_next_kernel(cu::Result status);
/// Every later call gives 4, as at exit.
void shut_down();

struct RanKernel {
  std::string name;
  int card = 0;
  unsigned blocks = 0, threads = 0, shared_bytes = 0, cluster = 1;
  bool started_early = false, in_graph = false;
  std::vector<std::string> arguments = {};
  /// `blocks` is along x.
  unsigned blocks_y = 1, blocks_z = 1;

  template <class T>
  [[nodiscard]] T argument(std::size_t at) const {
    T value{};
    if (arguments.at(at).size() == sizeof value) std::memcpy(&value, arguments[at].data(), sizeof value);
    return value;
  }
};

/// What the stand-in writes into a tensor map.
struct TensorMapFields {
  static constexpr std::uint64_t large_tensor_flag = 1 << 21;
  cu::Address address;
  std::uint64_t flags, sizes[5], pitches[4];
  std::uint32_t box[5], rank;
  cu::TensorElement element;
  cu::TensorSwizzle swizzle;
  cu::TensorPromotion promotion;
  cu::TensorFill fill;
};
static_assert(sizeof(TensorMapFields) == sizeof(cu::TensorMap));

[[nodiscard]] std::vector<RanKernel> ran_kernels();
/// Each misuse so far, as "function: reason".
[[nodiscard]] std::vector<std::string> violations();
/// What is still held, as "2 streams".
[[nodiscard]] std::vector<std::string> leaks();
[[nodiscard]] int calls_of(const std::string& symbol);
[[nodiscard]] int calls_after_fork();
/// Copies whose host side was not page-locked. The real driver takes them, but slowly and not in the background.
[[nodiscard]] int pageable_copies();
/// Copies between cards that went over a link that was enabled.
[[nodiscard]] int direct_copies();
/// The card whose context is current on this thread, or -1.
[[nodiscard]] int current_card();
/// Whether this thread is inside the stand-in.
[[nodiscard]] bool in_call();

[[nodiscard]] std::string driver_path();
[[nodiscard]] std::string blas_path();

}  // namespace giz::stand_in

// A test may also call the driver itself, as another library in the process would.
namespace giz::stand_in {
extern "C" {
#define GIZ_DECLARE(name, symbol, since, ...) cu::Result symbol(__VA_ARGS__);
GIZ_CUDA_CALLS(GIZ_DECLARE)
#undef GIZ_DECLARE
}
}  // namespace giz::stand_in
