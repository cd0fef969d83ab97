// The runtime's contract: memory, views, copies, ordering, recordings and faults.
#include <algorithm>
#include <cstdio>
#include <memory>
#include <thread>

#include "codegen/src/support/browser.hpp"
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/paths.hpp"

namespace giz::conformance {
namespace {

using enum DType;
using Kind = GpuError::Kind;

constexpr int threads = 64;
constexpr std::int64_t ragged = 1000;

/// to = from * 3 + addend on u32 words. Such steps do not commute, so a result shows their order.
void step(const Gpu& gpu, const Buffer& to, const Buffer& from, std::uint32_t addend) {
  const Kernel kernel = gpu.compile("runtime/step", [] {
    Builder k("step", threads);
    const Memory out = k.output(u32), in = k.input(u32);
    const Value added = k.scalar(u32), count = k.scalar(i32), i = k.global_index();
    k.when(i < count, [&] { out.store(i, in.load(i) * 3 + added); });
    return k.finish();
  });
  gpu.run(kernel, ceil_div(to.count(), threads), threads, {to, from}, {addend, to.count()});
}

Data stepped(Data words, std::initializer_list<std::uint32_t> addends) {
  for (const std::uint32_t addend : addends)
    for (std::int64_t at = 0; at < words.size(); ++at) words.set_bits(at, words.bits(at) * 3 + addend);
  return words;
}

/// Adds 1 to the first word, after enough steps that the host runs ahead of a device with a real queue.
void slow_increment(Trial& trial, const Buffer& word) {
  const Kernel kernel = trial.gpu().compile("runtime/slow_increment", [] {
    Builder k("slow_increment", 1);
    const Memory out = k.output(u32);
    const Value rounds = k.scalar(i32), zero = k.scalar(u32);
    const Variable noise = k.variable(zero);
    k.loop(0, rounds, 1, [&](Value) { noise.set((noise * 1664525 + 1013904223) ^ (noise >> 7)); });
    const Value at = noise & zero;
    out.store(at, out.load(at) + 1);
    return k.finish();
  });
  trial.gpu().run(kernel, 1, 1, {word}, {trial.thorough() ? 200'000 : 20'000, 0});
}

void overwrite(Data& whole, std::int64_t first, const Data& part) {
  std::ranges::copy(part.bytes(), whole.bytes().begin() + first * size_of(whole.dtype()));
}

void expect_holds(Trial& trial, std::string_view what, const Buffer& buffer, const Data& want) {
  trial.expect_bits(what, download(trial.gpu(), buffer, want.dtype()), want);
}

void round_trip(Trial& trial) {
  // The largest takes several pieces of any staging memory.
  for (const std::int64_t bytes : {0, 1, 3, 255, 256, 4099, trial.thorough() ? (40 << 20) + 5 : (1 << 20) + 5}) {
    const Data data(u8, trial.random().bits(i64, bytes / 8 + 1).bytes());
    const Data part = data.slice(0, bytes);
    expect_holds(trial, formatted("{} bytes", bytes), upload(trial.gpu(), part), part);
  }
}

void partial_copies(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  Data want = trial.random().bits(u8, 64);
  const Buffer buffer = upload(gpu, want);
  for (const auto& [at, size] : {std::pair{0, 25}, {0, 24}, {1, 2}, {7, 33}, {63, 1}}) {
    const Data part = trial.random().bits(u8, size);
    gpu.write_bytes(buffer, part.bytes(), at);
    overwrite(want, at, part);
    expect_holds(trial, formatted("the buffer after {} bytes were written at {}", size, at), buffer, want);
    trial.expect_bits(formatted("{} bytes read at {}", size, at), {u8, gpu.download_bytes(buffer, size, at)}, part);
  }
}

void separate_buffers(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  std::vector<Buffer> buffers = gpu.slab({4, 1000, 0, 256, 70'000});
  for (const std::int64_t bytes : {4, 252, 260, 3 << 20, 4}) buffers.push_back(gpu.bytes(bytes));
  std::vector<Data> contents;
  for (const Buffer& buffer : buffers) {
    contents.push_back(trial.random().bits(u32, buffer.count()));
    gpu.write_bytes(buffer, contents.back().bytes());
  }
  for (std::size_t at = 0; at < buffers.size(); ++at)
    expect_holds(trial, formatted("buffer {}", at), buffers[at], contents[at]);
}

void memory_figures(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const DeviceMemory memory = gpu.memory();
  trial.expect(memory.free > 0 && memory.free <= memory.total, "some free memory, and no more than the total");
  const std::int64_t before = gpu.used();
  gpu.reset_peak();
  static_cast<void>(gpu.bytes(1001));
  trial.expect(gpu.used() == before && gpu.peak() == before + 1001, "a dropped buffer to count in the peak alone");
  trial.expect(!gpu.fits(memory.total + 1), "more than the total not to fit");
  trial.expect_error(Kind::memory, "", [&] { static_cast<void>(gpu.bytes(std::int64_t{1} << 50)); });
  const Data data = trial.random().bits(u32, ragged);
  expect_holds(trial, "a buffer made after the refusal", upload(gpu, data), data);
}

void views_in_kernels(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  Data want = trial.random().bits(u32, 4 * ragged);
  const Buffer whole = upload(gpu, want);
  const Buffer from = whole.view(4 * 3, 4 * ragged), to = whole.view(4 * 2000, 4 * 1500).view(4 * 77, 4 * ragged);
  step(gpu, to, from, 5);
  overwrite(want, 2077, stepped(want.slice(3, ragged), {5}));
  expect_holds(trial, "the whole buffer", whole, want);
  expect_holds(trial, "the view", to, want.slice(2077, ragged));
}

void narrow_views(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  for (const DType dtype : {u8, bf16, f32, i64}) {
    constexpr std::int64_t rows = 5, length = 13, from_row = 17, from_offset = 3, to_row = 19, to_offset = 1;
    const Data source = trial.random().bits(dtype, 100);
    Data want = trial.random().bits(dtype, 100);
    const Buffer to = upload(gpu, want);
    const std::int64_t size = size_of(dtype);
    gpu.copy_rows(dtype, to.view(size, 99 * size), upload(gpu, source).view(3 * size, 97 * size), rows, length,
                  from_row, from_offset, to_row, to_offset);
    for (std::int64_t row = 0; row < rows; ++row)
      overwrite(want, 1 + row * to_row + to_offset, source.slice(3 + row * from_row + from_offset, length));
    expect_holds(trial, formatted("rows of {}", name_of(dtype)), to, want);
  }
}

void zeroing(Trial& trial) {
  Data want = trial.random().bits(u32, ragged);
  const Buffer buffer = upload(trial.gpu(), want);
  trial.gpu().zero(buffer, 3, 901);
  overwrite(want, 3, Data(u32, 901));
  expect_holds(trial, "the buffer", buffer, want);
}

void pinned_copies(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Data first = trial.random().bits(u32, ragged), second = trial.random().bits(u32, ragged);
  const Buffer target = upload(gpu, first), before = gpu.buffer(ragged), after = gpu.buffer(ragged);
  slow_increment(trial, upload(gpu, Data(u32, 1)));
  step(gpu, before, target, 1);
  {
    const Pinned dropped = gpu.pinned(4 * ragged + 12);
    std::ranges::copy(second.bytes(), dropped.data().begin() + 12);
    gpu.copy_ahead(target, dropped, 12);
  }
  const Pinned next = gpu.pinned(4 * ragged + 12);
  std::ranges::fill(next.data(), std::byte{0xFF});
  gpu.await_copies();
  step(gpu, after, target, 2);
  gpu.read_into(after, next, 4);
  const Data arrived(u32, std::vector<std::byte>(next.data().begin(), next.data().end()));
  trial.expect_bits("what the kernel after the copy read", arrived.slice(1, ragged), stepped(second, {2}));
  expect_holds(trial, "what the kernel before the copy read", before, stepped(first, {1}));
}

void file_reads(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Data contents = trial.random().bits(u8, 300'000);
  std::filesystem::path path;
  try {
    path = core::write_temporary_file(
        "", {reinterpret_cast<const char*>(contents.bytes().data()), contents.bytes().size()});
  } catch (const GpuError&) {
    trial.need(false, "room for a temporary file");
  }
  const core::Descriptor file(core::open_for_reading(path));
  std::error_code ignored;
  core::remove_file(path, ignored);

  expect_holds(trial, "upload_file", gpu.upload_file(file.get(), 7, 250'001), contents.slice(7, 250'001));
  Data want = trial.random().bits(u8, 5000);
  const Buffer buffer = upload(gpu, want);
  gpu.read_files(file.get(), {{buffer, 1, 299'000, 1000}, {buffer, 2001, 13, 777}});
  overwrite(want, 1, contents.slice(299'000, 1000));
  overwrite(want, 2001, contents.slice(13, 777));
  expect_holds(trial, "read_files", buffer, want);
}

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

void far_offsets(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  constexpr std::int64_t far = (std::int64_t{1} << 32) + 256, bytes = far + 256;
  trial.need(!trial.dry() && trial.target().max_buffer_bytes >= bytes && gpu.fits(2 * bytes), "8 GiB of free memory");
  const Kernel kernel = gpu.compile("runtime/far_offsets", [] {
    Builder k("far_offsets", 1);
    const Memory words = k.output(u32), as_bytes = k.input(u8);
    const Value word = k.scalar(i32), byte = k.scalar(i64);
    words.store(word, cast(as_bytes.load(byte), u32) + 1);
    return k.finish();
  });
  {
    const Buffer buffer = gpu.bytes(bytes), start = buffer.view(256, 8), end = buffer.view(far, 8);
    gpu.write_bytes(start, Data::of(u32, {1, 2}).bytes());
    gpu.write_bytes(end, Data::of(u32, {41, 0}).bytes());
    gpu.run(kernel, 1, 1, {buffer, buffer}, {far / 4 + 1, far});
    expect_holds(trial, "the words past 4 GiB", end, Data::of(u32, {41, 42}));
    expect_holds(trial, "the words 4 GiB before them", start, Data::of(u32, {1, 2}));
  }
  gpu.trim();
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

void transfer_speed(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Data data = trial.random().bits(i64, 16 << 20);
  const std::int64_t bytes = std::ssize(data.bytes());
  const Buffer buffer = upload(gpu, data), other = gpu.bytes(bytes);
  const Pinned pinned = gpu.pinned(bytes);
  gpu.read_into(buffer, pinned, 0);
  gpu.copy_ahead(other, pinned, 0);
  expect_holds(trial, "the bytes after three transfers", other, data);
  const auto measure = [&](std::string label, Work work) {
    trial.measure(
        {.work = std::move(work), .bytes = static_cast<double>(bytes), .label = std::move(label), .is_transfer = true});
  };
  measure("write", [&] { gpu.write_bytes(buffer, data.bytes()); });
  measure("copy_ahead", [&] { gpu.copy_ahead(buffer, pinned, 0); });
  measure("read_into", [&] { gpu.read_into(buffer, pinned, 0); });
}

}  // namespace

void add_runtime_cases(Suite& suite) {
  suite.add("runtime/memory/separate", Level::quick, separate_buffers);
  suite.add("runtime/memory/figures", Level::quick, memory_figures);
  suite.add("runtime/memory/far_offsets", Level::full, far_offsets);
  suite.add("runtime/copy/round_trip", Level::quick, round_trip);
  suite.add("runtime/copy/partial", Level::quick, partial_copies);
  suite.add("runtime/copy/pinned", Level::quick, pinned_copies);
  suite.add("runtime/copy/files", Level::quick, file_reads);
  suite.add("runtime/copy/zero", Level::quick, zeroing);
  suite.add("runtime/view/kernels", Level::quick, views_in_kernels);
  suite.add("runtime/view/copy_rows", Level::quick, narrow_views);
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
  suite.add("runtime/speed/transfer", Level::bench, transfer_speed);
}

}  // namespace giz::conformance
