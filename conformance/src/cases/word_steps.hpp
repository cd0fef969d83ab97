// Small kernels on u32 words, whose results show what ran, and in which order.
#pragma once

#include "codegen/src/support/integers.hpp"
#include "conformance/src/harness/trial.hpp"

namespace giz::conformance {

inline constexpr int threads = 64;
inline constexpr std::int64_t ragged = 1000;

/// to = from * 3 + addend on u32 words. Such steps do not commute, so a result shows their order.
inline void step(const Gpu& gpu, const Buffer& to, const Buffer& from, std::uint32_t addend) {
  const Kernel kernel = gpu.compile("runtime/step", [] {
    Builder k("step", threads);
    const Memory out = k.output(DType::u32), in = k.input(DType::u32);
    const Value added = k.scalar(DType::u32), count = k.scalar(DType::i32), i = k.global_index();
    k.when(i < count, [&] { out.store(i, in.load(i) * 3 + added); });
    return k.finish();
  });
  gpu.run(kernel, ceil_div(to.count(), threads), threads, {to, from}, {addend, to.count()});
}

[[nodiscard]] inline Data stepped(Data words, std::initializer_list<std::uint32_t> addends) {
  for (const std::uint32_t addend : addends)
    for (std::int64_t at = 0; at < words.size(); ++at) words.set_bits(at, words.bits(at) * 3 + addend);
  return words;
}

/// Adds 1 to the first word, after enough steps that the host runs ahead of a device with a real queue.
inline void slow_increment(Trial& trial, const Buffer& word) {
  const Kernel kernel = trial.gpu().compile("runtime/slow_increment", [] {
    Builder k("slow_increment", 1);
    const Memory out = k.output(DType::u32);
    const Value rounds = k.scalar(DType::i32), zero = k.scalar(DType::u32);
    const Variable noise = k.variable(zero);
    k.loop(0, rounds, 1, [&](Value) { noise.set((noise * 1664525 + 1013904223) ^ (noise >> 7)); });
    const Value at = noise & zero;
    out.store(at, out.load(at) + 1);
    return k.finish();
  });
  trial.gpu().run(kernel, 1, 1, {word}, {trial.thorough() ? 200'000 : 20'000, 0});
}

inline void expect_holds(Trial& trial, std::string_view what, const Buffer& buffer, const Data& want) {
  trial.expect_bits(what, download(trial.gpu(), buffer, want.dtype()), want);
}

}  // namespace giz::conformance
