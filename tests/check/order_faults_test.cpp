// Faults in kernels whose workgroups hand data to each other through atomics.
#include "tests/check/planted.hpp"

namespace giz::test {
namespace {

using enum DType;
using enum MemoryOrder;

/// Each workgroup stores a part and counts itself, and the last one adds all parts. The defaults are right.
struct SplitSum {
  MemoryOrder order = acquire_release;
  bool meets_before = true, meets_after = true;
  /// The last one acquires with an atomic of its own.
  bool reads_again = false;
  /// For barrier_among, in place of the workgroup's barrier.
  int team = 0;

  void write(Draft& d) const {
    Builder& k = d.k;
    const Memory ticket = k.shared(i32, 1);
    const auto meet = [&] { team != 0 ? k.barrier_among(team) : k.barrier(); };
    k.when(d.t < 64, [&] {
      d.fresh.store(k.block() * 64 + d.t, d.t);
      if (meets_before) meet();
      k.when(d.t == 0, [&] {
        const Value old = d.out.atomic_add(0, 1, order);
        if (reads_again) k.when(old == k.blocks() - 1, [&] { d.out.atomic_add(0, 0, acquire); });
        ticket.store(0, old);
      });
      if (meets_after) meet();
      k.when(ticket.load(0) == k.blocks() - 1, [&] {
        const Variable total = k.variable(0);
        k.loop(0, k.blocks(), 1, [&](Value part) { total.set(total + d.fresh.load(part * 64 + d.t)); });
        d.out.store(1 + d.t, total);
        k.when(d.t == 0, [&] { d.out.store(0, 0); });
      });
    });
  }
};

void expect_race(SplitSum planted, SplitSum corrected, std::string_view place = "of buffer 2") {
  const auto write = [&](Draft& d) { (d.fixed ? corrected : planted).write(d); };
  expect_planted({.blocks = 5}, {"race: load", place}, write);
  planted.team = corrected.team = 64;
  expect_planted({.threads = 128, .blocks = 5, .device = "check:sm_90"}, {"race: load", place}, write);
}

TEST(Order, ACounterNeedsBothHalves) {
  for (const MemoryOrder order : {relaxed, acquire, release}) expect_race({.order = order}, {});
}

TEST(Order, TheLastMayAcquireByItself) { expect_race({.order = release}, {.order = release, .reads_again = true}); }

TEST(Order, OtherThreadsNeedABarrierOnEachSide) {
  expect_race({.meets_before = false}, {});
  expect_race({.meets_after = false}, {}, "of workgroup memory");
}

TEST(Order, AnAcquireReachesOnlyThreadsThatMeetItsOwnAfterwards) {
  expect_planted({.blocks = 2}, {"workgroup 1, thread 1: race: load", "workgroup 0", "a barrier in between"},
                 [](Draft& d) {
                   d.k.when(d.k.global_index() == 0, [&] { d.fresh.store(d.blamed(0), 1); });
                   d.k.barrier();
                   d.k.when(d.t == 0, [&] { d.out.atomic_add(0, 1, acquire_release); });
                   if (d.fixed) d.k.barrier();
                   d.k.when(d.k.block() == 1, [&] { d.out.store(1 + d.t, d.fresh.load(d.blamed(0))); });
                 });
}

/// Lone threads take a step each, in the order in which the check device runs them.
void expect_in_turn(std::initializer_list<std::string_view> parts,
                    const std::vector<std::function<void(Draft&)>>& steps) {
  expect_planted({.threads = 1, .blocks = static_cast<int>(steps.size())}, parts, [&](Draft& d) {
    for (int block = 0; const auto& step : steps) d.k.when(d.k.block() == block++, [&] { step(d); });
  });
}

void store_and_release(Draft& d) {
  d.fresh.store(d.blamed(0), 1);
  d.out.atomic_add(0, 1, release);
}

std::function<void(Draft&)> acquire_and_load(int flag) {
  return [flag](Draft& d) {
    d.out.atomic_add(flag, 0, acquire);
    d.out.store(9, d.fresh.load(d.blamed(0)));
  };
}

TEST(Order, AReleaseCoversNothingAfterIt) {
  const auto release_early = [](Draft& d) {
    if (!d.fixed) d.out.atomic_add(0, 1, release);
    d.fresh.store(d.blamed(0), 1);
    if (d.fixed) d.out.atomic_add(0, 1, release);
  };
  expect_in_turn({"race: load"}, {release_early, acquire_and_load(0)});
}

TEST(Order, PassesAlongAChainOfFlags) {
  const auto pass_on = [](Draft& d) {
    if (d.fixed) d.out.atomic_add(0, 0, acquire);
    d.k.barrier();
    d.out.atomic_exchange(1, 1, release);
  };
  expect_in_turn({"race: load"}, {store_and_release, pass_on, acquire_and_load(1)});
}

TEST(Order, ARelaxedAtomicKeepsEarlierReleasesButAddsNone) {
  const auto count = [](Draft& d) {
    d.fresh.store(d.blamed(1), 1);
    d.out.atomic_add(0, 1);
  };
  const auto load = [](Draft& d) {
    d.out.atomic_add(0, 0, acquire);
    d.out.store(9, d.fresh.load(d.blamed(d.fixed ? 0 : 1)));
  };
  const auto store = [](Draft& d) {
    d.fresh.store(0, 1);
    d.out.atomic_add(0, 1, release);
  };
  expect_in_turn({"race: load", "workgroup 1"}, {store, count, load});
}

TEST(Order, AFailedExchangeReleasesNothing) {
  const auto try_to_release = [](Draft& d) {
    d.fresh.store(d.blamed(0), 1);
    d.out.compare_exchange(0, d.fixed ? 0 : 5, 1, release);
  };
  expect_in_turn({"race: load"}, {try_to_release, acquire_and_load(0)});
}

TEST(Order, AStoreMustComeAfterEveryWorkgroupsLoad) {
  const auto load = [](bool always_releases) {
    return [always_releases](Draft& d) {
      d.fresh.store(d.k.block(), d.out.load(9));
      d.out.atomic_add(0, 1, always_releases || d.fixed ? release : relaxed);
    };
  };
  const auto overwrite = [](Draft& d) {
    d.out.atomic_add(0, 0, acquire);
    d.out.store(d.blamed(9), 1);
  };
  expect_in_turn({"race: store", "load at", "workgroup 1"}, {load(true), load(false), load(true), overwrite});
}

TEST(Order, JoinsThreadsOfOneWorkgroupToo) {
  expect_planted({.threads = 2}, {"race: load"}, [](Draft& d) {
    d.k.when(d.t == 0, [&] { store_and_release(d); });
    d.k.when(d.t == 1, [&] { acquire_and_load(d.fixed ? 0 : 1)(d); });
  });
}

TEST(Order, DoesNotReachABox) {
  expect_planted({.threads = 1, .blocks = 2, .device = "check:sm_90"}, {"race: tensor_load", "No atomic orders a box"},
                 [](Draft& d) {
                   const Memory box = d.k.shared(i32, 32);
                   const ArrivalBarriers full = d.k.arrival_barriers(1, 1);
                   const TiledView view = d.k.tiled_view(d.fixed ? d.in : d.out, {4096}, {}, {32});
                   d.k.when(d.k.block() == 0, [&] { d.out.store(32, 1); });
                   d.out.atomic_add(0, 1, acquire_release);
                   full.arrive_expecting(0, 128);
                   view.tensor_load(box, 0, {32}, full, 0);
                   full.await_phase(0, 0);
                 });
}

TEST(Order, NoWorkgroupMayWaitForAnotherHere) {
  EXPECT_TRUE(describe("cuda:sm_90").has_forward_progress);
  EXPECT_FALSE(open_device("check:sm_90").target().has_forward_progress);
}

}  // namespace
}  // namespace giz::test
