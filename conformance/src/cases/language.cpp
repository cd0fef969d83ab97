// What the core builds from plainer operations: grids, jumps, scans and ballots, float extremes, and printing.
#include <algorithm>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/probe.hpp"
#include "conformance/src/harness/samples.hpp"

namespace giz::conformance {
namespace {

using enum DType;

/// No whole number of subgroups, whatever their size.
constexpr int odd_threads = 77;

/// Each thread stores its nine numbers where its place in the whole grid says.
void grid_of_three_axes(Trial& trial) {
  constexpr Dim3 threads = {4, 3, 2}, blocks = {3, 7, 2};
  constexpr std::int64_t width = threads.x * blocks.x, height = threads.y * blocks.y, depth = threads.z * blocks.z;
  const Gpu& gpu = trial.gpu();
  const Kernel kernel = gpu.compile(trial.name(), [&] {
    Builder k("grid", threads);
    const Memory out = k.output(u8);
    const Value row = k.global_index(2) * height + k.global_index(1);
    const Value first = (row * width + k.global_index(0)) * k.scalar(i32);
    k.require(first >= 0, "the place is negative");
    for (int axis = 0; axis < 3; ++axis) {
      out[first + 3 * axis] = cast(k.thread(axis), u8);
      out[first + (3 * axis + 1)] = cast(k.block(axis), u8);
      out[first + (3 * axis + 2)] = cast(k.blocks(axis), u8);
    }
    return k.finish();
  });
  std::vector<double> want;
  for (std::int64_t at = 0; at < width * height * depth; ++at) {
    const std::int64_t x = at % width, y = at / width % height, z = at / width / height;
    for (const std::int64_t number : {x % threads.x, x / threads.x, blocks.x, y % threads.y, y / threads.y, blocks.y,
                                      z % threads.z, z / threads.z, blocks.z})
      want.push_back(static_cast<double>(number));
  }
  const Buffer out = gpu.bytes(std::ssize(want));
  gpu.run(kernel, blocks, 24, {out}, {9});
  trial.expect_bits("the places", download(gpu, out, u8), Data::of(u8, want));
}

void subscripts(Trial& trial) {
  Probe probe(trial, odd_threads, 2);
  Builder& k = probe.builder();
  const Memory in = probe.input(trial.random().integers(i32, 100, -99, 99)), shared = k.shared(i32, odd_threads);
  const Memory out = probe.output("the stores", i32, probe.all_threads());
  const Value i = k.global_index();
  shared[k.thread()] = in[k.thread()];
  k.barrier();
  const auto before = out[i];
  out[i] = shared[odd_threads - 1 - k.thread()];
  k.when(i < 100 && in[i] > 0, [&] { out[i] *= in[i]; });
  out[i] += before;
  probe.check();
}

void jumps(Trial& trial, DType counter) {
  Probe probe(trial, odd_threads, 3);
  Builder& k = probe.builder();
  const Value coins = probe.operand(trial.random().bits(u32, probe.all_threads()));
  const Variable path = k.variable(k.constant(u32, 1));
  const auto mark = [&](int step) { path.set(path * 31 + step); };
  const auto one_in = [&](int odds) { return ((path ^ coins) * 0x9E3779B1 >> 20) % odds == 0; };
  k.loop(k.constant(counter, 0), 6, 1, [&](const Value& i) {
    path.set(path + cast(i, u32));
    k.when(one_in(4), [&] { k.continue_loop(); });
    const Variable left = k.variable(4);
    k.loop_while(
        [&] {
          mark(2);
          left.set(left - 1);
          return left > 0;
        },
        [&] {
          k.when(one_in(3), [&] { k.when(one_in(2), [&] { k.break_loop(); }, [&] { k.continue_loop(); }); });
          mark(3);
          k.when(one_in(29), [&] {
            probe.result("the path to an exit", path.get());
            k.exit();
          });
          mark(4);
        });
    k.when(one_in(7), [&] { k.break_loop(); }, [&] { mark(5); });
    mark(6);
  });
  k.when(one_in(5), [&] { k.exit(); });
  probe.result("the path to the end", path.get());
  probe.check();
}

/// Threads that leave a loop one by one meet again after it, and whole workgroups may leave before a barrier.
void meetings_after_jumps(Trial& trial) {
  Probe probe(trial, odd_threads, 4);
  Builder& k = probe.builder();
  const Variable value = k.variable(probe.operand(trial.random().integers(i32, probe.all_threads(), 0, 9)));
  k.when(k.block() == 1, [&] { k.exit(); });
  k.loop(0, 9, 1, [&](const Value& round) {
    k.loop(0, 9, 1, [&](const Value& i) {
      k.when(i > (value & 7), [&] { k.break_loop(); });
      value.set(value + 3);
    });
    k.when(round == 1, [&] { k.continue_loop(); });
    const Value total = workgroup_sum(value);
    value.set((value + total) % 1000);
    k.when(round == k.block() + 1, [&] { k.break_loop(); });
  });
  probe.result("the value", subgroup_sum(value));
  probe.check();
}

void scans_and_workgroup_sums(Trial& trial, DType dtype, int threads) {
  Probe probe(trial, threads, 3);
  const std::int64_t count = probe.all_threads();
  const Value x =
      probe.operand(is_float(dtype) ? trial.random().uniform(dtype, count) : trial.random().bits(dtype, count));
  probe.result("subgroup_inclusive_sum", subgroup_inclusive_sum(x));
  probe.result("subgroup_exclusive_sum", subgroup_exclusive_sum(x));
  probe.result("workgroup_sum", workgroup_sum(x));
  probe.result("workgroup_min", workgroup_min(x));
  probe.result("workgroup_max", workgroup_max(x));
  probe.check();
}

void ballots(Trial& trial) {
  Probe probe(trial, odd_threads, 3);
  const Value x = probe.operand(trial.random().bits(i64, probe.all_threads())), votes = ballot(x < 0);
  probe.result("ballot", votes);
  probe.result("a ballot of all", ballot(probe.builder().constant(boolean, true)));
  probe.result("popcount", popcount(votes));
  probe.result("leading_zeros", leading_zeros(votes));
  probe.check();
}

void float_atomics(Trial& trial, DType dtype, bool in_shared) {
  // A workgroup's memory: one element for each thread, then those that they fight over.
  enum Common { lowest = 64, highest, end };
  constexpr int blocks = 28;  // Room for every pair of edge values.
  Probe probe(trial, lowest, blocks);
  Builder& k = probe.builder();
  const Memory out = probe.output("the memory", trial.random().uniform(dtype, blocks * end));
  const Value x = probe.operand(sample_values(trial.random(), dtype, probe.all_threads(), 0));
  const Value y = probe.operand(sample_values(trial.random(), dtype, probe.all_threads(), 1));
  const Value plain = probe.operand(trial.random().uniform(dtype, probe.all_threads(), -99, 99));
  const Memory memory = in_shared ? k.shared(dtype, end) : out;
  const Value own = k.block() * +end, mine = in_shared ? k.thread() : own + k.thread(), common = k.thread() + +lowest;
  if (in_shared) {
    memory[mine] = plain;
    k.when(common < +end, [&] { memory[common] = 0; });
    k.barrier();
  }
  probe.result("what atomic_exchange found", memory.atomic_exchange(mine, x));
  probe.result("what atomic_min found", memory.atomic_min(mine, y));
  probe.result("what atomic_min left", memory.atomic_exchange(mine, x));
  probe.result("what atomic_max found", memory.atomic_max(mine, y));
  probe.result("what atomic_max left", memory.atomic_exchange(mine, 0));
  probe.result("what compare_exchange found", memory.compare_exchange(mine, plain * 0, plain));
  probe.result("what compare_exchange left, of -0 too", memory.atomic_exchange(mine, 1));
  // In a buffer, all workgroups fight over the first one's.
  memory.atomic_min(+lowest, plain);
  memory.atomic_max(+highest, plain);
  if (in_shared) {
    k.barrier();
    k.when(common < +end, [&] { out[own + common] = memory[common]; });
  }
  probe.check();
}

/// The lines that `work` prints.
std::vector<std::string> lines_printed(const Gpu& gpu, const std::function<void()>& work) {
  std::vector<std::string> lines;
  const auto listening = gpu.on_print([&](std::string_view line) { lines.emplace_back(line); });
  work();
  gpu.sync();
  return lines;
}

void expect_printed(Trial& trial, const std::vector<std::string>& got, const std::vector<std::string>& want) {
  trial.expect(got == want, formatted("the lines <{}>, and not <{}>", joined(want, "|"), joined(got, "|")));
}

void printed_values(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Kernel kernel = gpu.compile(trial.name(), [] {
    Builder k("printer", 8);
    const Memory out = k.output(u8);
    const Value t = k.thread(), x = k.scalar(f32);
    k.require(x > 0, "x is not positive");
    k.when(k.block(1) != 1 || t != 5, [&] { k.exit(); });
    k.print("%s %n \"\\ {{}} \u00E9");
    k.print("{} {} {} {}", {-t, cast(-t, u32), cast(t, i64) << 40, cast(-t, u64)});
    k.print("{}, {}{}: {}", {x, cast(x, bf16), t > 0, pack({cast(t, i8), cast(-t, i8)})});
    out[0] = 1;
    return k.finish();
  });
  const Buffer out = gpu.bytes(1);
  const auto run = [&] { gpu.run(kernel, {1, 2}, 8, {out}, {0.1}); };
  const std::vector<std::string> want = {"%s %n \"\\ {} \u00E9", "-5 4294967291 5497558138880 18446744073709551611",
                                         "0.1, 0.100097656true: [5, -5]"};
  expect_printed(trial, lines_printed(gpu, run), want);
  Recording recording;
  expect_printed(trial, lines_printed(gpu, [&] { recording = gpu.record(run); }), want);
  expect_printed(trial, lines_printed(gpu, [&] { gpu.replay(recording); }), want);
}

void too_many_lines(Trial& trial) {
  constexpr int threads = 64, blocks = 40;
  const Gpu& gpu = trial.gpu();
  const std::string padding(500, '.');
  const Kernel kernel = gpu.compile(trial.name(), [&] {
    Builder k("chatter", threads);
    k.print(padding + "{}", {k.global_index()});
    return k.finish();
  });
  std::vector<std::string> lines = lines_printed(gpu, [&] { gpu.run(kernel, blocks, threads, {}); });
  const std::string notice = formatted("gizgpu: {} lines were dropped", threads * blocks + 1 - std::ssize(lines));
  trial.expect(lines.size() > 1000 && lines.back().starts_with(notice), "a last line that counts the dropped ones");
  std::ranges::sort(lines);
  trial.expect(std::ranges::adjacent_find(lines) == lines.end(), "no line twice");
  trial.expect(std::ranges::count_if(lines, [&](const std::string& line) { return !line.starts_with(padding); }) == 1,
               "whole lines");
  trial.expect(lines_printed(gpu, [&] { gpu.run(kernel, 1, threads, {}); }).size() == threads,
               "room again after a wait");
}

}  // namespace

void add_language_cases(Suite& suite) {
  constexpr Level quick = Level::quick, full = Level::full;
  suite.add("control/grid", quick, grid_of_three_axes);
  suite.add("memory/subscripts", quick, subscripts);
  for (const DType counter : {i32, i64, f32})
    suite.add(formatted("control/jumps/{}", name_of(counter)), counter == i32 ? quick : full,
              [=](Trial& trial) { jumps(trial, counter); });
  suite.add("control/jumps/meetings", quick, meetings_after_jumps);
  suite.add("subgroup/ballot", quick, ballots);
  const auto add_sums = [&](DType dtype, int threads, Level level) {
    suite.add(formatted("workgroup/{}/{}", name_of(dtype), threads), level,
              [=](Trial& trial) { scans_and_workgroup_sums(trial, dtype, threads); });
  };
  for (const DType dtype : {i32, u32, i64, u64, f32, f64}) add_sums(dtype, odd_threads, quick);
  for (const int threads : {1, 5, 192, 256}) add_sums(f32, threads, threads == 192 ? quick : full);
  for (const DType dtype : {f32, f64})
    for (const bool in_shared : {false, true})
      suite.add(formatted("atomic/extremes/{}/{}", in_shared ? "shared" : "buffer", name_of(dtype)), quick,
                [=](Trial& trial) { float_atomics(trial, dtype, in_shared); });
  suite.add("print/values", quick, printed_values);
  suite.add("print/too_many_lines", quick, too_many_lines);
}

}  // namespace giz::conformance
