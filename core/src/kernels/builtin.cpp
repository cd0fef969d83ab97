// Also Gpu::zero and Gpu::copy_rows.
#include "core/src/kernels/builtin.hpp"

#include <bit>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "core/src/kernels/compile.hpp"
#include "core/src/kernels/launch.hpp"
#include "core/src/memory/buffers.hpp"

namespace giz {

using detail::Handles;

namespace core {
namespace {

constexpr std::int64_t widest_access = 16;

/// How `units` accesses are spread over the device: each workgroup takes runs of them in turn.
struct Sweep {
  /// `reach` is above every index that the kernel computes for its memory.
  Sweep(const Target& target, std::int64_t units, std::int64_t reach)
      : threads(target.is_processor() ? 1 : std::min(256, target.max_threads)),
        run_length(threads == 1 ? 8192 : 2 * threads),
        blocks(std::clamp<std::int64_t>(ceil_div(units, run_length), 1, target.max_blocks)),
        index(reach < (1 << 29) ? DType::i32 : DType::i64) {}

  template <class F>
  void each_unit(Builder& k, const Value& units, F body) const {
    k.await_grid();
    k.loop(cast(k.block(), index) * run_length, units, cast(k.blocks(), index) * run_length, [&](Value first) {
      k.loop(first + cast(k.thread(), index), min(first + run_length, units), threads, body);
    });
  }

  int threads;
  std::int64_t run_length, blocks;
  DType index;
};

/// A key of a few short words, with no allocation.
class Key {
 public:
  Key(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) size_ += word.copy(text_ + size_, sizeof text_ - size_);
  }
  operator std::string_view() const { return {text_, size_}; }

