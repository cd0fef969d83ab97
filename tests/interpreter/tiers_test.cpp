// The matrix and async tiers.
#include <numeric>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "tests/interpreter/running.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/role_target.hpp"

namespace giz::test {
namespace {

using enum DType;

Builder builder(int threads) { return {"tiers", threads, ir::to_target(role_target(), "test")}; }

Ints counting(int count) {
  Ints numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Fills a tile with `formula(row, column)`.
template <class F>
void fill(Builder& k, const Tile& tile, int threads, F formula) {
  k.loop(k.thread(), tile.rows() * tile.columns(), threads, [&](const Value& i) {
    const Value row = i / tile.columns(), column = i % tile.columns();
    tile.memory().store(tile.index(row, column), cast(formula(row, column), tile.memory().dtype()));
  });
}

Floats finish_product(Builder& k, const Accumulator& sums, int rows, int columns) {
  const Memory out = k.output(f32);
  k.await_multiplies();
  const Value held = sums.get();
  for (int e = 0; e < sums.elements(); ++e) out.store(sums.row(e) * columns + sums.column(e), extract(held, e));
  Floats results(static_cast<std::size_t>(rows * columns));
  run(k, 1, {bytes_of(results)});
  return results;
}

TEST(Tiles, MultiplyInEveryStorageOrder) {
  for (const bool turned : {false, true}) {
    Builder k = builder(64);
    // Rows of 16 elements cut both tiles into panels.
    const Memory a = k.shared(f16, 32 * 32, Swizzle::bytes32), b = k.shared(f16, 32 * 16, Swizzle::bytes32);
    const Tile left = turned ? Tile(a, 0, 32, 32).transposed() : Tile(a, 0, 32, 32);
    const Tile right = turned ? Tile(b, 0, 16, 32).transposed() : Tile(b, 0, 32, 16);
    fill(k, left, 64, [](const Value& row, const Value& depth) { return row + 2 * depth; });
    fill(k, right, 64, [](const Value& depth, const Value& column) { return depth - column; });
    k.barrier();
    const Accumulator sums = k.accumulator(wide_unit(f16), 32, 16);
    sums.set(splat(k.constant(f32, 1e9), sums.elements()));
    sums.multiply(left, right, false);
    sums.multiply(left, right);
    const Floats results = finish_product(k, sums, 32, 16);
    // Over k < 32, the sum of k is 496 and that of its square 10416.
    for (int r = 0; r < 32; ++r)
      for (int c = 0; c < 16; ++c) ASSERT_EQ(results[r * 16 + c], 2 * (496 * r - 32 * r * c + 20832 - 992 * c));
  }
}

TEST(Tiles, TakeALeftOperandFromRegisters) {
  Builder k = builder(64);
  const Tile right(k.shared(bf16, 16 * 16, Swizzle::bytes32), 0, 16, 16);
  fill(k, right, 64, [](const Value& depth, const Value& column) { return select(depth == 15 - column, 2, 0); });
  k.barrier();
  const Accumulator sums = k.accumulator(wide_unit(bf16), 32, 16);
  std::vector<Value> left(static_cast<std::size_t>(sums.elements()));
  for (int e = 0; e < sums.elements(); ++e) left[e] = cast(sums.row(e) * 4 + sums.column(e), bf16);
  sums.multiply(pack(left), right);
  const Floats results = finish_product(k, sums, 32, 16);
  for (int r = 0; r < 32; ++r)
    for (int c = 0; c < 16; ++c) ASSERT_EQ(results[r * 16 + c], 2 * (4 * r + 15 - c));
}

TEST(Tiles, FuseEachStepWhereAProductAloneWouldOverflow) {
  Builder k = builder(32);
  const Tile left(k.shared(bf16, 256), 0, 16, 16), right(k.shared(bf16, 128), 0, 16, 8);
  fill(k, left, 32, [](const Value&, const Value& depth) { return select(depth == 0, 0x1p64, 0); });
  fill(k, right, 32, [&](const Value&, const Value&) { return k.constant(f32, 0x1p64); });
  k.barrier();
  const Accumulator sums = k.accumulator(portable_matrix_unit(bf16), 16, 8);
  sums.set(splat(k.constant(f32, -0x1p127), sums.elements()));
  sums.multiply(left, right);
  EXPECT_EQ(finish_product(k, sums, 16, 8), Floats(128, 0x1p127F));
}

TEST(Copies, FillWithZerosWhereTheyAreOff) {
  Builder k = builder(2);
  const Memory in = k.input(i32), out = k.output(i32), staged = k.shared(i32, 4);
  k.copy_async(staged, k.thread() * 2, in, k.thread() * 100 + 2, 2, k.thread() == 0);
  k.commit_copies();
  k.await_copies();
  out.store_vector(k.thread() * 2, staged.load_vector(k.thread() * 2, 2));
  Ints input = counting(4), results(4, 9);
  run(k, 1, {bytes_of(input), bytes_of(results)});
  EXPECT_EQ(results, (Ints{2, 3, 0, 0}));
}

TEST(Roles, PassValuesThroughARing) {
  for (const int producer : {0, 1}) {  // One subgroup holds both roles, in either order.
    Builder k = builder(2);
    const Memory out = k.output(i32), ring = k.shared(i32, 2);
    const ArrivalBarriers full = k.arrival_barriers(2, 1), empty = k.arrival_barriers(2, 1);
    k.loop(0, 7, 1, [&](const Value& i) {
      const Value slot = i % 2, parity = i / 2 % 2;
      const auto produce = [&] {
        empty.await_phase(slot, parity ^ 1);
        ring.store(slot, i * i);
        full.arrive(slot);
      };
      const auto consume = [&] {
        full.await_phase(slot, parity);
        out.store(i, ring.load(slot));
        empty.arrive(slot);
      };
      k.when(k.thread() != producer, consume, produce);
    });
    Ints results(7);
    run(k, 1, {bytes_of(results)});
    EXPECT_EQ(results, (Ints{0, 1, 4, 9, 16, 25, 36}));
  }
}

TEST(Roles, MeetAmongThemselves) {
  Builder k = builder(128);
  const Memory out = k.output(i32), board = k.shared(i32, 128);
  k.when(k.thread() >= 64, [&] {
    k.when(k.thread() < 96, [&] { board.store(k.thread(), 1); }, [&] { board.store(k.thread(), 2); });
    k.barrier_among(64);
    out.store(k.thread() - 64, board.load(k.thread() ^ 32));
  });
  Ints results(64), expected(32, 2);
  expected.resize(64, 1);
  run(k, 1, {bytes_of(results)});
  EXPECT_EQ(results, expected);
}

TEST(Boxes, AreCutAtTheEdgesOfTheirViews) {
  Builder k = builder(1);
  const Memory in = k.input(i32), whole = k.output(i32), cut = k.output(i32), staged = k.shared(i32, 32);
  const TiledView from = k.tiled_view(in, {2, k.scalar(i32), 6}, {16, 8}, {1, 2, 4});
  const TiledView to = k.tiled_view(cut, {2, 5}, {8}, {2, 4});
  const ArrivalBarriers landed = k.arrival_barriers(1, 1);
  from.tensor_load(staged, 0, {1, -1, 4}, landed, 0);
  landed.arrive_expecting(0, 32);
  landed.await_phase(0, 0);
  whole.store_vector(0, staged.load_vector(0, 8));
  to.tensor_store(staged, 0, {0, 4});
  k.await_tensor_stores();
  Ints input = counting(32), box(8, -1), results(16, -1), expected(16, -1);
  run(k, 1, {bytes_of(input), bytes_of(box), bytes_of(results)}, {2});
  EXPECT_EQ(box, (Ints{0, 0, 0, 0, 20, 21, 0, 0}));
  expected[4] = 0;
  expected[12] = 20;
  EXPECT_EQ(results, expected);
}

TEST(Clusters, ShareBoxesAndArrivals) {
  Builder k = builder(1);
  k.set_cluster(2);
  const Memory in = k.input(i32), out = k.output(i32), staged = k.shared(i32, 64);
  const TiledView view = k.tiled_view(in, {128}, {}, {32});
  const ArrivalBarriers landed = k.arrival_barriers(1, 1), greeted = k.arrival_barriers(1, 1);
  const Value rank = k.block() % 2;
  landed.arrive_expecting(0, 256);
  view.tensor_load(staged, rank * 32, {k.block() * 32}, landed, 0, Delivery::cluster);
  landed.await_phase(0, 0);
  greeted.arrive_at(0, rank ^ 1);
  greeted.await_phase(0, 0);
  k.cluster_barrier();
  out.store(k.block(), staged.load(1) * 1000 + staged.load(33));
  Ints input = counting(128), results(4);
  run(k, 4, {bytes_of(input), bytes_of(results)});
  EXPECT_EQ(results, (Ints{1033, 1033, 65097, 65097}));
}

TEST(Faults, ADeadlockSaysWhatIsMissing) {
  Builder k = builder(32);
  const ArrivalBarriers done = k.arrival_barriers(2, 40);
  done.arrive(1);
  done.await_phase(1, 0);
  EXPECT_TRUE(throws(Kind::fault, {"deadlock", "phase 0 of index 1", "8 arrivals"}, [&] { run(k, 1, {}); }));
}

}  // namespace
}  // namespace giz::test
