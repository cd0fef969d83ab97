// A radix sort, a byte at a time from the lowest. Each pass counts the digits of each tile, takes the running sums of a
// row's counts in the order [digit, tile], and moves each element to the place that those give.
#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/lines/run.hpp"
#include "tensor/src/sort/methods.hpp"

namespace giz::tensor {
namespace {

constexpr int radix = 256;

/// A GPU's workgroup has a thread for each digit.
int radix_threads(const Target& target) { return target.is_processor() ? 1 : radix; }

/// The elements of a tile, or 0 if the device cannot rank one.
int radix_tile(const Target& target, DType dtype) {
  if (target.is_processor()) return 1 << 16;
  if (target.subgroup_size < 16 || target.max_threads < radix) return 0;
  const std::int64_t counters = (radix / target.subgroup_size + 2) * radix * 4, element = size_of(dtype) + 4;
  for (int tile = size_of(dtype) == 8 ? 2048 : 4096; tile >= 1024; tile /= 2)
    if (counters + tile * element <= target.shared_bytes) return tile;
  return 0;
}

enum class RadixStep : std::uint8_t { count, move, move_and_number, move_with_indices };

struct RadixKernel {
  RadixStep step;
  DType dtype, index;

  auto operator<=>(const RadixKernel&) const = default;
  [[nodiscard]] std::string key() const {
    constexpr std::string_view steps[] = {"count", "move", "move.numbering", "move.indices"};
    return formatted("giz.radix_{}.{}.{}", steps[static_cast<std::size_t>(step)], name_of(dtype), name_of(index));
  }
  [[nodiscard]] Program build(const Target& target) const;
};

class RadixWriter {
 public:
  RadixWriter(const RadixKernel& spec, const Target& target)
      : spec_(spec),
        target_(target),
        threads_(radix_threads(target)),
        tile_size_(radix_tile(target, spec.dtype)),
        k_(spec.step == RadixStep::count ? "radix_count" : "radix_move", threads_, target),
        values_(k_.input(spec.dtype)),
        counts_(spec.step == RadixStep::count ? k_.output(DType::i32) : k_.input(DType::i32)),
        moved_(spec.step >= RadixStep::move ? k_.output(spec.dtype) : Memory()),
        moved_indices_(spec.step >= RadixStep::move_and_number ? k_.output(DType::i32) : Memory()),
        indices_(spec.step == RadixStep::move_with_indices ? k_.input(DType::i32) : Memory()),
        flip_(k_.scalar(key_dtype(spec.dtype))),
        shift_(k_.scalar(key_dtype(spec.dtype))),
        keeps_values_(k_.scalar(DType::i32) != 0),
        tiles_(k_.scalar(spec.index)),
        length_(k_.scalar(spec.index)),
        offset_(k_.scalar(spec.index)),
        stride_(k_.scalar(spec.index)),
        tiles_per_row_(k_, spec.index),
        cursors_(k_.shared(DType::i32, radix)) {}

  Program write() {
    k_.await_grid();
    for_each_tile(k_, tiles_, [&](const Value& number) {
      const Value row = tiles_per_row_.quotient(number), in_row = number - row * tiles_per_row_.size();
      const Value start = in_row * tile_size_;
      const Tile tile = {offset_ + row * stride_ + start,
                         row * length_,
                         cast(start, DType::i32),
                         cast(min(length_ - start, tile_size_), DType::i32),
                         row * tiles_per_row_.size() * radix,
                         in_row};
      if (spec_.step == RadixStep::count)
        count(tile);
      else if (threads_ == 1)
        move_in_turn(tile);
      else
        move_together(tile);
      k_.barrier();
    });
    return k_.finish();
  }

 private:
  struct Tile {
    /// Where it starts among the values, and where its row does in a dense array.
    Value first, row_first;
    /// Its place in the row, and its elements.
    Value start, size;
    /// Where its row's counts start, and which of that row's tiles it is.
    Value row_counts, number;
  };

  [[nodiscard]] Value wide(const Value& number) const { return cast(number, spec_.index); }
  [[nodiscard]] Value digit_of(const Value& value) const {
    return cast(key_of(value, flip_) >> shift_, DType::i32) & (radix - 1);
  }
  [[nodiscard]] Value count_place(const Tile& tile, const Value& digit) const {
    return wide(digit) * tiles_per_row_.size() + tile.number;
  }
  /// Where in its row the tile's first element with that digit goes.
  [[nodiscard]] Value destination(const Tile& tile, const Value& digit) const {
    const Value place = count_place(tile, digit);
    return counts_.load(tile.row_counts + place - 1, place > 0, 0);
  }
  [[nodiscard]] Value index_at(const Tile& tile, const Value& at, Operand exists) const {
    return indices_ ? indices_.load(tile.row_first + wide(tile.start + at), exists, 0) : tile.start + at;
  }
  template <class F>
  void for_each_digit(F body) {
    k_.loop(k_.thread(), radix, threads_, body);
    k_.barrier();
  }

