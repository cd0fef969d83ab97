// The async tier: copies, arrival barriers and roles, tiled views, and clusters.
#include <functional>
#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/probe.hpp"

namespace giz::conformance {
namespace {

using enum DType;

constexpr int threads = 64;

void need_roles(const Trial& trial) { trial.need(trial.target().has_roles, "arrival barriers (Target::has_roles)"); }
void need_views(const Trial& trial) { trial.need(trial.target().has_tma, "tiled views (Target::has_tma)"); }
void need_cluster(const Trial& trial, int size) {
  trial.need(trial.target().max_cluster >= size, formatted("clusters of {} (Target::max_cluster)", size));
}

/// A ring of three stages, of which two are always in flight.
void copy_pipeline(Trial& trial, DType dtype, int bytes, Swizzle swizzle) {
  constexpr int stages = 3, rounds = 7, blocks = 2;
  const auto elements = static_cast<int>(bytes / size_of(dtype));
  const int stage = threads * elements;
  Probe probe(trial, threads, blocks);
  Builder& k = probe.builder();
  const Memory in = probe.input(trial.random().bits(dtype, blocks * rounds * stage));
  const Memory out = probe.output("the copy", dtype, blocks * rounds * stage);
  const Memory ring = k.shared(dtype, round_up(stages * stage, 1024), swizzle);
  const Value own = k.thread() * elements;
  const auto start = [&](const Value& round) {
    const Value wanted = round < rounds && (k.thread() + round) % 5 != 0;
    const Value from = select(wanted, (k.block() * rounds + round) * stage + own, 1 << 28);
    k.copy_async(ring, round % stages * stage + own, in, from, elements, wanted);
    k.commit_copies();
  };
  for (int round = 0; round < stages - 1; ++round) start(k.constant(i32, round));
  k.loop(0, rounds, 1, [&](Value round) {
    k.await_copies(stages - 2);
    k.barrier();
    start(round + (stages - 1));
    k.loop(k.thread(), stage, threads, [&](Value at) {
      out.store((k.block() * rounds + round) * stage + at, ring.load(round % stages * stage + stage - 1 - at));
    });
  });
  k.await_copies();
  probe.check();
}

/// One group of threads fills a ring that two others empty.
void producer_and_consumers(Trial& trial, bool with_budgets) {
  need_roles(trial);
  trial.need(!with_budgets || trial.target().has_register_budgets, "register budgets (Target::has_register_budgets)");
  constexpr int stages = 2, rounds = 7;
  const int group = 4 * trial.target().subgroup_size;
  Probe probe(trial, 3 * group, 2);
  Builder& k = probe.builder();
  const Value seed = probe.operand(trial.random().bits(u32, probe.all_threads())), me = k.thread() % group;
  const Memory ring = k.shared(u32, stages * group);
  const ArrivalBarriers full = k.arrival_barriers(stages, group), empty = k.arrival_barriers(stages, 2 * group);
  const auto each_round = [&](const std::function<void(const Value&, const Value&, const Value&)>& body) {
    k.loop(0, rounds, 1, [&](Value round) { body(cast(round, u32), round % stages, round / stages & 1); });
  };
  k.when(
      k.thread() < group,
      [&] {
        if (with_budgets) k.set_registers(40);
        each_round([&](const Value& round, const Value& stage, const Value& parity) {
          empty.await_phase(stage, parity ^ 1);
          ring.store(stage * group + me, seed + round);
          full.arrive(stage);
        });
      },
      [&] {
        if (with_budgets) k.set_registers(232);
        const Variable hash = k.variable(seed);
        each_round([&](const Value&, const Value& stage, const Value& parity) {
          full.await_phase(stage, parity);
          hash.set(hash * 31 + ring.load(stage * group + group - 1 - me));
          empty.arrive(stage);
        });
        probe.result("what the consumers read", hash.get());
      });
  probe.check();
}

void barriers_among_groups(Trial& trial) {
  need_roles(trial);
  const int group = 2 * trial.target().subgroup_size;
  Probe probe(trial, 3 * group, 2);
  Builder& k = probe.builder();
  const Memory shared = k.shared(u32, 3 * group);
  const Variable value = k.variable(probe.operand(trial.random().bits(u32, probe.all_threads())));
  // Each group meets another number of times, so one barrier for them all would hang.
  k.loop(0, k.thread() / group + 1, 1, [&](Value) {
    shared.store(k.thread(), value);
    k.barrier_among(group);
    value.set(value * 3 + shared.load(k.thread() ^ (group - 1)));
    k.barrier_among(group);
  });
  probe.result("the value", value.get());
  probe.check();
}

/// An array with padded rows, and one workgroup for each box. No size is a multiple of its box.
class Boxes {
 public:
  Boxes(DType dtype, Swizzle swizzle, int rank) : dtype_(dtype), swizzle_(swizzle) {
    const int row_bytes = swizzle == Swizzle::none ? 48 : static_cast<int>(swizzle);
    box_.assign(static_cast<std::size_t>(rank), 2);
    box_.back() = static_cast<int>(row_bytes / size_of(dtype));
    if (rank > 1) box_[box_.size() - 2] = 8;
  }

