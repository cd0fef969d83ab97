// Faults in kernels with roles, boxes and clusters.
#include "tests/check/planted.hpp"

namespace giz::test {
namespace {

using enum DType;

constexpr Grid one_workgroup = {.threads = 128, .device = "check:sm_90"};
constexpr Grid one_thread = {.threads = 1, .device = "check:sm_90"};
constexpr Grid pair = {.threads = 1, .blocks = 2, .device = "check:sm_90"};

/// Boxes of 32 i32, which are 128 bytes.
TiledView rows_of(Draft& d, const Memory& buffer) { return d.k.tiled_view(buffer, {4096}, {}, {32}); }

TEST(ArrivalBarrier, Deadlock) {
  expect_planted(one_workgroup, {"deadlock", "phase 0 of index 0", "1 arrivals"}, [](Draft& d) {
    const ArrivalBarriers done = d.k.arrival_barriers(1, d.fixed ? 128 : 129);
    done.arrive(0);
    done.await_phase(d.blamed(0), 0);
  });
}

TEST(ArrivalBarrier, DeadlockOnBytesThatNeverCome) {
  expect_planted(one_thread, {"deadlock", "0 arrivals and 128 bytes"}, [](Draft& d) {
    const ArrivalBarriers full = d.k.arrival_barriers(1, 1);
    full.arrive_expecting(0, d.fixed ? 128 : 256);
    rows_of(d, d.in).tensor_load(d.k.shared(i32, 32), 0, {0}, full, 0);
    full.await_phase(d.blamed(0), 0);
  });
}

TEST(ArrivalBarrier, CoversOnlyWhatCameBeforeTheArrival) {
  expect_planted(one_workgroup, {"race: load", "store at"}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 1);
    const ArrivalBarriers ready = d.k.arrival_barriers(1, 1);
    d.k.when(d.t == 0, [&] {
      if (!d.fixed) ready.arrive(0);
      shared.store(d.blamed(0), 1);
      if (d.fixed) ready.arrive(0);
    });
    ready.await_phase(0, 0);
    d.out.store(d.t, shared.load(d.blamed(0)));
  });
}

TEST(ArrivalBarrier, ArrivalThatMayCountOnThePhaseBefore) {
  expect_planted(one_workgroup, {"this arrive is for phase 1", "end of phase 0"}, [](Draft& d) {
    const ArrivalBarriers round = d.k.arrival_barriers(1, 128);
    round.arrive(0);
    if (d.fixed) round.await_phase(0, 0);
    round.arrive(d.blamed(0));
  });
}

TEST(ArrivalBarrier, WaitThatMayPassTwoPhasesEarly) {
  expect_planted(one_workgroup, {"thread 1", "this await_phase is for phase 1"}, [](Draft& d) {
    const ArrivalBarriers step = d.k.arrival_barriers(1, 1);
    d.k.when(d.t == 0, [&] {
      step.arrive(0);
      step.await_phase(0, 0);
      step.arrive(0);
    });
    if (d.fixed) d.k.barrier();
    step.await_phase(d.blamed(0), 1);
  });
}

TEST(BarrierAmong, OrdersOnlyItsOwnRun) {
  expect_planted(one_workgroup, {"race: load of index 64"}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 128);
    shared.store(d.blamed(d.t), 1);
    d.k.barrier_among(64);
    d.out.store(d.t, shared.load(d.blamed(d.t ^ (d.fixed ? 32 : 64))));
  });
}

TEST(TensorLoad, TargetReadByThreadsThatDidNotWait) {
  expect_planted(one_workgroup, {"thread 1: race: load", "tensor_load at", "await_phase"}, [](Draft& d) {
    const Memory box = d.k.shared(i32, 32);
    const ArrivalBarriers full = d.k.arrival_barriers(1, 1);
    const TiledView view = rows_of(d, d.in);
    d.k.when(d.t == 0, [&] {
      full.arrive_expecting(0, 128);
      view.tensor_load(box, d.blamed(0), {0}, full, 0);
    });
    d.k.when(d.t < (d.fixed ? 128 : 1), [&] { full.await_phase(0, 0); });
    d.out.store(d.t, box.load(d.blamed(d.t % 32)));
  });
}

/// One thread's box, of which the caller waits for as much as it likes.
ArrivalBarriers load_one_box(Draft& d, const Operand& index, int corner, Delivery delivery = Delivery::workgroup) {
  const ArrivalBarriers full = d.k.arrival_barriers(1, 1);
  const Memory boxes = d.k.shared(i32, 64);
  const TiledView view = rows_of(d, d.in);
  full.arrive_expecting(0, 128);
  d.k.when(d.k.block() == 0, [&] { view.tensor_load(boxes, index, {corner}, full, 0, delivery); });
  return full;
}

