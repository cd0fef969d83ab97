// Sorting rows: short runs are sorted in workgroup memory, and then merged in pairs until one is left. For top_k each
// run keeps only its first elements.
#include <boost/container/static_vector.hpp>
#include <limits>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/lines/frame.hpp"
#include "tensor/src/sort/methods.hpp"

namespace giz::tensor {
namespace {

struct SortSchedule {
  int threads;
  /// The elements that a workgroup sorts: one run, or several short rows.
  int tile;
  /// The elements that one thread merges.
  int stretch;
};

SortSchedule schedule_for(const Target& target) {
  return target.is_processor() ? SortSchedule{1, 256, 4096} : SortSchedule{256, 1024, 8};
}

}  // namespace

DType key_dtype(DType dtype) { return size_of(dtype) == 8 ? DType::i64 : DType::i32; }

Value key_of(const Value& value, const Value& flip) {
  if (value.dtype() == DType::u32) return bitcast(value, DType::i32) ^ INT32_MIN ^ flip;
  if (value.dtype() == DType::u64) return bitcast(value, DType::i64) ^ INT64_MIN ^ flip;
  if (!is_float(value.dtype())) return cast(value, flip.dtype()) ^ flip;
  const bool is_half = size_of(value.dtype()) == 2;
  const std::uint64_t infinity = Scalar(std::numeric_limits<double>::infinity()).bits(value.dtype());
  const std::int64_t highest = INT64_MAX >> (64 - 8 * size_of(value.dtype()));
  const Value bits = cast(bitcast(value, is_half ? DType::i16 : flip.dtype()), flip.dtype()),
              magnitude = bits & highest;
  return select(magnitude > infinity, highest, select(bits < 0, -magnitude, magnitude)) ^ flip;
}

namespace {

/// What both kernels depend on.
struct SortSpec {
  DType dtype, index;
  bool with_indices;

  auto operator<=>(const SortSpec&) const = default;
  [[nodiscard]] std::string key_for(std::string_view kernel) const {
    return formatted("giz.{}.{}{}.{}", kernel, name_of(dtype), with_indices ? ".indices" : "", name_of(index));
  }
};

/// A bitonic network over each 2^bits entries of a tile. Ties go by place, which makes it stable. With no
/// `places`, each key ends in its own.
void sort_tile(Builder& k, const SortSchedule& schedule, const Memory& keys, const Memory& places, const Value& bits) {
  k.loop(0, bits, 1, [&](const Value& level) {
    k.loop(0, level + 1, 1, [&](const Value& round) {
      const Value distance = 1 << (level - round);
      // The first round of a level pairs mirror images, so that every comparison is ascending.
      const Value partner_bits = select(round == 0, 2 * distance - 1, distance);
      k.loop(k.thread(), schedule.tile / 2, schedule.threads, [&](const Value& pair) {
        const Value low = pair + (pair & -distance), high = low ^ partner_bits;
        const Value low_key = keys.load(low), high_key = keys.load(high);
        keys.store(low, min(low_key, high_key));
        keys.store(high, max(low_key, high_key));
        if (!places) return;
        const Value low_place = places.load(low), high_place = places.load(high);
        const Value swaps = high_key < low_key || (high_key == low_key && high_place < low_place);
        places.store(low, select(swaps, high_place, low_place));
        places.store(high, select(swaps, low_place, high_place));
      });
      k.barrier();
    });
  });
}

/// Cuts rows into runs of 2^bits elements, sorts each, and writes its first `kept`.
struct RunsKernel : SortSpec {
  [[nodiscard]] std::string key() const { return key_for("sort_runs"); }

