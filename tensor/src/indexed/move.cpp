// The one kernel of gathers and scatters.
#include "tensor/src/indexed/move.hpp"

#include "codegen/src/support/text.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/walk.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz::tensor {
namespace {

using enum DType;

struct Wording {
  const char *operation, *problem;
};
constexpr Wording wordings[] = {{"embedding", "one of `ids` is negative, or past the last row of `table`"},
                                {"gather_rows", "one of `indices` is negative, or past the last row of `x`"},
                                {"take_along", "one of `indices` is negative, or past the end of the axis"},
                                {"take", "one of `indices` lies outside the axis"},
                                {"take_along_axis", "one of `indices` lies outside the axis"},
                                {"index", "an index lies outside its axis"},
                                {"assign_at", "one of `indices` is negative, or past the end of the axis"}};

/// The operands of the walk.
enum Side : std::uint8_t { direct_side, indexed_side, index_side };

/// It moves bits, so one kernel serves all dtypes whose items have one size.
struct MoveKernel {
  IndexedOperation operation;
  /// An item is `words` of these.
  DType word;
  int words, depth;
  DType index;
  std::size_t rank;
  /// The dtype of the indices.
  DType given;
  bool wraps;

  auto operator<=>(const MoveKernel&) const = default;
  [[nodiscard]] const Wording& wording() const { return wordings[static_cast<std::size_t>(operation)]; }
  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.{}x{}x{}.{}.rank{}.by_{}{}", wording().operation, name_of(word), words, depth,
                     name_of(index), rank, name_of(given), wraps ? ".wraps" : "");
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), Items::threads(target), target);
    const bool scatters = operation == IndexedOperation::assign_at;
    const Memory direct = scatters ? k.input(word) : k.output(word);
    const Memory indexed = scatters ? k.output(word) : k.input(word), indices = k.input(given);
    const Items items(k, target, index, rank);
    std::array<std::vector<Value>, 3> strides;
    for (std::vector<Value>& of_side : strides)
      while (of_side.size() < rank) of_side.push_back(k.scalar(index));
    const Value limit = k.scalar(index), axis_stride = k.scalar(index);

    k.await_grid();
    items.for_each_batch(depth, [&](const std::vector<Items::Item>& batch) {
      struct Move {
        Value stored, to = {}, bits = {}, is_valid = {};
      };
      std::vector<Move> moves;
      moves.reserve(batch.size());
      for (const auto& [place, exists] : batch)
        moves.push_back({indices.load(offset_of(place, strides[index_side]), exists, 0)});
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const auto& [place, exists] = batch[i];
        // An unsigned index that turns negative here is too large for any axis.
        const Value stored = cast(moves[i].stored, size_of(given) == 8 ? i64 : index),
                    size = cast(limit, stored.dtype());
        const Value chosen = wraps ? select(stored < 0, stored + size, stored) : stored;
        const Value is_valid = (chosen >= 0) & (chosen < size), here = offset_of(place, strides[direct_side]);
        const Value there = offset_of(place, strides[indexed_side]) + cast(chosen, index) * axis_stride;
        moves[i] = {stored, scatters ? there : here,
                    scatters ? direct.load_vector(here, words, exists, 0)
                             : indexed.load_vector(there, words, exists & is_valid, 0),
                    is_valid};
      }
      for (std::size_t i = 0; i < batch.size(); ++i) {
        k.require(moves[i].is_valid | !batch[i].exists, formatted("{}: {}", wording().operation, wording().problem));
        (scatters ? indexed : direct)
            .store_vector(moves[i].to, moves[i].bits, scatters ? batch[i].exists & moves[i].is_valid : batch[i].exists);
      }
    });
    return k.finish();
  }
};

/// The most bytes, up to the widest access, that lie together and aligned on both sides and share an index.
std::int64_t item_bytes(const Walk& walk, std::int64_t axis_stride) {
  const std::size_t last = walk.last();
  const std::int64_t element = size_of(walk.operand(direct_side).dtype);
  std::int64_t starts = (walk.size(last) | axis_stride) * element;
  for (const Side side : {direct_side, indexed_side}) {
    if (walk.stride(side, last) != 1) return element;
    starts |= walk.operand(side).alignment();
    for (std::size_t axis = 0; axis < last; ++axis) starts |= walk.stride(side, axis) * element;
  }
  return walk.stride(index_side, last) == 0 ? starts & -starts : element;
}

}  // namespace

void move_indexed(IndexedOperation operation, const ArrayData& direct, const ArrayData& indexed, std::size_t axis,
                  const ArrayData& indices, NegativeIndex negative) {
  if (direct.span() == 0) return;
  const Target& target = direct.gpu.target();
  const std::int64_t limit = indexed.shape[axis], axis_stride = limit > 1 ? indexed.strides[axis] : 0;
  const ArrayData first_slice = narrowed(indexed, axis, 0, 1);
  const std::array<const ArrayData*, 2> others = {&first_slice, &indices};
  const Walk walk(direct, others);

  const std::int64_t element = size_of(direct.dtype), bytes = item_bytes(walk, axis_stride);
  const DType word = bytes >= 4 ? u32 : bytes == 2 ? bf16 : u8;
  const auto in_words = [&](std::int64_t elements) { return elements * element / size_of(word); };
  const std::int64_t reach = in_words(std::max({direct.shape.elements(), direct.span(), indexed.span()}));
  // Small items keep memory busy only if each thread has several under way.
  const bool batches =
      !target.is_processor() && bytes < widest_access && direct.shape.elements() * element >= bytes << 19;
  const MoveKernel spec = {operation,
                           word,
                           static_cast<int>(bytes / size_of(word)),
                           batches ? 4 : 1,
                           index_dtype(std::max({reach, indices.span(), limit})),
                           walk.rank(),
                           indices.dtype,
                           negative == NegativeIndex::counts_from_end && is_signed_integer(indices.dtype)};

  Shape sizes;
  for (std::size_t at = 0; at < walk.rank(); ++at) sizes.push_back(walk.size(at));
  sizes[walk.last()] /= bytes / element;
  std::vector<Scalar> scalars;
  const std::int64_t blocks = Items::append_arguments(scalars, target, spec.index, sizes, spec.depth);
  for (const Side side : {direct_side, indexed_side, index_side}) {
    for (std::size_t at = 0; at < walk.rank(); ++at) {
      const std::int64_t stride = walk.stride(side, at) * (at == walk.last() ? bytes / element : 1);
      scalars.emplace_back(side == index_side ? stride : in_words(stride));
    }
  }
  scalars.insert(scalars.end(), {limit, in_words(axis_stride)});
  direct.gpu.run(find_kernel(direct.gpu, spec), blocks, Items::threads(target),
                 {direct.from_first(), indexed.from_first(), indices.from_first()}, scalars);
}

}  // namespace giz::tensor