  [[nodiscard]] int blocks() const { return 1 << box_.size(); }
  [[nodiscard]] int box_elements() const { return std::accumulate(box_.begin(), box_.end(), 1, std::multiplies()); }
  [[nodiscard]] int array_elements() const { return blocks() * box_elements(); }
  [[nodiscard]] Memory shared(Builder& k) const {
    return k.shared(dtype_, 1024 + round_up(box_elements(), 1024), swizzle_);
  }

  [[nodiscard]] TiledView view(Probe& probe, const Memory& array, bool whole_vectors) const {
    std::vector<Operand> sizes, strides;
    int stride = array_elements();
    for (std::size_t axis = 0; axis < box_.size(); ++axis) {
      const auto number = [&](int n) {
        return axis == 1 ? Operand(n) : Operand(probe.scalar(axis == 0 ? i32 : i64, n));
      };
      stride /= 2 * box_[axis];
      const int size = box_[axis] + box_[axis] / 2 + (box_[axis] > 2 ? 1 : 0);
      const int step = whole_vectors && axis + 1 == box_.size() ? static_cast<int>(16 / size_of(dtype_)) : 1;
      sizes.push_back(number(size / step * step));
      if (axis + 1 < box_.size()) strides.push_back(number(stride));
    }
    return probe.builder().tiled_view(array, sizes, strides, box_, swizzle_);
  }

  [[nodiscard]] std::vector<Operand> corner(Builder& k) const {
    std::vector<Operand> corner;
    corner.reserve(box_.size());
    for (const int side : box_) corner.emplace_back((k.block() >> corner.size() & 1) * side);
    return corner;
  }

