// Faults that a kernel for any device can have.
#include "tests/check/planted.hpp"

namespace giz::test {
namespace {

using enum DType;

TEST(Bounds, LoadPastABuffer) {
  expect_planted({.blocks = 2}, {"workgroup 1, thread 63", "load of index 4096 is outside buffer 0"}, [](Draft& d) {
    const Value i = d.k.global_index();
    d.out.store(i, d.in.load(d.blamed(i + (d.fixed ? 3968 : 3969))));
  });
}

TEST(Bounds, StoreBeforeWorkgroupMemory) {
  expect_planted({}, {"thread 0", "store of index -1 is outside workgroup memory"},
                 [](Draft& d) { d.k.shared(i32, 64).store(d.blamed(d.t - (d.fixed ? 0 : 1)), 1); });
}

TEST(Alignment, Vector) {
  expect_planted({}, {"misaligned load at index 2", "8 bytes past a multiple of 16"}, [](Draft& d) {
    const Alignment promise = d.fixed ? Alignment::element : Alignment::vector;
    d.out.store_vector(d.t * 4, d.in.load_vector(d.blamed(d.t * 4 + 2), 4, promise));
  });
}

TEST(Unwritten, Buffer) {
  expect_planted({}, {"thread 40", "load of index 40 of buffer 2", "unwritten"}, [](Draft& d) {
    d.k.when(d.t != (d.fixed ? -1 : 40), [&] { d.fresh.store(d.t, 1); });
    d.out.store(d.t, d.fresh.load(d.blamed(d.t)));
  });
}

TEST(Unwritten, CounterOfAnAtomic) {
  expect_planted({}, {"atomic_add of index 0", "unwritten"},
                 [](Draft& d) { (d.fixed ? d.out : d.fresh).atomic_add(d.blamed(0), 1); });
}

TEST(Unwritten, WorkgroupMemoryThatOnlyTheLastWorkgroupWrote) {
  expect_planted({.blocks = 2}, {"workgroup 1, thread 0", "unwritten"}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 64);
    d.k.when(d.k.block() < (d.fixed ? 2 : 1), [&] { shared.store(d.t, 1); });
    d.out.store(d.k.global_index(), shared.load(d.blamed(d.t)));
  });
}

TEST(Unwritten, ValueThatWouldLoopForEver) {
  expect_planted({.threads = 1}, {"unwritten"}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 1);
    if (d.fixed) shared.store(0, 0);
    const Value flag = shared.load(d.blamed(0));
    d.k.loop_while([&] { return flag != 0; }, [] {});
  });
}

TEST(Race, ReadAfterWriteWithinOneSubgroup) {
  expect_planted({.threads = 32}, {"race: load of index 1", "thread 0", "store at", "thread 1"}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 32);
    shared.store(d.blamed(d.t), d.t);
    const Value partner = shuffle_xor(d.t, 1);  // Orders nothing.
    if (d.fixed) d.k.barrier();
    d.out.store(d.t, shared.load(d.blamed(partner)));
  });
}

TEST(Race, WhenTheReaderHappensToRunFirst) {
  expect_planted({}, {"race: store of index 0", "load at"}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 1);
    const auto read = [&] { d.out.store(0, shared.load(d.blamed(0))); };
    if (!d.fixed) d.k.when(d.t == 0, read);
    d.k.when(d.t == 1, [&] { shared.store(d.blamed(0), 1); });
    d.k.barrier();
    if (d.fixed) d.k.when(d.t == 0, read);
  });
}

TEST(Race, WriteAfterAReadByAnyOfManyReaders) {
  // Thread 0's read is the oldest of hundreds, and the only one that the store does not come after.
  expect_planted({.threads = 256, .device = "check:sm_90"}, {"race: store", "thread 0. "}, [](Draft& d) {
    const Memory shared = d.k.shared(i32, 1);
    const ArrivalBarriers done = d.k.arrival_barriers(1, d.fixed ? 256 : 255);
    d.k.when(d.t == 0, [&] { shared.store(0, 1); });
    d.k.barrier();
    d.k.loop(0, 5, 1, [&](const Value& trip) {
      d.k.when(trip == 0 || d.t != 0, [&] { d.out.store(d.t, shared.load(d.blamed(0))); });
    });
    d.k.when(d.t >= (d.fixed ? 0 : 1), [&] { done.arrive(0); });
    done.await_phase(0, 0);
    d.k.when(d.t == 9, [&] { shared.store(d.blamed(0), 2); });
  });
}

TEST(Race, NarrowStoreIntoAVectorThatOthersRead) {
  expect_planted({}, {"race: store of index 3", "thread 1: ", "thread 0. "}, [](Draft& d) {
    d.fresh.store_vector(d.t * 4, d.out.load_vector(d.blamed(d.t * 4), 4));
    d.k.when(d.t == 1, [&] { d.out.store(d.blamed(d.fixed ? 4 : 3), 1); });
  });
}

