// Threads that pass buffers between queues at random, with no event or sync, and check every value.
#pragma once

#include <gtest/gtest.h>
#include <giz/gpu.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace giz::test {

class QueueStress {
 public:
  /// Queues `to = from * factor + addend`, for buffers of one size that may be the same.
  using Affine = std::function<void(const Gpu&, const Buffer& to, const Buffer& from, float factor, float addend)>;

  /// Buffers have `counts` f32s.
  QueueStress(const Gpu& gpu, Affine affine, std::array<std::int64_t, 3> counts)
      : gpu_(gpu), affine_(std::move(affine)), queues_{gpu.queue(), gpu.new_queue(), gpu.new_queue(), gpu.new_queue()} {
    for (std::size_t at = 0; at < slots_.size(); ++at)
      slots_[at].buffer = gpu.upload(std::vector<float>(static_cast<std::size_t>(counts[at % counts.size()])));
  }

  void run(unsigned seed, int threads, int steps) {
    {
      std::vector<std::jthread> running;
      running.reserve(static_cast<std::size_t>(threads));
      for (int thread = 0; thread < threads; ++thread) {
        running.emplace_back([this, steps, own_seed = seed + static_cast<unsigned>(thread)] {
          std::mt19937 random(own_seed);
          for (int step = 0; step < steps; ++step) EXPECT_NO_THROW(take_step(random)) << "seed " << own_seed;
        });
      }
    }
    for (const Slot& slot : slots_) expect_value(slot);
    gpu_.sync();
  }

 private:
  /// Every element of the buffer has that value, once its work is done. The lock orders only the host's calls.
  struct Slot {
    std::mutex mutex;
    Buffer buffer;
    float value = 0;
  };

  void expect_value(const Slot& slot) const {
    const std::vector<float> values = gpu_.download(slot.buffer);
    EXPECT_EQ(std::ranges::count(values, slot.value), std::ssize(values)) << "not all are " << slot.value;
  }

  const Queue& any_queue(std::mt19937& random) const { return queues_[random() % queues_.size()]; }

  void take_step(std::mt19937& random) {
    const std::size_t first = random() % slots_.size();
    Slot &to = slots_[first], &from = slots_[(first + 3 * (1 + random() % 3)) % slots_.size()];
    const std::scoped_lock lock(to.mutex, from.mutex);
    const OnQueue scope(random() % 16 == 0 ? gpu_.new_queue() : any_queue(random));
    const auto addend = static_cast<float>(random() % 7);
    const auto constant = [&] { return std::vector<float>(static_cast<std::size_t>(to.buffer.count()), addend); };
    switch (random() % 12) {
      case 0: return expect_value(from);
      case 1: to.buffer = gpu_.upload(constant()), to.value = addend; return;
      case 2: gpu_.write(to.buffer, constant()), to.value = addend; return;
      case 3: affine_(gpu_, to.buffer, to.buffer, -1, addend), to.value = addend - to.value; return;
      case 4: return replay_across_queues(random, to, from);
      case 5:
      case 6:
      case 7: to.buffer = gpu_.buffer(to.buffer.count()); [[fallthrough]];
      default: affine_(gpu_, to.buffer, from.buffer, -1, addend), to.value = addend - from.value;
    }
  }

  void replay_across_queues(std::mt19937& random, Slot& to, const Slot& from) {
    const Recording recording = gpu_.record([&] {
      Buffer value = from.buffer;
      for (int hop = 0; hop < 3; ++hop) {
        const OnQueue scope(any_queue(random));
        const Buffer next = hop == 2 ? to.buffer : gpu_.buffer(value.count());
        affine_(gpu_, next, value, 1, 1);
        value = next;
      }
    });
    const OnQueue scope(any_queue(random));
    gpu_.replay(recording);
    to.value = from.value + 3;
  }

  Gpu gpu_;
  Affine affine_;
  std::array<Queue, 4> queues_;
  std::array<Slot, 12> slots_;
};

}  // namespace giz::test