 private:
  DType dtype_;
  Swizzle swizzle_;
  std::vector<int> box_;
};

void tensor_loads(Trial& trial, DType dtype, Swizzle swizzle, int rank) {
  need_views(trial);
  const Boxes boxes(dtype, swizzle, rank);
  const int count = boxes.box_elements();
  Probe probe(trial, threads, boxes.blocks());
  Builder& k = probe.builder();
  const TiledView view = boxes.view(probe, probe.input(trial.random().bits(dtype, boxes.array_elements())), false);
  const Memory out = probe.output("the boxes", dtype, boxes.array_elements()), shared = boxes.shared(k);
  const ArrivalBarriers landed = k.arrival_barriers(2, 1);
  k.when(k.thread() == 0, [&] {
    landed.arrive_expecting(1, count * size_of(dtype));
    view.tensor_load(shared, 1024, boxes.corner(k), landed, 1);
  });
  landed.await_phase(1, 0);
  k.loop(k.thread(), count, threads, [&](Value at) { out.store(k.block() * count + at, shared.load(at + 1024)); });
  probe.check();
}

void tensor_stores(Trial& trial, DType dtype, Swizzle swizzle, int rank) {
  need_views(trial);
  const Boxes boxes(dtype, swizzle, rank);
  const int count = boxes.box_elements();
  Probe probe(trial, threads, boxes.blocks());
  Builder& k = probe.builder();
  const TiledView view = boxes.view(probe, probe.output("the array", dtype, boxes.array_elements()), true);
  const Memory in = probe.input(trial.random().bits(dtype, boxes.array_elements())), shared = boxes.shared(k);
  k.loop(k.thread(), count, threads, [&](Value at) { shared.store(at + 1024, in.load(k.block() * count + at)); });
  k.publish_shared();
  k.barrier();
  k.when(k.thread() == 0, [&] {
    view.tensor_store(shared, 1024, boxes.corner(k));
    k.await_tensor_stores();
    shared.store(1024, 0);
  });
  probe.check();
}

/// Each workgroup loads one part of a tile for all, again and again, once all have read the last one.
void multicast(Trial& trial, int size) {
  need_views(trial);
  need_cluster(trial, size);
  constexpr int part_rows = 8, columns = 64, part = part_rows * columns, rounds = 3, clusters = 3;
  const int tile = size * part, rows = clusters * rounds * size * part_rows - 11;
  Probe probe(trial, threads, clusters * size);
  Builder& k = probe.builder();
  k.set_cluster(size);
  const Memory in = probe.input(trial.random().bits(bf16, rows * columns));
  const Memory out = probe.output("the tiles", bf16, clusters * size * rounds * tile);
  const TiledView view = k.tiled_view(in, {rows, columns}, {columns}, {part_rows, columns}, Swizzle::bytes128);
  const Memory shared = k.shared(bf16, tile, Swizzle::bytes128);
  const ArrivalBarriers full = k.arrival_barriers(1, 1), empty = k.arrival_barriers(1, size);
  const Value rank = k.block() % size;
  k.loop(0, rounds, 1, [&](Value round) {
    k.when(k.thread() == 0, [&] {
      empty.await_phase(0, (round & 1) ^ 1);
      full.arrive_expecting(0, 2 * tile);
      const Value row = ((k.block() / size * rounds + round) * size + rank) * part_rows;
      view.tensor_load(shared, rank * part, {row, 0}, full, 0, Delivery::cluster);
    });
    full.await_phase(0, round & 1);
    k.loop(k.thread(), tile, threads,
           [&](Value at) { out.store((k.block() * rounds + round) * tile + at, shared.load(at)); });
    k.barrier();
    k.when(k.thread() < size, [&] { empty.arrive_at(0, k.thread()); });
  });
  k.cluster_barrier();
  probe.check();
}

void cluster_barriers(Trial& trial, int size) {
  need_cluster(trial, size);
  Probe probe(trial, threads, 3 * size);
  Builder& k = probe.builder();
  k.set_cluster(size);
  const Memory mailboxes = probe.output("the mailboxes", u32, probe.all_threads());
  const Variable value = k.variable(probe.operand(trial.random().bits(u32, probe.all_threads())));
  const Value neighbour = k.block() / size * size + (k.block() + 1) % size;
  k.loop(0, 3, 1, [&](Value) {
    mailboxes.store(k.global_index(), value);
    k.cluster_barrier();
    value.set(value * 3 + mailboxes.load(neighbour * threads + threads - 1 - k.thread()));
    k.cluster_barrier();
  });
  probe.result("the value", value.get());
  probe.check();
}

}  // namespace

void add_async_cases(Suite& suite) {
  const auto add_copy = [&](DType dtype, int bytes, Swizzle swizzle) {
    suite.add(formatted("async/copy/{}/{}_bytes_swizzle{}", name_of(dtype), bytes, static_cast<int>(swizzle)),
              Level::quick, [=](Trial& trial) { copy_pipeline(trial, dtype, bytes, swizzle); });
  };
  add_copy(f32, 4, Swizzle::none);
  add_copy(u8, 8, Swizzle::bytes32);
  add_copy(f32, 16, Swizzle::none);
  add_copy(bf16, 16, Swizzle::bytes128);

  suite.add("async/roles/ring", Level::quick, [](Trial& trial) { producer_and_consumers(trial, false); });
  suite.add("async/roles/register_budgets", Level::quick, [](Trial& trial) { producer_and_consumers(trial, true); });
  suite.add("async/roles/barrier_among", Level::quick, barriers_among_groups);

  const auto add_view = [&](DType dtype, Swizzle swizzle, int rank) {
    const std::string form = formatted("{}/rank{}_swizzle{}", name_of(dtype), rank, static_cast<int>(swizzle));
    suite.add("async/tensor_load/" + form, Level::quick,
              [=](Trial& trial) { tensor_loads(trial, dtype, swizzle, rank); });
    suite.add("async/tensor_store/" + form, Level::quick,
              [=](Trial& trial) { tensor_stores(trial, dtype, swizzle, rank); });
  };
  add_view(f32, Swizzle::none, 1);
  add_view(f32, Swizzle::none, 2);
  add_view(u8, Swizzle::bytes32, 2);
  add_view(bf16, Swizzle::bytes128, 2);
  add_view(f16, Swizzle::bytes64, 3);
  add_view(i64, Swizzle::bytes128, 5);

  for (const int size : {2, 4}) {
    suite.add(formatted("async/cluster/barrier/{}", size), Level::quick,
              [=](Trial& trial) { cluster_barriers(trial, size); });
    suite.add(formatted("async/cluster/multicast/{}", size), Level::quick,
              [=](Trial& trial) { multicast(trial, size); });
  }
}

}  // namespace giz::conformance
