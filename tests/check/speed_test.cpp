// The speed of the interpreter with every check on, in operations counted for each thread.
#include <gtest/gtest.h>
#include <giz/kernel.hpp>

#include <cstdio>
#include <ctime>
#include <vector>

#include "codegen/src/ir/module.hpp"
#include "plugins/check/src/inspect/inspector.hpp"

namespace giz::test {
namespace {

constexpr int threads = 256, blocks = 2048, count = threads * blocks;

/// `formula` has no branch or loop, so every thread runs every instruction. The output starts unwritten.
template <class F>
void expect_fast(const char* name, F formula) {
  if (!GIZ_OPTIMIZED_BUILD) GTEST_SKIP() << "only a release build is held to a speed";
  Builder k(name, threads);
  const Memory in = k.input(DType::f32), out = k.output(DType::f32);
  const Value i = k.global_index();
  out.store(i, formula(k, in.load(i)));
  const Program program = k.finish();
  const ir::Module& module = ir::module_of(program);

  std::vector<float> input(count, 0.5F), output(count);
  const std::span<std::byte> results = std::as_writable_bytes(std::span(output));
  check::WrittenBytes written(check::AddressRange::of(results));
  const std::clock_t start = std::clock();
  check::run_checked(module.view(), {32, blocks, {{std::as_writable_bytes(std::span(input))}, {results, &written}}});
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;

  const double rate = static_cast<double>(module.instructions.size()) * count / seconds;
  std::printf("%s: %zu instructions, %.0f million operations a second\n", name, module.instructions.size(), rate / 1e6);
  EXPECT_GE(rate, 20e6);
  EXPECT_EQ(written.first_unwritten(check::AddressRange::of(results)), std::nullopt);
}

TEST(Speed, Copy) {
  expect_fast("copy", [](Builder&, const Value& x) { return x; });
}

TEST(Speed, Arithmetic) {
  expect_fast("arithmetic", [](Builder&, const Value& x) { return tanh(exp(x)); });
}

TEST(Speed, WorkgroupMemory) {
  expect_fast("workgroup memory", [](Builder& k, Value x) {
    const Memory shared = k.shared(DType::f32, threads);
    const Value t = k.thread();
    shared.store(t, x);
    k.barrier();
    for (int distance = 1; distance < 16; distance *= 2) x = x + shared.load(t ^ distance);
    return x;
  });
}

}  // namespace
}  // namespace giz::test
