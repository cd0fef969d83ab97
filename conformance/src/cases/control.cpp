// Control flow, and what threads know of each other: indices, barriers and subgroup operations.
#include <algorithm>
#include <array>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/probe.hpp"
#include "conformance/src/harness/random_program.hpp"
#include "conformance/src/harness/samples.hpp"

namespace giz::conformance {
namespace {

using enum DType;

/// Leaves the last subgroup part empty, whatever its size.
constexpr int ragged_threads = 77;

void indices(Trial& trial, int threads) {
  Probe probe(trial, threads, 3);
  Builder& k = probe.builder();
  probe.result("thread", k.thread());
  probe.result("block", k.block());
  probe.result("blocks", k.blocks());
  probe.result("lane", k.lane());
  probe.result("subgroup", k.subgroup());
  for (const DType dtype : {i32, u32, i64}) probe.result("global_index", k.global_index(dtype));
  probe.check();
}

void branches(Trial& trial) {
  Probe probe(trial, ragged_threads, 3);
  Builder& k = probe.builder();
  const Value x = probe.operand(trial.random().integers(i32, probe.all_threads(), -20, 20));
  const Value never = probe.scalar(i32, 0) != 0;
  const Variable path = k.variable(0), flag = k.variable(x > 15);
  k.when(
      x > 0,
      [&] {
        path.set(1);
        k.when((x & 1) == 0, [&] { path.set(path + 10); }, [&] { probe.result("a store in one arm", x); });
        k.when(k.block() == 1, [&] { path.set(path + 100); });
      },
      [&] {
        k.when(x < -10, [] {}, [&] { flag.set(!flag); });
        path.set(2);
      });
  k.when(never, [&] { probe.result("a store that no thread reaches", x); });
  // The arm changes what the condition was made from, which must not send its threads down the other arm too.
  k.when(flag, [&] { flag.set(!flag); }, [&] { path.set(path + 1000); });
  probe.result("the path", path.get());
  probe.result("the flag", flag.get());
  probe.check();
}

void counted_loops(Trial& trial, DType dtype) {
  Probe probe(trial, ragged_threads, 2);
  Builder& k = probe.builder();
  const auto between = [&](std::int64_t low, std::int64_t high) {
    return probe.operand(trial.random().integers(dtype, probe.all_threads(), low, high));
  };
  // Each range crosses the point where a comparison of the wrong sign or width goes wrong.
  const std::int64_t middle = dtype == i32 ? 0 : dtype == u32 ? std::int64_t{1} << 31 : std::int64_t{1} << 32;
  const Value begin = between(middle - 9, middle + 3), end = between(middle - 4, middle + 12), step = between(1, 4);
  const Variable hash = k.variable(step);
  k.loop(begin, end, step, [&](Value i) {
    hash.set(hash * 31 + i);
    const Variable fresh = k.variable(i);
    k.loop(i, end, 3, [&](Value j) { fresh.set(fresh ^ j); });
    hash.set(hash + fresh);
  });
  probe.result("loops with each thread's own bounds", hash.get());

  const Variable limit = k.variable(end), trips = k.variable(0);
  k.loop(begin, limit, 1, [&](Value) {
    limit.set(limit - 1);
    trips.set(trips + 1);
  });
  probe.result("a loop that changes the variable its end came from", trips.get());

  const Variable a = k.variable(begin), b = k.variable(end);
  k.loop(k.constant(dtype, 0), probe.scalar(dtype, 5), 1, [&](Value) {
    const Value old = a.get();
    a.set(b);
    b.set(old + b);
  });
  probe.result("variables that exchange their values", pack({a.get(), b.get()}));
  probe.check();
}

void while_loops(Trial& trial) {
  Probe probe(trial, ragged_threads, 2);
  Builder& k = probe.builder();
  const Variable n = k.variable(probe.operand(trial.random().integers(u32, probe.all_threads(), 1, 60)));
  const Variable tests = k.variable(0), steps = k.variable(0.0F);
  k.loop_while(
      [&] {
        tests.set(tests + 1);
        return n != 1;
      },
      [&] {
        k.when((n & 1) == 0, [&] { n.set(n >> 1); }, [&] { n.set(n * 3 + 1); });
        steps.set(steps + 1);
      });
  probe.result("how often the condition ran", tests.get());
  probe.result("how often the body ran", steps.get());
  probe.check();
}

void random_program(Trial& trial, int threads) {
  Probe probe(trial, threads, 3);
  Ingredients ingredients = {.threads = threads,
                             .input = probe.input(trial.random().bits(i32, random_input_words)),
                             .scalar = probe.scalar(i32, trial.random().next() % 7),
                             .dtypes = {i8, u8, i16, u16, u32, i64, u64, f16, bf16, f32, f64},
                             .has_whole_subgroups = threads % trial.target().subgroup_size == 0};
  std::erase_if(ingredients.dtypes, [&](DType dtype) { return !trial.gpu().supports(dtype); });
  probe.result("the checksum", write_random_program(trial.random(), probe.builder(), ingredients));
  probe.check();
}

void barriers(Trial& trial, int threads) {
  Probe probe(trial, threads, 3);
  Builder& k = probe.builder();
  const Memory shared = k.shared(u32, threads), global = probe.output("the mailboxes", u32, probe.all_threads());
  const Value start = probe.operand(trial.random().bits(u32, probe.all_threads()));
  const Value me = k.thread(), other = (me * 7 + 3) % threads, first = k.block() * threads;
  const Variable value = k.variable(start);
  const auto exchange = [&](const Memory& memory, const Value& base) {
    memory.store(base + me, value);
    k.barrier();
    value.set(value * 3 + memory.load(base + other));
    k.barrier();
  };
  k.loop(0, k.block() + 1, 1, [&](Value round) {
    k.when((round & 1) == 0, [&] { exchange(shared, k.constant(i32, 0)); }, [&] { exchange(global, first); });
  });
  // A condition that all threads share, though only by way of memory.
  k.loop_while(
      [&] {
        k.when(me == 0, [&] { shared.store(0, value); });
        k.barrier();
        const Value again = (shared.load(0) & 3) != 0;
        k.barrier();
        return again;
      },
      [&] { value.set(value + 1); });
  probe.result("the value", value.get());
  probe.result("a value from before the barriers", start + 1);
  probe.check();
}

void subgroup_operations(Trial& trial, DType dtype, int threads) {
  Probe probe(trial, threads, 12);
  Builder& k = probe.builder();
  const int size = trial.target().subgroup_size;
  const std::int64_t count = probe.all_threads();
  const Value edgy = probe.operand(sample_values(trial.random(), dtype, count));
  const Value plain =
      probe.operand(is_float(dtype) ? trial.random().uniform(dtype, count) : trial.random().bits(dtype, count));
  for (const Value& x : {edgy, plain}) {
    probe.result("subgroup_sum", subgroup_sum(x));
    probe.result("subgroup_min", subgroup_min(x));
    probe.result("subgroup_max", subgroup_max(x));
  }
  k.when((k.subgroup() & 1) == 0, [&] { probe.result("a sum in every second subgroup", subgroup_sum(plain + 1)); });

  const auto if_lane_exists = [&](const Value& lane, const Value& shuffled) {
    return select(k.subgroup() * size + (lane & (size - 1)) < threads, shuffled, 0);
  };
  const Value lane = probe.operand(trial.random().integers(i32, count, -70, 200));
  probe.result("shuffle", if_lane_exists(lane, shuffle(plain, lane)));
  probe.result("shuffle from lane 0", shuffle(plain, 0));
  for (const int mask : {1, 6, 16, 33})
    probe.result(formatted("shuffle_xor {}", mask), if_lane_exists(k.lane() ^ mask, shuffle_xor(plain, mask)));
  probe.check();
}

}  // namespace

void add_control_cases(Suite& suite) {
  for (const int threads : {1, ragged_threads, 256}) {
    suite.add(formatted("control/indices/{}", threads), Level::quick, [=](Trial& trial) { indices(trial, threads); });
    suite.add(formatted("control/barriers/{}", threads), Level::quick, [=](Trial& trial) { barriers(trial, threads); });
  }
  suite.add("control/barriers/most_threads", Level::quick,
            [](Trial& trial) { barriers(trial, trial.target().max_threads); });
  suite.add("control/branches", Level::quick, branches);
  suite.add("control/while", Level::quick, while_loops);
  for (const DType dtype : {i32, u32, i64})
    suite.add(formatted("control/loops/{}", name_of(dtype)), Level::quick,
              [=](Trial& trial) { counted_loops(trial, dtype); });
  for (int number = 0; number < 40; ++number) {
    const int threads = std::array{ragged_threads, 64, 128, 5}[number % 4];
    suite.add(formatted("control/random/{:02}", number), number < 4 ? Level::quick : Level::full,
              [=](Trial& trial) { random_program(trial, threads); });
  }

  for (const DType dtype : {i32, u32, i64, u64, f32, f64})
    for (const int threads : {5, ragged_threads, 128})
      if (threads == ragged_threads || !is_carried_as_another(dtype))
        suite.add(formatted("subgroup/{}/{}", name_of(dtype), threads),
                  threads == ragged_threads || dtype == f32 ? Level::quick : Level::full,
                  [=](Trial& trial) { subgroup_operations(trial, dtype, threads); });
}

}  // namespace giz::conformance
