// A little of all that a program asks of a device, with every result checked.
#pragma once

#include <gtest/gtest.h>
#include <giz/gpu.hpp>

#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/src/library.hpp"
#include "tests/support/native_file.hpp"

namespace giz::test {

/// Any number of threads may run it at once. No step gives the same result when it runs twice.
class Workload {
 public:
  /// Some stand-ins copy memory, but only note kernels.
  enum class Kernels { run, are_noted };

  explicit Workload(Kernels kernels = Kernels::run) : kernels_(kernels) {
    const float stored[] = {10, 20};
    if (!file_ || std::fwrite(stored, sizeof stored, 1, file_.get()) != 1 || std::fflush(file_.get()) != 0)
      throw std::runtime_error("no temporary file can be written");
  }

  /// to = from + addend, for two elements. It requires `addend` to be positive.
  static void add(const Gpu& gpu, const Buffer& to, const Buffer& from, float addend) {
    const Kernel kernel = gpu.compile("add", [] {
      Builder k("add", 2);
      const Memory out = k.output(DType::f32), in = k.input(DType::f32);
      const Value term = k.scalar(DType::f32);
      k.await_grid();
      k.require(term > 0, "not positive");
      out.store(k.thread(), in.load(k.thread()) + term);
      return k.finish();
    });
    gpu.run(kernel, 1, 2, {to, from}, {addend});
  }

  void allocate(const Gpu& gpu) const {
    const Buffer last = gpu.slab({100, 8})[1];
    gpu.write(last, {1, 2});
    add(gpu, gpu.bytes(3 << 20), last, 1);
    gpu.trim();
    EXPECT_EQ(gpu.download(gpu.target().has_addresses ? gpu.wrap(last.address(), 8) : last), (Floats{1, 2}));
  }

  void copy(const Gpu& gpu) const {
    const Buffer read = gpu.upload_file(native_file(file_.get()), 0, 8), ahead = gpu.buffer(2);
    gpu.write(read, {30}, 1);
    const Pinned pinned = gpu.pinned(8);
    gpu.read_into(read, pinned, 0);
    gpu.copy_ahead(ahead, pinned, 0);
    gpu.copy_ahead(gpu.buffer(2), pinned, 0);
    gpu.await_copies();
    const Floats expected = {10, 30};
    EXPECT_TRUE(std::ranges::equal(library::start_download(gpu, ahead)->get(), std::as_bytes(std::span(expected))));
  }

  void record(const Gpu& gpu) const {
    const Buffer x = gpu.upload({1, 2});
    const Recording recording = gpu.record([&] {
      const Buffer temporary = gpu.buffer(2);
      add(gpu, temporary, x, 1);
      add(gpu, x, temporary, 10);
    });
    gpu.replay(recording);
    expect_computed(gpu, x, {23, 24});
  }

  void tune(const Gpu& gpu, const std::string& key) const {
    const Buffer x = gpu.upload({1, 2});
    const auto work = [&](std::int64_t choice) { add(gpu, x, x, static_cast<float>(choice)); };
    work(gpu.tune(key, {5}, work, {x}));
    expect_computed(gpu, x, {6, 7});
  }

  /// No other thread can record meanwhile.
  void profile(const Gpu& gpu) const {
    const Buffer x = gpu.upload({1, 2});
    gpu.start_profile();
    add(gpu, x, x, 1);
    EXPECT_EQ(gpu.profile().size(), 1U);
    expect_computed(gpu, x, {2, 3});
  }

 private:
  using Floats = std::vector<float>;

  void expect_computed(const Gpu& gpu, const Buffer& buffer, const Floats& expected) const {
    const Floats found = gpu.download(buffer);
    if (kernels_ == Kernels::are_noted) return;
    EXPECT_EQ(found, expected);
  }

  Kernels kernels_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
};

}  // namespace giz::test