TEST(Race, NeighbouringBytesAreApart) {
  expect_planted({}, {"race: store of index 0"},
                 [](Draft& d) { d.k.shared(u8, 64).store(d.blamed(d.fixed ? d.t : d.t / 2), 1); });
}

TEST(Race, SameValueFromTwoWorkgroups) {
  expect_planted({.threads = 1, .blocks = 2}, {"workgroup 1, thread 0: race", "workgroup 0, thread 0"}, [](Draft& d) {
    d.k.barrier();
    d.out.store(d.blamed(d.fixed ? d.k.block() : d.t), 7);
  });
}

TEST(Race, StoreToWhatAnEarlierWorkgroupRead) {
  expect_planted({.threads = 1, .blocks = 3}, {"workgroup 2, thread 0: race", "load at", "workgroup 0"}, [](Draft& d) {
    d.fresh.store(d.k.block(), d.out.load(d.blamed(0)));
    d.k.when(d.k.block() == 2, [&] { d.out.store(d.blamed(d.fixed ? 1 : 0), 1); });
  });
}

TEST(Race, PlainLoadBesideAtomics) {
  expect_planted({}, {"race: load", "atomic_add at"}, [](Draft& d) {
    d.out.atomic_add(d.blamed(0), 1);
    if (d.fixed) d.k.barrier();
    d.fresh.store(d.t, d.out.load(d.blamed(0)));
  });
}

TEST(Race, ARelaxedTicketOrdersNothingBetweenWorkgroups) {
  expect_planted({.threads = 1, .blocks = 2}, {"workgroup 1", "race: load", "workgroup 0", "Nothing orders"},
                 [](Draft& d) {
                   d.fresh.store(d.blamed(d.k.block()), 1);
                   const Value ticket = d.out.atomic_add(0, 1);
                   d.k.when(ticket == 1, [&] { d.out.store(1, d.fresh.load(d.blamed(d.fixed ? 1 : 0))); });
                 });
}

/// Each thread counts into a bin on each trip. With one thread to a bin, two meet only across trips or workgroups.
void expect_histogram(const Grid& grid, bool in_workgroup_memory, int threads_to_a_bin, int trips,
                      std::string_view remedy) {
  expect_planted(grid, {"race: ", remedy}, [&](Draft& d) {
    const Memory bins = in_workgroup_memory ? d.k.shared(i32, 128) : d.out;
    if (in_workgroup_memory) bins.store_vector(d.t * 2, splat(d.t, 2));
    d.k.barrier();
    d.k.loop(0, trips, 1, [&](const Value& trip) {
      const auto bin = [&] { return d.in.load(d.t) + d.t / threads_to_a_bin + trip; };
      if (d.fixed) bins.atomic_add(bin(), 1);
      if (!d.fixed) bins.store(bin(), bins.load(bin()) + 1);
    });
  });
}

TEST(Remedy, AHistogramNeedsAnAtomic) {
  for (const bool in_workgroup_memory : {false, true}) {
    expect_histogram({}, in_workgroup_memory, 8, 1, "use an atomic, such as atomic_add");
    expect_histogram({}, in_workgroup_memory, 1, 2, "use an atomic, such as atomic_add");
  }
  expect_histogram({.blocks = 2}, false, 1, 1, "Make both accesses atomic");
}

TEST(Remedy, ARunningMaximumNeedsAnAtomic) {
  expect_planted({}, {"use an atomic"}, [](Draft& d) {
    if (d.fixed) d.out.atomic_max(0, d.t);
    if (!d.fixed) d.k.when(d.t > d.out.load(d.blamed(0)), [&] { d.out.store(d.blamed(0), d.t); });
  });
}

TEST(Remedy, OneStoreByManyThreadsNeedsNoBarrier) {
  expect_planted({}, {"Let only one thread store there, or use an atomic"},
                 [](Draft& d) { d.k.when(d.t < (d.fixed ? 1 : 2), [&] { d.out.store(d.blamed(0), d.t); }); });
}

TEST(Remedy, AnUpdateThatOthersOnlyReadNeedsABarrier) {
  for (const bool by_one_thread : {false, true}) {
    expect_planted({}, {"Put a barrier between them"}, [&](Draft& d) {
      const Value own = by_one_thread ? d.t * 0 : d.t, sum = d.out.load(own) + d.out.load(own + 1);
      if (d.fixed) d.k.barrier();
      d.k.when(own == d.t, [&] { d.out.store(d.blamed(own), sum); });
    });
  }
}

TEST(Remedy, ARaceIsReportedBeforeTheFaultsThatFollowIt) {
  expect_planted({}, {"race: store"}, [](Draft& d) {
    const Value next = d.out.load(d.blamed(d.t + 1));
    if (d.fixed) d.k.barrier();
    d.out.store(d.blamed(d.t), next);
    if (!d.fixed) d.out.store(d.t - 1, next);
  });
}

TEST(Missed, Barrier) {
  expect_planted({}, {"thread 48 misses this barrier, and has ended"},
                 [](Draft& d) { d.k.when(d.t < (d.fixed ? 64 : 48), [&] { d.k.barrier(d.blamed()); }); });
}

