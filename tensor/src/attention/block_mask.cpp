// Packing a mask. A workgroup makes one word of cells, and the bits under it.
#include "tensor/src/attention/block_mask.hpp"

#include <giz/tile/online_softmax.hpp>
#include <giz/tile/visibility.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/attention/index_function.hpp"
#include "tensor/src/attention/launch.hpp"
#include "tensor/src/attention/spec.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz {
namespace tensor::attention {
namespace {

using enum DType;

constexpr int cell = tiles::PackedMask::cell, keys_in_word = tiles::PackedMask::keys_in_word;
constexpr int keys_in_cells = cell * tiles::PackedMask::cells_in_word, words_in_row = keys_in_cells / keys_in_word;

/// How the words of a mask of that shape lie.
struct WordLayout {
  WordLayout(const Shape& of_mask, bool has_bits)
      : shape(of_mask),
        cell_rows(ceil_div(shape[2], cell)),
        cell_pitch(ceil_div(shape[3], keys_in_cells)),
        bit_pitch(has_bits ? ceil_div(shape[3], keys_in_word) : 0),
        first_bit(cell_rows * cell_pitch),
        plane(first_bit + shape[2] * bit_pitch) {}

  [[nodiscard]] PackedArray with(Array words) const {
    const auto along = [&](std::size_t axis, std::int64_t stride) { return shape[axis] > 1 ? stride : 0; };
    return {std::move(words), along(0, shape[1] * plane), along(1, plane), along(2, cell_pitch),
            first_bit,        along(2, bit_pitch)};
  }

  Shape shape;
  std::int64_t cell_rows, cell_pitch, bit_pitch, first_bit, plane;
};

struct PackCall {
  WordLayout layout;
  /// The mask is one of these.
  Array entries = {};
  IndexFunction function = {};
  Array words = {};

  [[nodiscard]] std::int64_t tiles() const { return layout.shape[0] * layout.shape[1] * layout.first_bit; }
};

struct PackKernel {
  DType dtype = boolean;
  /// The entries lie in whole vectors of 16.
  bool in_vectors = false;
  SharedExpression function = {};

  auto operator<=>(const PackKernel&) const = default;
  [[nodiscard]] std::string key() const {
    if (function != nullptr) return "giz.sdpa.pack." + function->key();
    return formatted("giz.sdpa.pack.{}{}", name_of(dtype), in_vectors ? ".vectors" : "");
  }
  /// Bits read every entry, and do so soonest with many threads. A bias is mostly only probed.
  [[nodiscard]] int threads(const Target& target) const {
    return target.is_processor() ? 1 : std::min(target.max_threads, dtype == boolean ? 512 : 128);
  }
  void record(Builder& k, const Target& target, ParameterList<PackCall>& list) const;
};

class Packer {
 public:
  Packer(Builder& k, const PackKernel& spec, int threads, ParameterList<PackCall>& list)
      : k_(k), spec_(spec), threads_(threads) {
    const auto field = [&](DType dtype, std::int64_t WordLayout::* which) {
      return list.scalar(k, dtype, [which](const PackCall& call) { return call.layout.*which; });
    };
    const auto size = [&](std::size_t axis) {
      return list.scalar(k, i32, [axis](const PackCall& call) { return call.layout.shape[axis]; });
    };
    words_ = list.output(k, u32, [](const PackCall& call) { return data_of(call.words).buffer; });
    tiles_ = list.scalar(k, i32, &PackCall::tiles);
    heads_ = size(1);
    queries_ = size(2);
    keys_ = size(3);
    cell_rows_ = field(i32, &WordLayout::cell_rows);
    cell_pitch_ = field(i32, &WordLayout::cell_pitch);
    bit_pitch_ = field(i64, &WordLayout::bit_pitch);
    plane_ = field(i64, &WordLayout::plane);
    if (spec.function != nullptr) {
      function_.emplace(k, list, *spec.function, 0,
                        [](const PackCall& call) -> const IndexFunction& { return call.function; });
      return;
    }
    entries_ = list.input(k, spec.dtype, [](const PackCall& call) { return data_of(call.entries).from_first(); });
    for (int axis = 0; Value & stride : strides_)
      stride = list.scalar(k, i64, [at = axis++](const PackCall& call) { return data_of(call.entries).stride(at); });
  }