  [[nodiscard]] Program build(const Target& target) const {
    const SortSchedule schedule = schedule_for(target);
    Builder k("sort_runs", schedule.threads, target);
    const Memory values = k.output(dtype), rows = k.input(dtype);
    const Memory indices = with_indices ? k.output(DType::i32) : Memory();
    const Value flip = k.scalar(key_dtype(dtype)), tiles = k.scalar(index), runs = k.scalar(index);
    const Value bits = k.scalar(DType::i32), length = k.scalar(index), offset = k.scalar(index);
    const Value stride = k.scalar(index), kept = k.scalar(index), pitch = k.scalar(index);
    const Divisor runs_per_row(k, index);
    const bool is_short = size_of(dtype) <= 2;
    const Memory keys = k.shared(key_dtype(dtype), schedule.tile);
    const Memory places = is_short ? Memory() : k.shared(DType::i32, schedule.tile);
    const Value last_key = k.constant(key_dtype(dtype), neutral_of(Fold::min, key_dtype(dtype)));

    struct Entry {
      Value at, row, run, place, start, source, exists;
    };
    const auto for_each_entry = [&](const Value& tile, const auto& body) {
      k.loop(k.thread(), schedule.tile, schedule.threads, [&](const Value& at) {
        const Value run = tile * cast(schedule.tile >> bits, index) + cast(at >> bits, index);
        const Value row = runs_per_row.quotient(run), run_in_row = run - row * runs_per_row.size();
        const Value place = cast(at & ((1 << bits) - 1), index), start = run_in_row * cast(1 << bits, index);
        body(Entry{at, row, run_in_row, place, start, offset + row * stride + start,
                   run < runs && start + place < length});
      });
      k.barrier();
    };

    k.await_grid();
    for_each_tile(k, tiles, [&](const Value& tile) {
      for_each_entry(tile, [&](const Entry& entry) {
        const Value value = rows.load(entry.source + entry.place, entry.exists, 0);
        const Value key = key_of(value, flip), place = cast(entry.place, DType::i32);
        keys.store(entry.at, select(entry.exists, is_short ? key * schedule.tile + place : key, last_key));
        if (places) places.store(entry.at, place);
      });
      sort_tile(k, schedule, keys, places, bits);
      for_each_entry(tile, [&](const Entry& entry) {
        k.when(entry.exists && entry.place < kept, [&] {
          const Value from = cast(places ? places.load(entry.at) : keys.load(entry.at) & (schedule.tile - 1), index);
          const Value to = entry.row * pitch + entry.run * kept + entry.place;
          values.store(to, rows.load(entry.source + from));
          if (indices) indices.store(to, cast(entry.start + from, DType::i32));
        });
      });
    });
    return k.finish();
  }
};

/// Two sorted runs that follow each other in memory. On a tie the left one goes first.
struct RunPair {
  const Memory& values;
  Value flip, left, left_count, right, right_count;

  /// How many of the first `count` merged elements come from the left run.
  [[nodiscard]] Value from_left(Builder& k, const Value& count) const {
    const Variable low = k.variable(max(count - right_count, 0)), high = k.variable(min(count, left_count));
    k.loop_while([&] { return low < high; },
                 [&] {
                   const Value middle = low + ((high - low) >> 1);
                   const Value is_among = key_of(values.load(left + middle), flip) <=
                                          key_of(values.load(right + (count - 1 - middle)), flip);
                   low.set(select(is_among, middle + 1, low));
                   high.set(select(is_among, high, middle));
                 });
    return low.get();
  }

  /// Calls `take(i, place)` with where merged element i lies, for each i from `first` up to `end`.
  template <class F>
  void merge(Builder& k, const Value& first, const Value& end, F take) const {
    const Variable taken = k.variable(from_left(k, first));
    k.loop(first, end, 1, [&](const Value& i) {
      const Value has_left = taken < left_count, has_right = i - taken < right_count;
      // A run that has ended reads the other's element, which needs no branch.
      const Value in_right = select(has_right, right + (i - taken), left + taken);
      const Value in_left = select(has_left, left + taken, in_right);
      const Value is_left = has_left & (key_of(values.load(in_left), flip) <= key_of(values.load(in_right), flip));
      take(i, select(is_left, in_left, in_right));
      taken.set(taken + cast(is_left, taken.get().dtype()));
    });
  }
};

/// Merges each pair of runs, and writes the first `kept`. A thread finds its own stretch of that by bisection.
struct MergeKernel : SortSpec {
  [[nodiscard]] std::string key() const { return key_for("merge_runs"); }

  [[nodiscard]] Program build(const Target& target) const {
    const SortSchedule schedule = schedule_for(target);
    Builder k("merge_runs", schedule.threads, target);
    const Memory merged = k.output(dtype), values = k.input(dtype);
    const Memory merged_indices = with_indices ? k.output(DType::i32) : Memory();
    const Memory indices = with_indices ? k.input(DType::i32) : Memory();
    const Value flip = k.scalar(key_dtype(dtype)), tiles = k.scalar(index), tasks = k.scalar(index);
    const Value run = k.scalar(index), pitch = k.scalar(index), kept = k.scalar(index), merged_pitch = k.scalar(index);
    const Divisor stretches(k, index), pairs(k, index);

    k.await_grid();
    for_each_tile(k, tiles, [&](const Value& tile) {
      const Value task = tile * schedule.threads + cast(k.thread(), index);
      k.when(task < tasks, [&] {
        const Value pair = stretches.quotient(task), first = (task - pair * stretches.size()) * schedule.stretch;
        const Value row = pairs.quotient(pair), pair_in_row = pair - row * pairs.size();
        const Value start = pair_in_row * run * 2, left = row * pitch + start;
        const Value left_count = min(pitch - start, run), right_count = min(pitch - start - left_count, run);
        const Value end = min(first + schedule.stretch, min(left_count + right_count, kept));
        const Value to = row * merged_pitch + pair_in_row * kept;
        const RunPair runs = {values, flip, left, left_count, left + left_count, right_count};
        runs.merge(k, first, end, [&](const Value& i, const Value& from) {
          merged.store(to + i, values.load(from));
          if (indices) merged_indices.store(to + i, indices.load(from));
        });
      });
    });
    return k.finish();
  }
};

/// Each row holds `count` sorted runs of `length` elements, of which the last may be shorter.
struct Runs {
  Sorted arrays;
  std::int64_t count = 0, length = 0, pitch = 0;
};

class Sorter {
 public:
  Sorter(std::string_view operation, const Sorting& sorting, const ArrayData& lines)
      : operation_(operation),
        sorting_(sorting),
        lines_(lines),
        schedule_(schedule_for(lines.gpu.target())),
        spec_{lines.dtype, index_dtype(std::max(lines.offset + lines.span(), lines.shape.elements())),
              sorting.with_indices} {}

