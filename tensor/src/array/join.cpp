// A launch takes longer than a small part's copy, so on a GPU one kernel copies a whole batch of parts.
#include "tensor/src/array/join.hpp"

#include <functional>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/run.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/indexing.hpp"
#include "tensor/src/kernels/processor.hpp"

namespace giz::tensor {
namespace {

/// Each part is dense, and its rows go to the result's. It moves bits, and counts in items of `words` words.
struct JoinKernel {
  static constexpr int threads = 128, depth = 4, tile_items = threads * depth;

  DType word;
  int words;
  std::size_t parts;

  auto operator<=>(const JoinKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.concat.{}x{}.parts{}", name_of(word), words, parts); }

  [[nodiscard]] Program build(const Target& target) const {
    struct Part {
      Memory memory;
      Value first_tile, items, offset, column;
      Divisor row;
    };
    Builder k("concat", threads, target);
    const Memory result = k.output(word);
    const Value pitch = k.scalar(DType::i32);
    const auto number = [&] { return k.scalar(DType::i32); };
    std::vector<Part> all;
    while (all.size() < parts) all.push_back({k.input(word), number(), number(), number(), number(), {k, DType::i32}});

    const auto copy_tile = [&](const Part& part) {
      const Value first = (k.block() - part.first_tile) * tile_items + k.thread();
      std::vector<Value> held;
      for (int i = 0; i < depth; ++i) {
        const Value item = first + i * threads;
        held.push_back(part.memory.load_vector((part.offset + item) * words, words, item < part.items, 0));
      }
      for (int i = 0; const Value& value : held) {
        const Value item = first + i++ * threads, row = part.row.quotient(item);
        const Value place = row * (pitch - part.row.size()) + item + part.column;
        result.store_vector(place * words, value, item < part.items);
      }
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

/// A part, and where it starts along the axis.
struct Placed {
  const ArrayData* part;
  std::int64_t at;
};

/// The parts are dense and have elements.
void join_batch(const ArrayData& result, List<Placed> batch, std::size_t axis, std::size_t slots) {
  const std::int64_t element = size_of(result.dtype), slice = axes_between(result.shape, axis + 1).elements() * element;
  std::int64_t starts = result.alignment() | result.shape[axis] * slice;
  for (const auto& [part, at] : batch) starts |= part->alignment() | at * slice | part->shape[axis] * slice;
  const std::int64_t item = starts & -starts;
  const DType word = item >= 4 ? DType::u32 : item == 2 ? DType::bf16 : DType::u8;

  std::vector<Buffer> buffers = {result.buffer};
  std::vector<Scalar> scalars = {result.shape[axis] * slice / item};
  buffers.reserve(slots + 1);
  scalars.reserve(7 * slots + 1);
  std::int64_t tiles = 0;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    // A slot to spare holds the last part again, and gets no tile.
    const auto& [part, at] = batch[std::min(slot, batch.size() - 1)];
    const std::int64_t items = slot < batch.size() ? part->shape.elements() * element / item : 0;
    buffers.push_back(part->buffer);
    scalars.insert(scalars.end(), {tiles, items, part->offset * element / item, at * slice / item});
    Divisor::append_arguments(scalars, DType::i32, part->shape[axis] * slice / item);
    tiles += ceil_div(items, JoinKernel::tile_items);
  }
  const JoinKernel spec = {word, static_cast<int>(item / size_of(word)), slots};
  result.gpu.run(find_kernel(result.gpu, spec), tiles, JoinKernel::threads, buffers, scalars);
}

}  // namespace

void join_parts(const ArrayData& result, List<Array> parts, std::size_t axis) {
  constexpr std::size_t few_slots = 4, many_slots = 32;
  // Beside the copy of a larger part a launch is nothing.
  constexpr std::int64_t largest_bytes = 16 << 20;
  const Target& target = result.gpu.target();
  const std::int64_t element = size_of(result.dtype);
  const std::size_t slots = std::min(many_slots, max_inputs(result.gpu));
  const bool may_batch = !is_processor(target) && index_dtype(result.span() * element) == DType::i32;

  const auto copy_alone = [&](const Placed& placed) {
    copy_elements(narrowed(result, axis, placed.at, placed.part->shape[axis]), *placed.part);
  };
  std::vector<Placed> batch;
  std::int64_t at = 0, most_tiles = 0;
  const auto flush = [&] {
    if (batch.size() == 1) copy_alone(batch[0]);
    if (batch.size() > 1)
      join_batch(result, batch, axis, batch.size() <= few_slots ? std::min(few_slots, slots) : slots);
    batch.clear();
    most_tiles = 0;
  };
  for (const Array& array : parts) {
    const Placed placed = {&data_of(array), at};
    const ArrayData& part = *placed.part;
    at += part.shape[axis];
    const std::int64_t elements = part.shape.elements(), tiles = ceil_div(elements, JoinKernel::tile_items);
    if (elements == 0) continue;
    if (!may_batch || !part.dense() || elements * element > largest_bytes || tiles > target.max_blocks ||
        index_dtype((part.offset + elements) * element) != DType::i32) {
      copy_alone(placed);
      continue;
    }
    if (batch.size() == slots || most_tiles + tiles > target.max_blocks) flush();
    batch.push_back(placed);
    most_tiles += tiles;
  }
  flush();
}

}  // namespace giz::tensor
