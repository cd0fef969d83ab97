// The runtime's buffers: allocating, views and copies.
#include <algorithm>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/cases/word_steps.hpp"
#include "core/src/system/files.hpp"
#include "core/src/system/paths.hpp"

namespace giz::conformance {
namespace {

using enum DType;
using Kind = GpuError::Kind;

void overwrite(Data& whole, std::int64_t first, const Data& part) {
  std::ranges::copy(part.bytes(), whole.bytes().begin() + first * size_of(whole.dtype()));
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

void add_buffer_cases(Suite& suite) {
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
  suite.add("runtime/speed/transfer", Level::bench, transfer_speed);
}

}  // namespace giz::conformance
