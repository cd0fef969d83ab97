// A few rows in the order of the SIMT mainloop. A chunk's terms form one chain, but the chunks do not wait for each
// other. So all threads bring a long step to workgroup memory, and a few then take one chunk of one column each.
#include <algorithm>

#include "tile/src/gemv/sliced_sums.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

constexpr int vector = 4, elements_for_thread = 32;

/// An operand on its way through workgroup memory, where it lies as [rows, K] in f32.
class Panel {
 public:
  Panel(Builder& k, const Source& source, const Tiling& tiling, Side side, const Work& work)
      : source_(source),
        length_(is_k_major() ? vector : std::min(vector, tiling.extent(side))),
        pitch_(tiling.k + vector),
        shared_(k.shared(DType::f32, std::int64_t{tiling.extent(side)} * pitch_)) {
    const int runs = tiling.extent(side) * tiling.k / length_, threads = ordered_gemv_threads(tiling);
    // Across the rows, two threads share a sector of memory. More would store to the same banks.
    const int abreast = is_k_major() ? tiling.k / vector : std::min(tiling.extent(side) / length_, 2);
    const auto [line, run] = divide(runs < threads ? k.thread() & (runs - 1) : k.thread(), abreast);
    const Value row = is_k_major() ? line : run * length_;
    k_ = is_k_major() ? run * vector : line;
    place_ = row * pitch_ + k_;
    has_runs_ = k.thread() < runs;
    for (int lines = 0; lines * abreast < runs; lines += threads / abreast) {
      const int down = is_k_major() ? lines : lines / tiling.k * abreast * length_;
      runs_.push_back(
          {source.locate(work.batch, work.start(side) + row + down), down, is_k_major() ? 0 : lines % tiling.k});
    }
  }

  [[nodiscard]] std::vector<Value> fetch(const Value& k_index) const {
    std::vector<Value> fetched;
    fetched.reserve(runs_.size());
    for (const Run& run : runs_) fetched.push_back(source_.load(run.from, k_index + k_ + run.along, length_));
    return fetched;
  }

  void put(const std::vector<Variable>& fetched) const {
    for (auto next = fetched.begin(); const Run& run : runs_) {
      const Value index = place_ + (run.down * pitch_ + run.along), values = cast(*next++, DType::f32);
      if (is_k_major()) shared_.store_vector(index, values, has_runs_);
      for (int at = 0; !is_k_major() && at < length_; ++at) {
        const Value value = extract(values, at);
        shared_.store_vector(index + at * pitch_, value, has_runs_);
      }
    }
  }

  [[nodiscard]] Value read(const Value& row, const Value& k_index, int down, int along) const {
    return shared_.load_vector(row * pitch_ + k_index + (down * pitch_ + along), vector);
  }

 private:
  /// It lies so far from the thread's first.
  struct Run {
    Row from;
    int down = 0, along = 0;
  };

  [[nodiscard]] bool is_k_major() const { return source_.major() == Major::k; }

  const Source& source_;
  int length_, pitch_;
  Memory shared_;
  std::vector<Run> runs_;
  Value k_, place_, has_runs_;
};

/// One thread's chunk of its part.
void add_chunk(Builder& k, const Tiling& tiling, int chunk, const Panel& left, const Panel& right,
               const SlicedSums& totals) {
  const int unrolled = tiling.part_rows > 1 ? 16 : 32;
  const auto [line, in_line] = divide(k.thread(), tiling.columns);
  const auto [part, slice] = divide(line, tiling.k / chunk);
  const Value column = in_line, row = part * tiling.part_rows, start = slice * chunk;
  const std::vector<Variable> chains = variables(k, tiling.part_rows, 0.0F);
  k.loop(0, chunk, unrolled, [&](const Value& in_chunk) {
    const Value k_index = start + in_chunk;
    std::vector<Value> sums = values_of(chains);
    for (int along = 0; along < unrolled; along += vector) {
      const Value rights = right.read(column, k_index, 0, along);
      for (int down = 0; Value & sum : sums) {
        const Value lefts = left.read(row, k_index, down++, along);
        for (int at = 0; at < vector; ++at) {
          const Value term = extract(lefts, at);
          sum = fma(term, extract(rights, at), sum);
        }
      }
    }
    refill(chains, sums);
  });
  for (int down = 0; const Value& sum : values_of(chains)) totals.put(slice, row + down++, column, sum);
}

}  // namespace

int ordered_gemv_threads(const Tiling& tiling) { return tiling.columns * tiling.k / elements_for_thread; }

std::int64_t ordered_gemv_shared_bytes(const Tiling& tiling, int chunk) {
  const int panels = (tiling.rows + tiling.columns) * (tiling.k + vector);
  return size_of(DType::f32) * (panels + tiling.k / chunk * tiling.rows * tiling.columns);
}

void ordered_gemv(Builder& k, const Tiling& tiling, int chunk, const GemvProduct<>& product) {
  expect_tiling("ordered_gemv", with_valid_tile("ordered_gemv", tiling),
                is_power_of_two(chunk) && chunk >= elements_for_thread && is_power_of_two(tiling.k) &&
                    tiling.k >= chunk && tiling.part_columns == 1 && is_power_of_two(tiling.part_rows) &&
                    tiling.rows % tiling.part_rows == 0 && tiling.columns >= 2 * vector &&
                    tiling.columns <= elements_for_thread &&
                    tiling.rows / tiling.part_rows <= chunk / elements_for_thread,
                "a power of two of chunks, 8 to 32 columns in parts of one, and a thread for each part's chunk");
  const int threads = ordered_gemv_threads(tiling), slices = tiling.k / chunk;
  expect_threads("ordered_gemv", k, threads);
  expect_agreement("ordered_gemv", tiling, product.scheduler, product.epilogue);
  k.set_resident_blocks(tiling.resident);
  k.await_grid();

  const Work work = product.scheduler.work(k.block());
  const Panel left(k, product.left, tiling, Side::left, work), right(k, product.right, tiling, Side::right, work);
  const std::vector<Variable> rights = hold(k, right.fetch(work.k_begin)), lefts = hold(k, left.fetch(work.k_begin));
  const SlicedSums totals(k, tiling, threads, slices, work, product.epilogue, product.is_interleaved);
  k.loop(work.k_begin, work.k_end, tiling.k, [&](const Value& k_index) {
    const Value next = k_index + tiling.k;
    right.put(rights);
    left.put(lefts);
    k.barrier();
    k.when(next < work.k_end, [&] {
      refill(rights, right.fetch(next));
      refill(lefts, left.fetch(next));
    });
    k.when(k.thread() < tiling.parts() * slices, [&] { add_chunk(k, tiling, chunk, left, right, totals); });
    totals.add_up();
  });
  totals.store();
}

}  // namespace giz::tiles