TEST(TensorLoad, InFlightAtTheEnd) {
  expect_planted(one_thread, {"workgroup 0 may end with this tensor_load to it in flight"}, [](Draft& d) {
    const ArrivalBarriers full = load_one_box(d, d.blamed(0), 0);
    if (d.fixed) full.await_phase(0, 0);
  });
}

TEST(TensorLoad, MisalignedInWorkgroupMemory) {
  expect_planted(one_thread, {"misaligned tensor_load at index 16", "multiple of 128"},
                 [](Draft& d) { load_one_box(d, d.blamed(d.fixed ? 32 : 16), 0).await_phase(0, 0); });
}

TEST(TensorLoad, MisalignedInItsView) {
  expect_planted(one_thread, {"misaligned tensor_load at index 3 of buffer 0", "multiple of 16"},
                 [](Draft& d) { load_one_box(d, d.blamed(0), d.fixed ? 4 : 3).await_phase(0, 0); });
}

TEST(Cluster, WorkgroupEndsBeforeAMulticastReachesIt) {
  expect_planted(pair, {"workgroup 1 may end with this tensor_load"}, [](Draft& d) {
    d.k.set_cluster(2);
    const ArrivalBarriers full = load_one_box(d, d.blamed(0), 0, Delivery::cluster);
    d.k.when(d.k.block() < (d.fixed ? 2 : 1), [&] { full.await_phase(0, 0); });
  });
}

TEST(Cluster, WorkgroupEndsBeforeAnArrivalReachesIt) {
  expect_planted(pair, {"workgroup 0 may end with this arrive_at"}, [](Draft& d) {
    d.k.set_cluster(2);
    d.k.arrival_barriers(1, 1).arrive_at(d.blamed(0), d.k.block() ^ 1);
    if (d.fixed) d.k.cluster_barrier();
  });
}

TEST(Cluster, MulticastOverWhatAPeerStillUses) {
  expect_planted(pair, {"race: ", "tensor_load", "store", "workgroup 1"}, [](Draft& d) {
    d.k.set_cluster(2);
    const Memory box = d.k.shared(i32, 32);
    const ArrivalBarriers full = d.k.arrival_barriers(1, 1);
    const TiledView view = rows_of(d, d.in);
    box.store(d.blamed(0), 1);
    if (d.fixed) d.k.cluster_barrier();
    full.arrive_expecting(0, 128);
    d.k.when(d.k.block() == 0, [&] { view.tensor_load(box, d.blamed(0), {0}, full, 0, Delivery::cluster); });
    full.await_phase(0, 0);
  });
}

TEST(Cluster, BarrierThatAPeerMisses) {
  expect_planted(pair, {"thread 0 of workgroup 1 misses this cluster_barrier"}, [](Draft& d) {
    d.k.set_cluster(2);
    d.k.when(d.k.block() < (d.fixed ? 2 : 1), [&] { d.k.cluster_barrier(d.blamed()); });
  });
}

TEST(TensorStore, PublishedOnlyAfterTheBarrier) {
  expect_planted(one_workgroup, {"tensor_store of index 1", "may not see the store", "publish_shared"}, [](Draft& d) {
    const Memory box = d.k.shared(i32, 128);
    const TiledView view = rows_of(d, d.out);
    box.store(d.blamed(d.t), 1);
    if (d.fixed) d.k.publish_shared();
    d.k.barrier();
    d.k.publish_shared();
    d.k.when(d.t == 0, [&] { view.tensor_store(box, d.blamed(0), {0}); });
    d.k.await_tensor_stores();
  });
}

/// Stores two boxes from one thread, the second at the given index.
Memory store_two_boxes(Draft& d, const Operand& second) {
  const Memory boxes = d.k.shared(i32, 64);
  const TiledView view = rows_of(d, d.out);
  boxes.store_vector(0, splat(d.t, 64));
  d.k.publish_shared();
  view.tensor_store(boxes, 0, {0});
  view.tensor_store(boxes, second, {32});
  return boxes;
}

TEST(TensorStore, BoxOverwrittenWhileItIsRead) {
  expect_planted(one_thread, {"race: store of index 32", "await_tensor_stores"}, [](Draft& d) {
    const Memory boxes = store_two_boxes(d, d.blamed(32));
    d.k.await_tensor_stores(1);
    boxes.store(d.blamed(d.fixed ? 0 : 32), 2);
    d.k.await_tensor_stores();
  });
}

