// Each SIMD-group runs as far as it can before the next one starts, and so does each thread within it. So a kernel that
// lacks a barrier reads what has not been written.
#include "tests/metal/stand_in/gpu/threadgroups.hpp"

#include <pmmintrin.h>
#include <boost/context/fiber.hpp>

#include <algorithm>
#include <cstring>
#include <span>

#include "tests/metal/stand_in/gpu/guarded_memory.hpp"

namespace giz::apple {
namespace {

namespace context = boost::context;

constexpr std::size_t simd_width = 32, most_threads = 1024;

enum class Stop { ended, barrier, shuffle, multiply };

struct Thread {
  context::fiber itself = {}, scheduler = {};
  unsigned lane = 0;
  Stop stop = Stop::ended;
  /// Where in the kernel it stopped.
  const void* site = nullptr;
  unsigned value = 0, source_lane = 0;
  float* result = nullptr;
  const float *left = nullptr, *right = nullptr, *addend = nullptr;
};

Thread* running = nullptr;

void stop_at(Stop stop, const void* site) {
  Thread& thread = *running;
  thread.stop = stop;
  thread.site = site;
  thread.scheduler = std::move(thread.scheduler).resume();
}

/// The layout that MLX's kernels rely on: each eight lanes hold a quarter of the block, two to a row.
unsigned place_of(unsigned lane, unsigned element) {
  const unsigned quarter = lane / 8, within = lane % 8;
  const unsigned row = quarter / 2 * 4 + within / 2, column = quarter % 2 * 4 + within % 2 * 2 + element;
  return control().holds_matrices_by_columns ? column * 8 + row : row * 8 + column;
}

constexpr stand_in_gpu::Services services = {
    .refuse = [](const char* problem) { refuse(problem); },
    .barrier = [] { stop_at(Stop::barrier, __builtin_return_address(0)); },
    .shuffle =
        [](unsigned value, unsigned source) {
          using stand_in_gpu::xor_own_lane;
          running->value = value;
          running->source_lane = source >= xor_own_lane ? (source - xor_own_lane) ^ running->lane : source;
          stop_at(Stop::shuffle, __builtin_return_address(0));
          return running->value;
        },
    .multiply_accumulate =
        [](float* result, const float* left, const float* right, const float* addend) {
          Thread& thread = *running;
          thread.result = result;
          thread.left = left;
          thread.right = right;
          thread.addend = addend;
          stop_at(Stop::multiply, __builtin_return_address(0));
        }};

void shuffle(std::span<Thread> lanes) {
  std::array<unsigned, simd_width> values;
  values.fill(0xDEADBEEF);
  std::ranges::transform(lanes, values.begin(), &Thread::value);
  for (Thread& thread : lanes) {
    require(thread.source_lane < simd_width, "a shuffle names a lane that no SIMD-group has");
    thread.value = values[thread.source_lane];
  }
}

void multiply(std::span<Thread> lanes) {
  require(lanes.size() == simd_width, "a simdgroup_matrix is multiplied by less than a whole SIMD-group");
  float left[64], right[64], sums[64];
  unsigned places[simd_width][2];
  for (const Thread& thread : lanes) {
    for (const unsigned element : {0U, 1U}) {
      const unsigned place = places[thread.lane][element] = place_of(thread.lane, element);
      left[place] = thread.left[element];
      right[place] = thread.right[element];
      sums[place] = thread.addend[element];
    }
  }
  for (int row = 0; row < 8; ++row)
    for (int k = 0; k < 8; ++k)
      for (int column = 0; column < 8; ++column) sums[row * 8 + column] += left[row * 8 + k] * right[k * 8 + column];
  for (const Thread& thread : lanes)
    for (const unsigned element : {0U, 1U}) thread.result[element] = sums[places[thread.lane][element]];
}

Stop common_stop(std::span<const Thread> threads) {
  const auto is_with_first = [&](const Thread& other) { return other.site == threads[0].site; };
  require(std::ranges::all_of(threads, is_with_first), "not every thread reaches a barrier, a shuffle or a multiply");
  return threads[0].stop;
}

void run_to_barrier(std::span<Thread> lanes) {
  while (true) {
    for (Thread& thread : lanes) {
      running = &thread;
      thread.itself = std::move(thread.itself).resume();
    }
    switch (common_stop(lanes)) {
      case Stop::shuffle: shuffle(lanes); break;
      case Stop::multiply: multiply(lanes); break;
      default: return;
    }
  }
}

/// A thread's own part of one mapping, which is kept from launch to launch.
struct Stack {
  // Code that is not optimised has a place for every value. The odd part spreads the stacks over the cache.
  static constexpr std::size_t bytes = (1 << 20) + 64 * 17;

  [[nodiscard]] context::stack_context allocate() const {
    static const auto* const all = new GuardedMemory(bytes * most_threads);
    context::stack_context stack;
    stack.size = bytes;
    stack.sp = all->bytes().data() + (thread + 1) * bytes;
    return stack;
  }
  void deallocate(context::stack_context& /*stack*/) const {}

  std::size_t thread;
};

void run_threadgroup(const Kernel& kernel, stand_in_gpu::Thread view, std::span<Thread> threads) {
  for (unsigned index = 0; Thread & thread : threads) {
    view.thread_index_in_threadgroup = index;
    view.thread_index_in_simdgroup = thread.lane = index % simd_width;
    thread.itself = {std::allocator_arg, Stack{index++}, [&kernel, &thread, view](context::fiber&& scheduler) {
                       thread.scheduler = std::move(scheduler);
                       kernel.run(view);
                       thread.stop = Stop::ended;
                       thread.site = nullptr;
                       return std::move(thread.scheduler);
                     }};
  }
  do {
    for (std::size_t first = 0; first < threads.size(); first += simd_width)
      run_to_barrier(threads.subspan(first, std::min(simd_width, threads.size() - first)));
  } while (common_stop(threads) == Stop::barrier);
}

}  // namespace

void run_threadgroups(const Kernel& kernel, const Launch& launch) {
  const unsigned callers_mode = _mm_getcsr();
  _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  std::array<unsigned long, 31> buffers = {};
  std::ranges::transform(launch.buffers, buffers.begin(),
                         [](std::byte* at) { return reinterpret_cast<unsigned long>(at); });
  static const auto* const all_shared = new GuardedMemory(32768);
  const std::span<std::byte> shared =
      all_shared->bytes().last(kernel.takes_threadgroup_memory ? launch.threadgroup_bytes : 0);
  std::vector<Thread> threads(launch.threads);
  for (unsigned block = 0; block < launch.blocks; ++block) {
    std::ranges::fill(shared, std::byte{0xFF});  // NaN in every float type.
    run_threadgroup(kernel, {&services, buffers.data(), reinterpret_cast<unsigned long>(shared.data()), 0, 0, block},
                    threads);
  }
  _mm_setcsr(callers_mode);
}

}  // namespace giz::apple
