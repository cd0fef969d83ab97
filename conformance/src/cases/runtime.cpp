// The runtime's work: launches, their order, recordings and faults.
#include <algorithm>
#include <thread>

#include "codegen/src/support/browser.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/cases/word_steps.hpp"

namespace giz::conformance {
namespace {

using enum DType;
using Kind = GpuError::Kind;

void kernels_in_order(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  Data want = trial.random().bits(u32, ragged);
  Buffer newest = upload(gpu, want);
  // Each result lands in memory that an earlier one has just left.
  for (std::uint32_t round = 0; round < 40; ++round) {
    const Buffer next = gpu.buffer(ragged);
    step(gpu, next, newest, round);
    newest = next;
    want = stepped(want, {round});
  }
  expect_holds(trial, "the end of the chain", newest, want);
}

void copies_in_order(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Buffer word = upload(gpu, Data::of(u32, {10})), copy = gpu.buffer(1);
  slow_increment(trial, word);
  step(gpu, copy, word, 0);
  Data host = Data::of(u32, {20});
  gpu.write_bytes(word, host.bytes());
  host.set_number(0, 99);
  slow_increment(trial, word);
  expect_holds(trial, "a word after a kernel, a write and a kernel", word, Data::of(u32, {21}));
  expect_holds(trial, "what a kernel read before the write", copy, Data::of(u32, {33}));

  slow_increment(trial, upload(gpu, host));
  const Buffer reused = upload(gpu, Data::of(u32, {7}));
  gpu.sync();
  expect_holds(trial, "an upload into memory that was dropped with work pending", reused, Data::of(u32, {7}));
}

void queues_in_order(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Buffer word = upload(gpu, Data::of(u32, {10})), copy = gpu.buffer(1);
  const Queue side = gpu.new_queue();
  const auto there_and_back = [&] {
    slow_increment(trial, word);
    {
      const OnQueue scope(side);
      step(gpu, copy, word, 0);
      slow_increment(trial, copy);
    }
    step(gpu, word, copy, 1);
  };
  there_and_back();
  expect_holds(trial, "a word that has been through another queue", word, Data::of(u32, {103}));
  const Recording recording = gpu.record(there_and_back);
  const OnQueue scope(side);
  gpu.replay(recording);
  expect_holds(trial, "the same in a recording", word, Data::of(u32, {8473}));
}

void early_start(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Kernel kernel = gpu.compile("runtime/early", [] {
    Builder k("early", threads);
    const Memory out = k.output(u32), in = k.input(u32), weights = k.early_input(u32);
    const Value i = k.global_index(), weight = weights.load(i);
    k.await_grid();
    out.store(i, in.load(k.blocks() * threads - 1 - i) * 3 + weight);
    return k.finish();
  });
  constexpr std::int64_t blocks = 9, count = blocks * threads;
  Data want = trial.random().bits(u32, count), weights = trial.random().bits(u32, count);
  Buffer from = upload(gpu, want), to = gpu.buffer(count);
  const Buffer on_device = upload(gpu, weights);
  for (int round = 0; round < 12; ++round) {
    // Now and then the kernel before writes the early input, and the core must hold the next one back.
    if (round % 4 == 1) {
      slow_increment(trial, on_device);
      weights.set_bits(0, weights.bits(0) + 1);
    }
    gpu.run(kernel, blocks, threads, {to, from, on_device});
    std::swap(to, from);
    const Data last = want;
    for (std::int64_t at = 0; at < count; ++at) want.set_bits(at, last.bits(count - 1 - at) * 3 + weights.bits(at));
  }
  expect_holds(trial, "the end of the chain", from, want);
}

void several_threads(Trial& trial) {
  trial.need(!in_browser, "threads");
  const Gpu& gpu = trial.gpu();
  struct Job {
    Data input, result = {};
    std::string error = {};
  };
  std::vector<Job> jobs;
  std::vector<std::thread> workers;
  std::generate_n(std::back_inserter(jobs), 4, [&] { return Job{trial.random().bits(u32, ragged)}; });
  workers.reserve(jobs.size());
  for (Job& job : jobs) {
    workers.emplace_back([&gpu, &job] {
      try {
        const Buffer buffer = upload(gpu, job.input);
        for (const std::uint32_t addend : {1U, 2U, 3U}) step(gpu, buffer, buffer, addend);
        job.result = download(gpu, buffer, u32);
      } catch (const std::exception& error) {
        job.error = error.what();
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
  for (const Job& job : jobs) {
    if (!job.error.empty()) trial.fail(job.error);
    trial.expect_bits("a thread's result", job.result, stepped(job.input, {1, 2, 3}));
  }
}

void replays(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Data start = trial.random().bits(u32, ragged), next = trial.random().bits(u32, ragged);
  const Buffer state = gpu.buffer(ragged + 5).view(20, 4 * ragged);
  gpu.write_bytes(state, start.bytes());
  const Recording recording = gpu.record([&] {
    const Buffer temporary = gpu.buffer(ragged);
    step(gpu, temporary, state, 1);
    step(gpu, state, temporary, 2);
  });
  expect_holds(trial, "the state after recording", state, stepped(start, {1, 2}));

  const Buffer bystander = upload(gpu, start);
  gpu.write_bytes(state, next.bytes());
  gpu.replay(recording);
  step(gpu, state, state, 7);
  gpu.replay(recording);
  expect_holds(trial, "the state after two replays", state, stepped(next, {1, 2, 7, 1, 2}));
  expect_holds(trial, "a buffer made after recording", bystander, start);

  gpu.release(recording);
  trial.expect_error(Kind::usage, "", [&] { gpu.replay(recording); });
}

void recorded_uploads(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Data constants = trial.random().bits(u32, ragged);
  const Buffer result = gpu.buffer(ragged);
  const Recording recording = gpu.record([&] { step(gpu, result, upload(gpu, constants), 4); });
  const Buffer bystander = upload(gpu, trial.random().bits(u32, ragged));
  gpu.zero(result, 0, ragged);
  gpu.replay(recording);
  expect_holds(trial, "the replayed result", result, stepped(constants, {4}));

  trial.expect_error(Kind::usage, "download", [&] {
    gpu.record([&] {
      step(gpu, result, result, 9);
      static_cast<void>(gpu.download(result));
    });
  });
  expect_holds(trial, "the result after a recording that threw", result, stepped(constants, {4}));
}

void requirements(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Kernel kernel = gpu.compile("runtime/require", [] {
    Builder k("require", threads);
    const Memory out = k.output(i32);
    const Value culprit = k.scalar(i32), i = k.global_index();
    k.require(i >= 0, "never said");
    k.require(i != culprit, "the planted failure");
    out.store(i, i + culprit);
    return k.finish();
  });
  const Buffer out = gpu.buffer(3 * threads);
  const auto run = [&](int culprit) { gpu.run(kernel, 3, threads, {out}, {culprit}); };
  run(-1);
  gpu.sync();
  run(150);
  trial.expect_error(Kind::fault, "the planted failure", [&] { gpu.sync(); });
  trial.expect(download(gpu, out, i32).number(150) == 300, "the thread that failed to go on");

  const Recording recording = gpu.record([&] { run(0); });
  trial.expect_error(Kind::fault, "the planted failure", [&] { gpu.sync(); });
  gpu.replay(recording);
  trial.expect_error(Kind::fault, "the planted failure", [&] { static_cast<void>(gpu.download(out)); });
}

void many_blocks(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  // More than one axis of a grid holds on some drivers.
  constexpr std::int64_t blocks = 70'001;
  trial.need(trial.target().max_blocks >= blocks, "70,001 workgroups in a run (Target::max_blocks)");
  const Kernel kernel = gpu.compile("runtime/many_blocks", [] {
    Builder k("many_blocks", 1);
    k.output(i32).store(k.block(), k.blocks() - k.block());
    return k.finish();
  });
  const Buffer out = gpu.buffer(blocks);
  gpu.run(kernel, blocks, 1, {out});
  gpu.run(kernel, 0, 1, {out});
  Data want(i32, blocks);
  for (std::int64_t at = 0; at < blocks; ++at) want.set_bits(at, static_cast<std::uint64_t>(blocks - at));
  expect_holds(trial, "each workgroup's number", out, want);
}

void launch_speed(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Data start = trial.random().bits(u32, threads);
  const Buffer state = upload(gpu, start);
  Data want = stepped(start, {1});
  step(gpu, state, state, 1);
  const Recording hundred = gpu.record([&] {
    for (int round = 0; round < 100; ++round) {
      step(gpu, state, state, 1);
      want = stepped(want, {1});
    }
  });
  expect_holds(trial, "the state", state, want);
  trial.measure({.work = [&] { step(gpu, state, state, 1); }, .label = "one_kernel"});
  trial.measure({.work = [&] { gpu.replay(hundred); }, .label = "replay_of_100"});
  trial.measure({.work = [&] { static_cast<void>(gpu.download(state, 1)); }, .label = "one_word_back"});
}

}  // namespace

void add_runtime_cases(Suite& suite) {
  suite.add("runtime/order/kernels", Level::quick, kernels_in_order);
  suite.add("runtime/order/copies", Level::quick, copies_in_order);
  suite.add("runtime/order/queues", Level::quick, queues_in_order);
  suite.add("runtime/order/early_start", Level::quick, early_start);
  suite.add("runtime/order/threads", Level::quick, several_threads);
  suite.add("runtime/launch/many_blocks", Level::quick, many_blocks);
  suite.add("runtime/launch/require", Level::quick, requirements);
  suite.add("runtime/recording/replays", Level::quick, replays);
  suite.add("runtime/recording/uploads", Level::quick, recorded_uploads);
  suite.add("runtime/speed/launch", Level::bench, launch_speed);
}

}  // namespace giz::conformance