  void record() const {
    const Memory shares = k_.shared(u32, threads_ + words_in_row);
    k_.await_grid();
    for_each_tile(k_, tiles_, [&](const Value& tile) {
      const Value in_plane = cell_rows_ * cell_pitch_, plane = quotient(tile, in_plane), word = tile - plane * in_plane;
      const Value cell_row = quotient(word, cell_pitch_), batch = quotient(plane, heads_);
      const Place corner = {batch, plane - batch * heads_, cell_row * cell,
                            (word - cell_row * cell_pitch_) * keys_in_cells};
      const Value start = widened(plane) * plane_;
      store_union(shares, pack_rows(corner, start + widened(in_plane)), start + widened(word));
    });
  }

 private:
  using Place = std::array<Value, 4>;

  /// Stores the thread's words of bits, and gives what they tell of the cells.
  [[nodiscard]] Value pack_rows(const Place& corner, const Value& first_bit) const {
    const Variable cells = k_.variable(k_.constant(u32, 0));
    k_.loop(k_.thread(), min(queries_ - corner[2], cell) * words_in_row, threads_, [&](const Value& item) {
      const auto [down, across] = divide(item, words_in_row);
      const Place place = {corner[0], corner[1], corner[2] + down, corner[3] + across * keys_in_word};
      const Value own_cell = k_.constant(u32, 1) << cast(across / (cell / keys_in_word), u32);
      k_.when(place[3] < keys_, [&] {
        if (spec_.dtype != boolean) {
          const Value probe = entries_.load(index_of({place[0], place[1], corner[2], place[3]}));
          const Value is_seen = cast(probe, f32) != tiles::hidden_score || bits_at(place) != 0;
          return cells.set(cells | select(is_seen, own_cell, 0));
        }
        const Value bits = bits_at(place), row = first_bit + widened(place[2]) * bit_pitch_;
        words_.store(row + widened(place[3] / keys_in_word), bits);
        const Value partial = select(bits != ~0U, own_cell << tiles::PackedMask::cells_in_word, 0);
        cells.set(cells | select(bits != 0, own_cell, 0) | partial);
      });
    });
    return cells.get();
  }

  [[nodiscard]] Value index_of(const Place& place) const {
    return offset_of({widened(place[0]), widened(place[1]), widened(place[2]), widened(place[3])}, strides_);
  }

  /// For the keys from the place's on. Those past the last are hidden.
  [[nodiscard]] Value bits_at(const Place& place) const {
    const Value keys = iota(k_, keys_in_word) + place[3];
    const Value seen = function_ ? function_->evaluate({place[0], place[1], place[2], keys}) : load_entries(place);
    const Value weights = k_.constant(u32, 1) << iota(k_, keys_in_word, u32);
    const Value bits = folded(select(seen, weights, 0), operator|), count = min(keys_ - place[3], keys_in_word);
    return bits & k_.constant(u32, ~0U) >> cast(keys_in_word - count, u32);
  }

  [[nodiscard]] Value load_entries(const Place& place) const {
    const int run = spec_.in_vectors ? 16 : 1;
    const Value first = index_of(place), remaining = keys_ - place[3];
    const Value entries = vector_of(keys_in_word / run, [&](int at) {
      const Value index = spec_.in_vectors ? first + at * run : first + strides_[3] * at, inside = remaining > at * run;
      return entries_.load_vector(index, run, inside, spec_.dtype == boolean ? Operand(false) : Operand(0));
    });
    return spec_.dtype == boolean ? entries : cast(entries, f32) != tiles::hidden_score;
  }