  [[nodiscard]] Runs first_runs() const {
    const std::int64_t length = lines_.size(1);
    const int bits = std::countr_zero(std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(length, schedule_.tile)));
    Runs runs = new_runs(length, std::int64_t{1} << bits);
    const std::int64_t count = lines_.size(0) * runs.count, tiles = ceil_div(count, schedule_.tile >> bits);
    Buffers buffers = {buffer_of(runs.arrays.values), lines_.buffer};
    if (spec_.with_indices) buffers.push_back(buffer_of(runs.arrays.indices));
    Scalars scalars = {flip(), tiles, count, bits, length, lines_.offset, lines_.stride(0), runs.length, runs.pitch};
    Divisor::append_arguments(scalars, spec_.index, runs.count);
    launch(RunsKernel{spec_}, tiles, buffers, scalars);
    return runs;
  }

  [[nodiscard]] Runs merged(const Runs& runs) const {
    Runs next = new_runs(runs.pitch, 2 * runs.length);
    const std::int64_t stretches = ceil_div(next.length, schedule_.stretch);
    const std::int64_t tasks = lines_.size(0) * next.count * stretches, tiles = ceil_div(tasks, schedule_.threads);
    Buffers buffers = {buffer_of(next.arrays.values), buffer_of(runs.arrays.values)};
    if (spec_.with_indices)
      buffers.insert(buffers.end(), {buffer_of(next.arrays.indices), buffer_of(runs.arrays.indices)});
    Scalars scalars = {flip(), tiles, tasks, runs.length, runs.pitch, next.length, next.pitch};
    Divisor::append_arguments(scalars, spec_.index, stretches);
    Divisor::append_arguments(scalars, spec_.index, next.count);
    launch(MergeKernel{spec_}, tiles, buffers, scalars);
    return next;
  }

 private:
  using Buffers = boost::container::static_vector<Buffer, 4>;
  using Scalars = boost::container::static_vector<Scalar, 16>;

  static const Buffer& buffer_of(const Array& array) { return data_of(array).buffer; }
  [[nodiscard]] int flip() const { return sorting_.descending ? -1 : 0; }

  /// Room for what is kept when rows of `elements` are sorted in pieces of `piece`.
  [[nodiscard]] Runs new_runs(std::int64_t elements, std::int64_t piece) const {
    Runs runs = {.arrays = {}, .count = ceil_div(elements, piece), .length = std::min(piece, sorting_.keep)};
    runs.pitch = (runs.count - 1) * runs.length + std::min(runs.length, elements - (runs.count - 1) * piece);
    const Shape shape = {lines_.size(0), runs.pitch};
    runs.arrays.values = new_array(operation_, lines_.gpu, lines_.dtype, shape);
    if (spec_.with_indices) runs.arrays.indices = new_array(operation_, lines_.gpu, DType::i32, shape);
    return runs;
  }

  template <class Spec>
  void launch(const Spec& spec, std::int64_t tiles, const Buffers& buffers, const Scalars& scalars) const {
    const Gpu& gpu = lines_.gpu;
    gpu.run(find_kernel(gpu, spec), blocks_for(gpu.target(), tiles), schedule_.threads,
            std::span(buffers.data(), buffers.size()), std::span(scalars.data(), scalars.size()));
  }

  std::string_view operation_;
  const Sorting& sorting_;
  const ArrayData& lines_;
  SortSchedule schedule_;
  SortSpec spec_;
};

}  // namespace

Sorted merge_sort(std::string_view operation, const Sorting& sorting, const ArrayData& lines) {
  const Sorter sorter(operation, sorting, lines);
  Runs runs = sorter.first_runs();
  while (runs.count > 1) runs = sorter.merged(runs);
  return runs.arrays;
}

}  // namespace giz::tensor