  /// Calls `body(at, digit)` in order. The digits are found a vector at a time, and taken from words of eight.
  template <class F>
  void for_each_element(const Tile& tile, F body) {
    constexpr int run = 16, in_word = 8;
    const Value whole = tile.size & -run;
    k_.loop(0, whole, run, [&](const Value& first) {
      const Value digits = digit_of(values_.load_vector(tile.first + wide(first), run, Alignment::element));
      const Value words = bitcast(cast(digits, DType::u8), DType::i64);
      for (int at = 0; at < run; ++at)
        body(first + at, cast(extract(words, at / in_word) >> 8 * (at % in_word), DType::i32) & (radix - 1));
    });
    k_.loop(whole, tile.size, 1, [&](const Value& at) { body(at, digit_of(values_.load(tile.first + wide(at)))); });
  }

  void count(const Tile& tile) {
    for_each_digit([&](const Value& digit) { cursors_.store(digit, 0); });
    if (threads_ == 1) {
      for_each_element(tile,
                       [&](const Value&, const Value& digit) { cursors_.store(digit, cursors_.load(digit) + 1); });
    } else {
      std::vector<Value> held;
      for (int first = 0; first < tile_size_; first += threads_)
        held.push_back(values_.load(tile.first + wide(k_.thread() + first), k_.thread() + first < tile.size, 0));
      for (int turn = 0; const Value& value : held)
        k_.when(k_.thread() + turn++ * threads_ < tile.size, [&] { cursors_.atomic_add(digit_of(value), 1); });
    }
    k_.barrier();
    for_each_digit(
        [&](const Value& digit) { counts_.store(tile.row_counts + count_place(tile, digit), cursors_.load(digit)); });
  }

  void move_in_turn(const Tile& tile) {
    for_each_digit([&](const Value& digit) { cursors_.store(digit, destination(tile, digit)); });
    constexpr int ahead = 8;  // There are more streams than the processor follows by itself.
    for_each_element(tile, [&](const Value& at, const Value& digit) {
      const Value value = values_.load(tile.first + wide(at)), place = cursors_.load(digit);
      moved_.prefetch(tile.row_first + wide(place) + ahead);
      cursors_.store(digit, place + 1);
      moved_.store(tile.row_first + wide(place), value);
      if (moved_indices_) moved_indices_.store(tile.row_first + wide(place), index_at(tile, at, true));
    });
  }

  /// Counts the lanes' digits, and gives how many of this lane's the subgroup has met before it.
  [[nodiscard]] Value rank_in_subgroup(const Memory& met, const Value& digit) {
    const DType lanes = target_.subgroup_size > 32 ? DType::u64 : DType::u32;
    Value peers = cast(ballot(k_.constant(DType::boolean, true)), lanes);
    for (int bit = 1; bit < radix; bit *= 2) {
      const Value is_set = (digit & bit) != 0, set = cast(ballot(is_set), lanes);
      peers = peers & select(is_set, set, ~set);
    }
    const Value earlier = cast(popcount(peers & ((1 << cast(k_.lane(), lanes)) - 1)), DType::i32);
    const Value last = traits_of(lanes).bits - 1 - cast(leading_zeros(peers), DType::i32);
    const Variable before = k_.variable(0);
    k_.when(k_.lane() == last, [&] { before.set(met.atomic_add(k_.subgroup() * radix + digit, earlier + 1)); });
    return shuffle(before, last) + earlier;
  }

  /// The tile is first put in order in workgroup memory, so that neighbouring threads write neighbouring places.
  void move_together(const Tile& tile) {
    struct Held {
      Value at, value, index, digit = {}, rank = {};
    };
    const int lanes = target_.subgroup_size, subgroups = threads_ / lanes, turns = tile_size_ / threads_;
    const Memory met = k_.shared(DType::i32, subgroups * radix), values = k_.shared(spec_.dtype, tile_size_);
    const Memory indices = moved_indices_ ? k_.shared(DType::i32, tile_size_) : Memory();
    const Value thread = k_.thread(), goal = destination(tile, thread);

    std::vector<Held> held;
    for (int turn = 0; turn < turns; ++turn) {
      const Value at = (k_.subgroup() * turns + turn) * lanes + k_.lane();
      held.push_back({at, values_.load(tile.first + wide(at), at < tile.size, 0),
                      indices ? index_at(tile, at, at < tile.size) : Value()});
    }
    for (int subgroup = 0; subgroup < subgroups; ++subgroup) met.store(subgroup * radix + thread, 0);
    k_.barrier();
    // What lies past the row's end goes last, and is never written.
    for (Held& each : held) {
      each.digit = select(each.at < tile.size, digit_of(each.value), radix - 1);
      each.rank = rank_in_subgroup(met, each.digit);
    }
    k_.barrier();

    std::vector<Value> before = {k_.constant(DType::i32, 0)};
    for (int subgroup = 0; subgroup < subgroups; ++subgroup)
      before.push_back(before.back() + met.load(subgroup * radix + thread));
    const auto add = [](const Value& a, const Value& b) { return a + b; };
    const Value start = Team(k_, {.threads = threads_, .team = threads_, .ahead = {}}, target_)
                            .scan(before.back(), before.front(), add)
                            .before;
    for (int subgroup = 0; subgroup < subgroups; ++subgroup)
      met.store(subgroup * radix + thread, start + before[static_cast<std::size_t>(subgroup)]);
    cursors_.store(thread, goal - start);
    k_.barrier();

    for (const Held& each : held) {
      const Value place = met.load(k_.subgroup() * radix + each.digit) + each.rank;
      values.store(place, each.value);
      if (indices) indices.store(place, each.index);
    }
    k_.barrier();
    for (int turn = 0; turn < turns; ++turn) {
      const Value at = thread + turn * threads_, value = values.load(at);
      const Value place = tile.row_first + wide(cursors_.load(digit_of(value)) + at);
      moved_.store_vector(place, value, at < tile.size && keeps_values_);
      if (indices) moved_indices_.store_vector(place, indices.load(at), at < tile.size);
    }
  }