  /// Of what all threads give.
  void store_union(const Memory& shares, const Value& own, const Value& index) const {
    if (threads_ == 1) return words_.store(index, own);
    const int teams = threads_ / words_in_row;
    const Value thread = k_.thread();
    shares.store(thread, own);
    k_.barrier();
    k_.when(thread < words_in_row, [&] {
      const Value column = vector_of(teams, [&](int team) { return shares.load(thread + team * words_in_row); });
      shares.store(thread + threads_, folded(column, operator|));
    });
    k_.barrier();
    k_.when(thread == 0, [&] { words_.store(index, folded(shares.load_vector(threads_, words_in_row), operator|)); });
  }

  Builder& k_;
  PackKernel spec_;
  int threads_;
  Memory words_, entries_;
  Value tiles_, heads_, queries_, keys_, cell_rows_, cell_pitch_, bit_pitch_, plane_;
  std::array<Value, 4> strides_;
  std::optional<IndexCode> function_;
};

void PackKernel::record(Builder& k, const Target& target, ParameterList<PackCall>& list) const {
  Packer(k, *this, threads(target), list).record();
}

Array run_packer(std::string_view operation, const Gpu& gpu, const PackKernel& spec, PackCall call) {
  const Shape& shape = call.layout.shape;
  call.words = new_array(operation, gpu, u32, {shape[0], shape[1], call.layout.plane});
  if (call.tiles() > longest_axis)
    throw_usage("{}: a mask of the shape {} has too many blocks. Split the batch.", operation, shape.to_string());
  if (call.tiles() > 0) launch(gpu, spec, blocks_for(gpu.target(), call.tiles()), call);
  return call.words;
}

Array pack_entries(std::string_view operation, const Array& mask, const WordLayout& layout) {
  const ArrayData& data = data_of(mask);
  return run_packer(operation, data.gpu, {data.dtype, lies_in_vectors(data, 16)}, {layout, mask});
}

void expect_mask_shape(const Shape& shape) {
  if (shape.size() != 4 ||
      std::ranges::any_of(shape, [](std::int64_t size) { return size < 0 || size > longest_axis; }))
    throw_usage("BlockMask::from: the shape is {}, but must be [B, H, Lq, Lk], each from 0 to 2^30.",
                shape.to_string());
}

}  // namespace

PackedArray packed_array_of(const BlockMask& mask) { return WordLayout(mask.shape(), true).with(mask.words()); }

PackedArray pack_mask(const Array& mask) {
  const WordLayout layout(data_of(mask).shape, data_of(mask).dtype == boolean);
  return layout.with(pack_entries("sdpa", mask, layout));
}

}  // namespace tensor::attention

BlockMask BlockMask::from(const Array& mask) {
  using namespace tensor::attention;
  const tensor::Argument entries("BlockMask::from", "mask", mask);
  entries.expect_dtype(DType::boolean);
  Shape shape;
  for (int missing = 4 - entries->rank(); missing > 0; --missing) shape.push_back(1);
  for (const std::int64_t size : entries->shape) shape.push_back(size);
  expect_mask_shape(shape);
  return {shape, pack_entries("BlockMask::from", mask.broadcast_to(shape), {shape, true})};
}

BlockMask BlockMask::from(const Gpu& gpu, const Shape& shape, const Fused& sees, List<Array> with) {
  using namespace tensor::attention;
  constexpr std::string_view operation = "BlockMask::from";
  tensor::expect_device(operation, gpu);
  expect_mask_shape(shape);
  const IndexFunction function = trace_index_function(operation, "with", gpu, sees, 0, with);
  const tensor::Expression& expression = *function.bound.expression;
  if (expression.result() != DType::boolean)
    throw_usage("{}: `sees` gives {}, but must give a boolean. End it with a comparison.", operation,
                name_of(expression.result()));
  return {shape, run_packer(operation, gpu, {.function = function.bound.expression},
                            {.layout = {shape, true}, .function = function})};
}

}  // namespace giz