TEST(TensorStore, InFlightAtTheEnd) {
  expect_planted(one_thread, {"ends with this tensor_store in flight"}, [](Draft& d) {
    store_two_boxes(d, d.blamed(32));
    d.k.await_tensor_stores(d.fixed ? 0 : 1);
  });
}

TEST(TensorStore, ResultReadInTheSameKernel) {
  expect_planted(one_thread, {"race: load of index 63 of buffer 1"}, [](Draft& d) {
    store_two_boxes(d, d.blamed(32));
    d.k.await_tensor_stores();
    d.fresh.store(0, d.out.load(d.blamed(d.fixed ? 64 : 63)));
  });
}

/// A product on the unit that reads workgroup memory by itself.
struct WideProduct {
  Memory memory;
  Accumulator sums;

  explicit WideProduct(Draft& d)
      : memory(d.k.shared(f16, 128 * 16, Swizzle::bytes32)), sums(d.k.accumulator(d.target.matrix_units[0], 64, 64)) {}
  void fill_row(Draft& d, const Operand& index) const { memory.store_vector(index, splat(d.k.constant(f16, 1), 16)); }
  void multiply(Location location, int first_row = 0) const {
    const Tile tile(memory, first_row * 16, 64, 16);
    sums.multiply(tile, tile.transposed(), true, location);
  }
};

TEST(WideMultiply, StoresThatWereNotPublished) {
  expect_planted(one_workgroup, {"multiply of index 0", "publish_shared"}, [](Draft& d) {
    const WideProduct product(d);
    product.fill_row(d, d.blamed(d.t * 16));
    if (d.fixed) d.k.publish_shared();
    d.k.barrier();
    product.multiply(d.blamed());
    d.k.await_multiplies();
  });
}

TEST(TensorStore, CopiesPublishedBeforeTheyEnded) {
  expect_planted(one_workgroup, {"may not see the copy_async"}, [](Draft& d) {
    const Memory staged = d.k.shared(i32, 128);
    const TiledView view = rows_of(d, d.out);
    d.k.copy_async(staged, d.blamed(d.t), d.in, d.t, 1);
    d.k.commit_copies();
    if (d.fixed) d.k.await_copies();
    d.k.publish_shared();
    d.k.await_copies();
    d.k.barrier();
    d.k.when(d.t == 0, [&] { view.tensor_store(staged, d.blamed(0), {0}); });
    d.k.await_tensor_stores();
  });
}

TEST(WideMultiply, TileThatStartsBetweenRowGroups) {
  expect_planted(one_workgroup, {"misaligned multiply", "starts in row 4"}, [](Draft& d) {
    const WideProduct product(d);
    product.fill_row(d, d.t * 16);
    d.k.publish_shared();
    d.k.barrier();
    product.multiply(d.blamed(), d.fixed ? 8 : 4);
    d.k.await_multiplies();
  });
}

TEST(WideMultiply, OneArrivalAfterTheWaitFreesTheTile) {
  expect_planted({.threads = 256, .device = "check:sm_90"}, {"thread 128: race: store", "multiply at"}, [](Draft& d) {
    const WideProduct product(d);
    const ArrivalBarriers empty = d.k.arrival_barriers(1, 1);
    const auto release = [&] { d.k.when(d.t == 77, [&] { empty.arrive(0); }); };
    d.k.when(d.t < 128, [&] { product.fill_row(d, d.t * 16); });
    d.k.publish_shared();
    d.k.barrier();
    d.k.when(d.t < 128, [&] {
      product.multiply(d.blamed());
      if (!d.fixed) release();
      d.k.await_multiplies();
      if (d.fixed) release();
    });
    d.k.when(d.t == 128, [&] {
      empty.await_phase(0, 0);
      product.fill_row(d, d.blamed(0));
    });
  });
}

TEST(WideMultiply, ItsWaitOrdersNoOtherAccess) {
  expect_planted(one_workgroup, {"race: load of index 1"}, [](Draft& d) {
    const WideProduct product(d);
    product.fill_row(d, d.t * 16);
    d.k.publish_shared();
    d.k.barrier();
    product.multiply(Location::current());
    d.fresh.store(d.blamed(d.t), 1);
    d.k.await_multiplies();
    d.out.store(d.t, d.fresh.load(d.blamed(d.fixed ? d.t : d.t ^ 1)));
  });
}

}  // namespace
}  // namespace giz::test