  const RadixKernel& spec_;
  const Target& target_;
  int threads_, tile_size_;
  Builder k_;
  // The parameters, in order.
  Memory values_, counts_, moved_, moved_indices_, indices_;
  Value flip_, shift_, keeps_values_, tiles_, length_, offset_, stride_;
  Divisor tiles_per_row_;
  /// A number for each digit.
  Memory cursors_;
};

Program RadixKernel::build(const Target& target) const { return RadixWriter(*this, target).write(); }

}  // namespace

bool suits_radix_sort(const Sorting& sorting, const ArrayData& lines) {
  const Target& target = lines.gpu.target();
  // A merge sort has a pass for each doubling, and fewer elements in each if few are kept.
  // On a GPU it starts more kernels, which many rows pay for.
  const bool is_large = lines.shape.elements() >= size_of(lines.dtype) << 18;
  const bool gains = target.is_processor() ? sorting.keep > radix : sorting.keep >= (is_large ? 1025 : 16384);
  return gains && lines.size(1) <= INT32_MAX && radix_tile(target, lines.dtype) != 0;
}

Sorted radix_sort(std::string_view operation, const Sorting& sorting, const ArrayData& lines) {
  const Gpu& gpu = lines.gpu;
  const DType dtype = lines.dtype;
  const std::int64_t rows = lines.size(0), length = lines.size(1),
                     tiles = ceil_div(length, radix_tile(gpu.target(), dtype));
  const DType index = index_dtype(std::max(lines.offset + lines.span(), lines.shape.elements()));
  const ArrayData counts =
      as_lines(operation, data_of(new_array(operation, gpu, DType::i32, {rows, radix * tiles})), 1);
  const Array sums = new_array(operation, gpu, DType::i32, counts.shape);

  // The highest byte holds any sign.
  const std::int64_t bytes = size_of(dtype);
  const std::int64_t sign =
      bytes >= 4 || is_float(dtype) || is_signed_integer(dtype) ? INT64_MIN >> (64 - 8 * bytes) : 0;

  ArrayData source = lines;
  Sorted sorted;
  for (std::int64_t byte = 0; byte < bytes; ++byte) {
    std::vector<Scalar> scalars = {sorting.descending ? ~sign : sign,
                                   8 * byte,
                                   sorting.with_values || byte + 1 < bytes ? 1 : 0,
                                   rows * tiles,
                                   length,
                                   source.offset,
                                   source.stride(0)};
    Divisor::append_arguments(scalars, index, tiles);
    const auto launch = [&](RadixStep step, List<Buffer> buffers) {
      gpu.run(find_kernel(gpu, RadixKernel{step, dtype, index}), blocks_for(gpu.target(), rows * tiles),
              radix_threads(gpu.target()), buffers, scalars);
    };
    launch(RadixStep::count, {source.buffer, counts.buffer});
    scan_lines(operation, Fold::sum, counts, data_of(sums));

    Sorted next = {new_array(operation, gpu, dtype, {rows, length}), {}};
    std::vector<Buffer> buffers = {source.buffer, data_of(sums).buffer, data_of(next.values).buffer};
    if (sorting.with_indices) next.indices = new_array(operation, gpu, DType::i32, {rows, length});
    for (const Array* indices : {&next.indices, &sorted.indices})
      if (indices->has_value()) buffers.push_back(data_of(*indices).buffer);
    launch(!sorting.with_indices ? RadixStep::move
           : byte == 0           ? RadixStep::move_and_number
                                 : RadixStep::move_with_indices,
           buffers);
    sorted = next;
    source = data_of(sorted.values);
  }
  const auto kept = [&](const Array& all) {
    return all.has_value() ? all.slice({}, {rows, sorting.keep}).contiguous() : all;
  };
  return {sorting.with_values ? kept(sorted.values) : Array(), kept(sorted.indices)};
}

}  // namespace giz::tensor
