// A launch takes longer than a small part's copy, so on a GPU one kernel copies a whole batch of parts.
#include "tensor/src/array/join.hpp"

#include <functional>
#include <utility>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor {
namespace {

/// Each part's rows go to the result's. It moves bits, and counts in items of `words` words.
struct JoinKernel {
  static constexpr int threads = 128;

  DType word;
  int words;
  std::size_t parts;

  auto operator<=>(const JoinKernel&) const = default;
  [[nodiscard]] int depth() const { return words * size_of(word) < 4 ? 8 : 4; }
  [[nodiscard]] int tile_items() const { return threads * depth(); }
  [[nodiscard]] std::string key() const { return formatted("giz.concat.{}x{}.parts{}", name_of(word), words, parts); }

  [[nodiscard]] Program build(const Target& target) const {
    struct Part {
      Memory memory;
      Value first_tile, items, offset, pitch, column;
      Divisor row;
    };
    Builder k("concat", threads, target);
    const Memory result = k.output(word);
    const Value pitch = k.scalar(DType::i32);
    const auto number = [&] { return k.scalar(DType::i32); };
    std::vector<Part> all;
    while (all.size() < parts)
      all.push_back({k.input(word), number(), number(), number(), number(), number(), {k, DType::i32}});

    const auto copy_tile = [&](const Part& part) {
      struct Item {
        Value exists, bits, place;
      };
      const Value first = (k.block() - part.first_tile) * tile_items() + k.thread();
      std::vector<Item> held;
      for (int i = 0; i < depth(); ++i) {
        const Value item = first + i * threads, exists = item < part.items, row = part.row.quotient(item);
        const Value column = item - row * part.row.size();
        held.push_back({exists,
                        part.memory.load_vector((part.offset + row * part.pitch + column) * words, words, exists, 0),
                        row * pitch + part.column + column});
      }
      for (const Item& item : held) result.store_vector(item.place * words, item.bits, item.exists);
    };
    // A workgroup finds its part by bisection.
    const std::function<void(std::size_t, std::size_t)> choose = [&](std::size_t first, std::size_t last) {
      if (last - first == 1) return copy_tile(all[first]);
      const std::size_t middle = (first + last) / 2;
      k.when(k.block() < all[middle].first_tile, [&] { choose(first, middle); }, [&] { choose(middle, last); });
    };
    k.await_grid();
    choose(0, parts);
    return k.finish();
  }
};

/// A part, where it starts along the axis, and the step between its rows.
struct Placed {
  const ArrayData* part;
  std::int64_t at, pitch;
};

/// Nothing unless the part is rows of adjacent elements, which step evenly.
std::optional<std::int64_t> pitch_of(const ArrayData& part, std::size_t axis) {
  const std::optional<std::int64_t> step = merged_stride(part.shape, part.strides, axis, part.shape.size());
  const bool are_adjacent = step == 1 || axes_between(part.shape, axis).elements() == 1;
  return are_adjacent ? merged_stride(part.shape, part.strides, 0, axis) : std::nullopt;
}

/// The parts have elements.
void join_batch(const ArrayData& result, List<Placed> batch, std::size_t axis, std::size_t slots) {
  const std::int64_t element = size_of(result.dtype), slice = axes_between(result.shape, axis + 1).elements() * element;
  std::int64_t starts = result.alignment() | result.shape[axis] * slice;
  for (const auto& [part, at, pitch] : batch)
    starts |= part->alignment() | at * slice | part->shape[axis] * slice | pitch * element;
  const std::int64_t item = starts & -starts;
  const DType word = item >= 4 ? DType::u32 : item == 2 ? DType::bf16 : DType::u8;
  const JoinKernel spec = {word, static_cast<int>(item / size_of(word)), slots};

  std::vector<Buffer> buffers = {result.buffer};
  std::vector<Scalar> scalars = {result.shape[axis] * slice / item};
  buffers.reserve(slots + 1);
  scalars.reserve(8 * slots + 1);
  std::int64_t tiles = 0;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    // A slot to spare holds the last part again, and gets no tile.
    const auto& [part, at, pitch] = batch[std::min(slot, batch.size() - 1)];
    const std::int64_t items = slot < batch.size() ? part->shape.elements() * element / item : 0;
    buffers.push_back(part->buffer);
    scalars.insert(scalars.end(),
                   {tiles, items, part->offset * element / item, pitch * element / item, at * slice / item});
    Divisor::append_arguments(scalars, DType::i32, part->shape[axis] * slice / item);
    tiles += ceil_div(items, spec.tile_items());
  }
  result.gpu.run(find_kernel(result.gpu, spec), tiles, JoinKernel::threads, buffers, scalars);
}

}  // namespace

void join_parts(const ArrayData& result, List<Array> parts, std::size_t axis) {
  // A kernel has code for each slot, so there are kernels of three sizes.
  constexpr std::size_t few_slots = 4, some_slots = 16, many_slots = 64;
  // Beside the copy of a larger part a launch is nothing.
  constexpr std::int64_t largest_bytes = 16 << 20;
  const Target& target = result.gpu.target();
  const std::int64_t element = size_of(result.dtype);
  const std::size_t slots = std::min(many_slots, static_cast<std::size_t>(target.max_buffers) - 1);
  const bool may_batch = !target.is_processor() && index_dtype(result.span() * element) == DType::i32;

  const auto copy_alone = [&](const ArrayData& part, std::int64_t at) {
    copy_elements(narrowed(result, axis, at, part.shape[axis]), part);
  };
  std::vector<Placed> batch;
  std::int64_t at = 0, most_tiles = 0;
  const auto flush = [&] {
    const std::size_t size = batch.size() <= few_slots    ? few_slots
                             : batch.size() <= some_slots ? some_slots
                                                          : many_slots;
    if (batch.size() == 1) copy_alone(*batch[0].part, batch[0].at);
    if (batch.size() > 1) join_batch(result, batch, axis, std::min(size, slots));
    batch.clear();
    most_tiles = 0;
  };
  for (const Array& array : parts) {
    const ArrayData& part = data_of(array);
    const std::int64_t start = std::exchange(at, at + part.shape[axis]);
    const std::int64_t elements = part.shape.elements(), tiles = ceil_div(elements, JoinKernel::threads);
    if (elements == 0) continue;
    const std::optional<std::int64_t> pitch = pitch_of(part, axis);
    if (!may_batch || !pitch || elements * element > largest_bytes || tiles > target.max_blocks ||
        index_dtype((part.offset + part.span()) * element) != DType::i32) {
      copy_alone(part, start);
      continue;
    }
    if (batch.size() == slots || most_tiles + tiles > target.max_blocks) flush();
    batch.push_back({&part, start, *pitch});
    most_tiles += tiles;
  }
  flush();
}

}  // namespace giz::tensor