TEST(Missed, BarrierInTheOtherBranch) {
  expect_planted({}, {"thread 32 misses this barrier, and waits at the barrier at"}, [](Draft& d) {
    const auto one = [&] { d.k.barrier(d.blamed()); };
    const auto other = [&] { d.k.barrier(d.blamed()); };
    d.k.when((d.fixed ? d.k.block() : d.t) < 32, one, other);
  });
}

TEST(Missed, BarrierOnAnotherTrip) {
  expect_planted({}, {"thread 1 misses this barrier on trip 0"}, [](Draft& d) {
    d.k.loop(0, 2, 1, [&](const Value& trip) {
      d.k.when(trip == (d.fixed ? d.k.block() : d.t % 2), [&] { d.k.barrier(d.blamed()); });
    });
  });
}

TEST(Missed, SubgroupOperation) {
  expect_planted({}, {"thread 40 misses this subgroup_sum"}, [](Draft& d) {
    d.k.when(d.t < (d.fixed ? 32 : 40), [&] { d.out.store(d.t, subgroup_sum(d.blamed(d.t))); });
  });
}

TEST(AwaitGrid, InputReadBeforeIt) {
  expect_planted({}, {"load of index 0 of buffer 0", "before await_grid"}, [](Draft& d) {
    if (d.fixed) d.k.await_grid();
    const Value value = d.in.load(d.blamed(d.t));
    if (!d.fixed) d.k.await_grid();
    d.out.store(d.t, value);
  });
}

TEST(AsyncCopy, TargetReadBeforeItsBatchIsAwaited) {
  expect_planted({}, {"load of index 64", "copy_async at", "await_copies"}, [](Draft& d) {
    const Memory staged = d.k.shared(i32, 128);
    d.k.copy_async(staged, d.t, d.in, d.t, 1);
    d.k.commit_copies();
    d.k.copy_async(staged, d.blamed(d.t + 64), d.in, d.t, 1);
    d.k.commit_copies();
    d.k.await_copies(1);
    d.out.store(d.t, staged.load(d.blamed(d.t + (d.fixed ? 0 : 64))));
  });
}

TEST(AsyncCopy, BarrierBeforeTheWait) {
  expect_planted({}, {"race: load", "copy_async at"}, [](Draft& d) {
    const Memory staged = d.k.shared(i32, 64);
    d.k.copy_async(staged, d.blamed(d.t), d.in, d.t, 1);
    d.k.commit_copies();
    if (!d.fixed) d.k.barrier();
    d.k.await_copies();
    if (d.fixed) d.k.barrier();
    d.out.store(d.t, staged.load(d.blamed(d.t ^ 1)));
  });
}

/// One subgroup's accumulator, and a tile of zeros that all threads can see.
struct SmallProduct {
  Memory memory;
  Accumulator sums;

  explicit SmallProduct(Draft& d)
      : memory(d.k.shared(f16, 512)), sums(d.k.accumulator(portable_matrix_unit(f16), 16, 16)) {
    d.k.loop(d.t, 512, 64, [&](const Value& i) { memory.store(i, 0); });
    d.k.barrier();
  }
  void multiply(Location location, const Operand& first = 0) const {
    const Tile tile(memory, first, 16, 16);
    sums.multiply(tile, tile, true, location);
  }
};

TEST(Multiply, AccumulatorReadBeforeItsWait) {
  expect_planted({}, {"accumulator is read", "await_multiplies"}, [](Draft& d) {
    const SmallProduct product(d);
    product.multiply(Location::current());
    product.multiply(d.blamed());
    d.k.await_multiplies(d.fixed ? 0 : 1);
    d.out.store(d.t, cast(extract(product.sums.get(d.blamed()), 0), i32));
  });
}

TEST(Multiply, TileOverwrittenWhileAnotherUnitReadsIt) {
  expect_planted({}, {"race: store", "multiply at", "thread 32"}, [](Draft& d) {
    const SmallProduct product(d);
    product.multiply(d.blamed());
    if (!d.fixed) d.k.barrier();
    d.k.await_multiplies();
    if (d.fixed) d.k.barrier();
    d.k.when(d.t == 5, [&] { product.memory.store(d.blamed(0), 1); });
  });
}

TEST(Multiply, MisalignedTile) {
  expect_planted({}, {"misaligned multiply at index 4"}, [](Draft& d) {
    SmallProduct(d).multiply(d.blamed(), d.fixed ? 8 : 4);
    d.k.await_multiplies();
  });
}

TEST(Multiply, TilesDifferWithinAUnit) {
  expect_planted({}, {"thread 16: multiply has another left tile than in thread 0"}, [](Draft& d) {
    SmallProduct(d).multiply(d.blamed(), d.t / (d.fixed ? 32 : 16) * 16);
    d.k.await_multiplies();
  });
}

}  // namespace
}  // namespace giz::test