 private:
  char text_[48] = {};
  std::size_t size_ = 0;
};

template <class F>
SharedKernel builtin(Device& device, std::string_view key, F make, Counted counted = Counted::yes) {
  return compile(device, key, detail::Callback<Program()>::of(make), counted);
}

/// Rows of bytes in two buffers that start with their first rows.
struct Rows {
  std::int64_t count = 1, bytes = 0, to_pitch = 0, from_pitch = 0;
};

Program copy_program(const Sweep& sweep, std::int64_t width, bool has_rows) {
  const DType dtype = width < 4 ? DType::u8 : DType::u32;
  const auto elements = static_cast<int>(width / size_of(dtype));
  Builder k("copy_rows", sweep.threads);
  const Memory to = k.output(dtype), from = k.input(dtype);
  const Value units = k.scalar(sweep.index), row_units = k.scalar(sweep.index);
  const Value to_gap = k.scalar(sweep.index), from_gap = k.scalar(sweep.index);
  sweep.each_unit(k, units, [&](Value unit) {
    const Value row = has_rows ? unit / row_units : unit;
    const auto place = [&](const Value& gap) { return (has_rows ? unit + row * gap : unit) * elements; };
    to.store(place(to_gap), elements == 1 ? from.load(place(from_gap)) : from.load_vector(place(from_gap), elements));
  });
  return k.finish();
}

void copy(Device& device, const Buffer& to, const Buffer& from, Rows rows, Counted counted = Counted::yes) {
  if (rows.count == 1 || (rows.to_pitch == rows.bytes && rows.from_pitch == rows.bytes))
    rows = {.bytes = rows.count * rows.bytes};
  const std::uint64_t starts = Handles::place(to).address | Handles::place(from).address | widest_access;
  // A long run with a ragged end is worth a second launch.
  if (const std::int64_t tail = rows.bytes % widest_access;
      rows.count == 1 && tail > 0 && rows.bytes > (1 << 20) && starts % widest_access == 0) {
    const std::int64_t body = rows.bytes - tail;
    copy(device, to.view(0, body), from.view(0, body), {.bytes = body}, counted);
    return copy(device, to.view(body, tail), from.view(body, tail), {.bytes = tail}, counted);
  }

  const int shift = std::countr_zero(starts | static_cast<std::uint64_t>(rows.bytes | rows.to_pitch | rows.from_pitch));
  const std::int64_t row_units = rows.bytes >> shift, units = rows.count * row_units;
  const Sweep sweep(device.backend.target(), units, std::max(to.bytes(), from.bytes()));
  constexpr std::string_view widths[] = {"1.", "2.", "4.", "8.", "16."};
  const bool has_rows = rows.count > 1;
  const std::string_view name = counted == Counted::no ? "giz.save." : has_rows ? "giz.copy_rows." : "giz.copy.";
  const auto make = [&] { return copy_program(sweep, 1 << shift, has_rows); };
  const SharedKernel kernel = builtin(device, Key{name, widths[shift], name_of(sweep.index)}, make, counted);
  run(device, *kernel, sweep.blocks, sweep.threads, {to.untyped(), from.untyped()},
      {units, row_units, (rows.to_pitch >> shift) - row_units, (rows.from_pitch >> shift) - row_units});
}

/// Whole vectors from element `head`, and single elements before and after them.
Program zero_program(const Sweep& sweep, DType dtype) {
  const auto elements = static_cast<int>(widest_access / size_of(dtype));
  Builder k("zero", sweep.threads);
  const Memory out = k.output(dtype);
  const Value count = k.scalar(sweep.index), head = k.scalar(sweep.index), vectors = k.scalar(sweep.index);
  const Value zero = k.constant(dtype, 0), thread = cast(k.thread(), sweep.index);
  sweep.each_unit(k, vectors, [&](Value unit) { out.store(head + unit * elements, splat(zero, elements)); });
  k.when(k.block() == 0, [&] {
    const auto clear = [&](Value at) { out.store(at, zero); };
    k.loop(thread, head, sweep.threads, clear);
    k.loop(head + vectors * elements + thread, count, sweep.threads, clear);
  });
  return k.finish();
}

/// The bytes from the start of the first row to the end of the last.
Buffer extent_of_rows(const Buffer& buffer, const Argument& argument, DType dtype, std::int64_t outer, std::int64_t len,
                      std::int64_t row, std::int64_t offset) {
  const std::int64_t size = size_of(dtype), extent = saturated(outer - 1, row, len);
  argument.require_within(offset, extent, buffer.bytes() / size, "elements");
  return buffer.view(offset * size, extent * size);
}

}  // namespace

void copy_bytes(Device& device, const Buffer& to, const Buffer& from) {
  if (to.bytes() > 0) copy(device, to, from, {.bytes = to.bytes()}, Counted::no);
}

void zero_bytes(Device& device, const Buffer& buffer) {
  const Place place = Handles::place(buffer);
  if (place.bytes() == 0) return;
  const auto misalignment = static_cast<std::int64_t>(place.address % widest_access);
  const DType dtype = (misalignment | place.bytes()) % 4 == 0 ? DType::u32 : DType::u8;
  const std::int64_t head = std::min(place.bytes(), (widest_access - misalignment) % widest_access);
  const std::int64_t vectors = (place.bytes() - head) / widest_access;
  const Sweep sweep(device.backend.target(), vectors, place.bytes());
  const SharedKernel kernel = builtin(device, Key{"giz.zero.", name_of(dtype), ".", name_of(sweep.index)},
                                      [&] { return zero_program(sweep, dtype); });
  run(device, *kernel, sweep.blocks, sweep.threads, {buffer.untyped()},
      {place.bytes() / size_of(dtype), head / size_of(dtype), vectors});
}

SharedKernel word_mover(Device& device) {
  const auto make = [] {
    Builder k("move_word", 1);
    const Memory to = k.output(DType::u32), from = k.output(DType::u32);
    to.store(0, from.load(0));
    from.store(0, 0);
    return k.finish();
  };
  return builtin(device, "giz.move_word", make, Counted::no);
}

void occupy(Device& device, const Buffer& word, std::int64_t nanoseconds) {
  const auto make = [] {
    Builder k("occupy", 1);
    const Memory out = k.output(DType::u32);
    const Value steps = k.scalar(DType::u32);
    const Variable chain = k.variable(steps);
    k.loop(0, steps, 1, [&](Value step) { chain.set(chain * chain + step); });
    out.store(0, chain);
    return k.finish();
  };
  // Each step waits for the last one's multiply, which takes a GPU at least four cycles.
  constexpr std::int64_t nanoseconds_per_step = 2;
  run(device, *builtin(device, "giz.occupy", make, Counted::no), 1, 1, {word}, {nanoseconds / nanoseconds_per_step});
}

void read_through(Device& device, const Buffer& buffer, const Buffer& word) {
  constexpr int elements = widest_access / 4;
  const std::int64_t vectors = buffer.bytes() / widest_access;
  const Sweep sweep(device.backend.target(), vectors, buffer.bytes());
  const auto make = [&] {
    Builder k("read_through", sweep.threads);
    const Memory out = k.output(DType::u32), in = k.input(DType::u32);
    const Value count = k.scalar(sweep.index), rare = k.scalar(DType::u32);
    const Variable mixed = k.variable(k.constant(DType::u32, 0));
    sweep.each_unit(k, count, [&](Value unit) {
      const Value words = in.load_vector(unit * elements, elements);
      for (int i = 0; i < elements; ++i) mixed.set(mixed ^ extract(words, i));
    });
    // No compiler can tell that this hardly ever happens, so the loads stay.
    k.when(mixed == rare, [&] { out.store(0, rare); });
    return k.finish();
  };
  run(device, *builtin(device, Key{"giz.read_through.", name_of(sweep.index)}, make, Counted::no), sweep.blocks,
      sweep.threads, {word, buffer}, {vectors, 0x9E3779B9U});
}

}  // namespace core

