// Running a grid: one workgroup at a time, each thread on a fibre of its own.
//
// A wave runs all the way to its next barrier before another starts, and every other workgroup takes its waves last to
// first. So a missing barrier gives a wrong result.
#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "codegen/src/support/float_mode.hpp"
#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

namespace context = boost::context;
using Team = Intrinsic::Team;

constexpr unsigned most_threads = 1024, widest_wave = 64;
constexpr std::size_t stack_bytes = 1 << 20;

struct Thread {
  context::fiber fibre;
  /// Where it waits. All null once it has ended.
  const Intrinsic* intrinsic = nullptr;
  Call* call = nullptr;
  const void* site = nullptr;

  [[nodiscard]] bool waits_for(Team team) const { return intrinsic != nullptr && intrinsic->team == team; }
};

// The fibres serve one kernel after another, and are never destroyed.
Thread* const threads = new Thread[most_threads];
context::fiber scheduler;
Position running;
const Kernel* running_kernel = nullptr;
const std::byte* running_arguments = nullptr;

void wait_at(const Intrinsic* intrinsic, Call* call, const void* site) {
  Thread& self = threads[running.thread];
  self.intrinsic = intrinsic;
  self.call = call;
  self.site = site;
  scheduler = std::move(scheduler).resume();
}

context::fiber run_kernels(context::fiber&& from) {
  scheduler = std::move(from);
  for (;;) {
    running_kernel->code.run(running_arguments);
    wait_at(nullptr, nullptr, nullptr);
  }
}

void resume(unsigned thread) {
  running.thread = thread;
  context::fiber& fibre = threads[thread].fibre;
  if (!fibre) fibre = {std::allocator_arg, context::protected_fixedsize_stack(stack_bytes), run_kernels};
  fibre = std::move(fibre).resume();
}

/// Until each of its threads has ended or stands at a barrier.
void run_wave(unsigned first, unsigned end) {
  for (unsigned thread = first; thread < end; ++thread) resume(thread);
  const auto meets_wave = [](const Thread& thread) { return thread.waits_for(Team::wave); };
  for (const Thread* leader = nullptr;
       (leader = std::find_if(threads + first, threads + end, meets_wave)) != threads + end;) {
    Call* lanes[widest_wave] = {};
    for (unsigned thread = first; thread < end; ++thread) {
      if (threads[thread].site == leader->site) {
        lanes[thread - first] = threads[thread].call;
      } else {
        report(running_kernel->name + ": only part of a wave reaches " + std::string(leader->intrinsic->declaration));
      }
    }
    leader->intrinsic->model({lanes, running_kernel->wave_size});
    for (unsigned thread = first; thread < end; ++thread)
      if (lanes[thread - first] != nullptr) resume(thread);
  }
}

void run_workgroup(unsigned count) {
  const unsigned size = running_kernel->wave_size, waves = (count + size - 1) / size;
  do {
    for (unsigned turn = 0; turn < waves; ++turn) {
      const unsigned wave = running.block_x % 2 == 0 ? turn : waves - 1 - turn;
      run_wave(wave * size, std::min(count, (wave + 1) * size));
    }
    require(std::all_of(threads, threads + count, [](const Thread& thread) { return thread.site == threads->site; }),
            "the threads of a workgroup do not reach the same barrier", Result::launch_failed);
  } while (threads->waits_for(Team::workgroup));
}

}  // namespace

Position position() { return running; }

void call_intrinsic(const Intrinsic* intrinsic, Call* call, const void* site) {
  intrinsic->team == Team::thread ? intrinsic->model({&call, 1}) : wait_at(intrinsic, call, site);
}

void run_grid(const Kernel& kernel, abi::Dimensions grid, unsigned thread_count, const std::byte* arguments) {
  const DefaultFloatMode float_mode;
  running_kernel = &kernel;
  running_arguments = arguments;
  for (running.block_y = 0; running.block_y < grid.y; ++running.block_y) {
    for (running.block_x = 0; running.block_x < grid.x; ++running.block_x) {
      std::ranges::fill(kernel.code.workgroup_memory, std::byte{0xFF});  // NaN, in every float.
      if (kernel.code.threads_meet) {
        run_workgroup(thread_count);
      } else {
        for (running.thread = 0; running.thread < thread_count; ++running.thread) kernel.code.run(arguments);
      }
    }
  }
}

}  // namespace giz::hip::stand_in