void Gpu::zero(const Buffer& buffer, std::int64_t first, std::int64_t count) const {
  core::Device& device = Handles::usable(*this, "zero");
  const core::Argument argument = {"zero", "buffer"};
  argument.require_within(first, count, Handles::place(device, buffer, argument).bytes() / 4, "words");
  const Buffer words = buffer.view(4 * first, 4 * count);
  note_overwritten(device, words);
  zero_bytes(device, words);
}

void Gpu::copy_rows(DType dtype, const Buffer& dst, const Buffer& src, std::int64_t outer, std::int64_t len,
                    std::int64_t src_row, std::int64_t src_off, std::int64_t dst_row, std::int64_t dst_off) const {
  core::Device& device = Handles::usable(*this, "copy_rows");
  const auto argument = [](std::string_view name) { return core::Argument{"copy_rows", name}; };
  const std::int64_t size = size_of(dtype);
  if (size == 0) argument("dtype").refuse(formatted("is {}, which is no DType", static_cast<int>(dtype)));
  static_cast<void>(Handles::place(device, dst, dtype, argument("dst")));
  static_cast<void>(Handles::place(device, src, dtype, argument("src")));
  for (const auto& [name, value] : {std::pair{"outer", outer},
                                    {"len", len},
                                    {"src_row", src_row},
                                    {"src_off", src_off},
                                    {"dst_row", dst_row},
                                    {"dst_off", dst_off}})
    argument(name).require_not_negative(value);
  if (outer == 0 || len == 0) return;
  if (outer == 1) src_row = dst_row = len;
  if (dst_row < len)
    argument("dst_row").refuse(formatted("is {}, so rows of {} would overwrite each other", dst_row, len));

  const Buffer to = core::extent_of_rows(dst, argument("dst"), dtype, outer, len, dst_row, dst_off);
  const Buffer from = core::extent_of_rows(src, argument("src"), dtype, outer, len, src_row, src_off);
  const std::int64_t bytes = len * size;
  if (!library::overlap(to, from)) return core::copy(device, to, from, {outer, bytes, dst_row * size, src_row * size});
  const Buffer between = make_buffer(device, outer * bytes, core::Purpose::scratch);
  core::copy(device, between, from, {outer, bytes, bytes, src_row * size});
  core::copy(device, to, between, {outer, bytes, dst_row * size, bytes});
}

}  // namespace giz
