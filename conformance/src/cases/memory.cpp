// Loads, stores and atomics, on buffers and on workgroup memory.
#include <algorithm>
#include <optional>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/probe.hpp"

namespace giz::conformance {
namespace {

using enum DType;

constexpr int threads = 40, blocks = 2;
constexpr DType stored_dtypes[] = {boolean, i8,      u8,      i16, u16,  i32, u32, i64,
                                   u64,     f8_e4m3, f8_e5m2, f16, bf16, f32, f64};
/// An index that no memory has, for accesses that must touch nothing.
constexpr int wild = 1 << 29;

/// The workgroup copies `count` elements, one for each thread at a time.
void copy_together(Builder& k, const Memory& to, Operand to_first, const Memory& from, Operand from_first, int count) {
  k.barrier();
  k.loop(k.thread(), count, threads, [&](Value at) { to.store(at + to_first, from.load(at + from_first)); });
  k.barrier();
}

/// Every form of load and store, of one length and alignment. Each thread has a slot of its own for each store.
struct Accesses {
  static constexpr int stores = 3;
  int elements;
  Alignment alignment;

  [[nodiscard]] int slot() const { return elements + (alignment == Alignment::element ? 1 : 0); }
  [[nodiscard]] int span() const { return round_up(stores * threads * slot(), 64); }

  void write(Probe& probe, const Memory& from, const Memory& to, const Value& first, const Value& coins) const {
    Builder& k = probe.builder();
    const std::string form = formatted("{} {}", elements, alignment == Alignment::vector ? "aligned" : "unaligned");
    const auto place = [&](int store) {
      return first + ((k.thread() * 7 + store) % threads + store * threads) * slot();
    };
    std::vector<Value> each(static_cast<std::size_t>(elements));
    std::ranges::generate(each, [&, bit = 0]() mutable { return (coins >> bit++ % 31 & 1) == 1; });
    const Value all = coins < 0, some = pack(each);

    const Value loaded = from.load_vector(place(0), elements, alignment);
    probe.result("load of " + form, loaded);
    probe.result("load under one condition of " + form,
                 from.load_vector(select(all, place(1), wild), elements, all, loaded, alignment));
    probe.result("load under a mask of " + form, from.load_vector(place(2), elements, some, 1, alignment));
    to.store_vector(place(0), loaded, alignment);
    to.store_vector(select(all, place(1), wild), loaded, all, alignment);
    to.store_vector(place(2), loaded, some, alignment);
  }
};

void accesses(Trial& trial, DType dtype, List<Accesses> forms, std::optional<Swizzle> shared) {
  Probe probe(trial, threads, blocks);
  Builder& k = probe.builder();
  int count = 0;
  for (const Accesses& form : forms) count += form.span();
  count = round_up(count, 1024);
  const Memory in = probe.input(trial.random().bits(dtype, blocks * count));
  const Memory out = probe.output("the stores", dtype, blocks * count);
  const Value coins = probe.operand(trial.random().bits(i32, probe.all_threads())), own = k.block() * count;
  const auto write_all = [&](const Memory& from, const Memory& to, Value first) {
    for (const Accesses& form : forms) {
      form.write(probe, from, to, first, coins);
      first = first + form.span();
    }
  };
  if (shared) {
    const std::int64_t bytes = 2 * count * size_of(dtype);
    trial.need(bytes <= trial.target().shared_bytes, formatted("{} bytes of workgroup memory", bytes));
    const Memory from = k.shared(dtype, count, *shared), to = k.shared(dtype, count, *shared);
    copy_together(k, from, 0, in, own, count);
    copy_together(k, to, 0, out, own, count);
    write_all(from, to, k.constant(i32, 0));
    copy_together(k, out, own, to, 0, count);
  } else {
    write_all(in, out, own);
  }
  probe.check();
}

/// A mask lets a vector hang over either end of its buffer.
void masked_ends(Trial& trial) {
  Probe probe(trial, threads, 1);
  Builder& k = probe.builder();
  constexpr int count = threads * 4 - 5;
  const Memory in = probe.input(trial.random().bits(f16, count)), out = probe.output("the copy", f16, count);
  const Value first = k.thread() * 4 - 2, at = pack({first, first + 1, first + 2, first + 3});
  const Value inside = at >= 0 && at < count, loaded = in.load_vector(first, 4, inside, -1, Alignment::element);
  probe.result("the load", loaded);
  out.store_vector(first, loaded, inside, Alignment::element);
  probe.check();
}

void index_types(Trial& trial) {
  Probe probe(trial, threads, blocks);
  Builder& k = probe.builder();
  const Memory in = probe.input(trial.random().bits(f32, 200)), shared = k.shared(f32, 200);
  copy_together(k, shared, 0, in, 0, 200);
  for (const DType dtype : {i32, u32, i64}) {
    // Below zero, or wrapped, until the constant is added: so that sum cannot be split in a wider address.
    const Value short_of = k.global_index(dtype) - probe.scalar(dtype, 100);
    probe.result(formatted("a buffer at an {} index", name_of(dtype)), in.load(short_of + 105));
    probe.result(formatted("workgroup memory at an {} index", name_of(dtype)), shared.load(short_of + 105));
    for (const CacheLevel level : {CacheLevel::first, CacheLevel::second}) in.prefetch(short_of * 1'000'003, level);
  }
  probe.result("one element in all threads", in.load(k.block()) + shared.load(7));
  probe.result("elements in falling order", in.load(199 - k.thread()));
  probe.check();
}

void own_stores(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Kernel kernel = gpu.compile(trial.name(), [] {
    Builder k("own_stores", threads);
    const Memory out = k.output(i32), same = k.input(i32);
    const Value i = k.thread(), before = same.load(i);
    out.store(i, before + 1);
    out.store(i, same.load(i) * 10 + before);
    return k.finish();
  });
  const Data start = trial.random().integers(i32, threads, 0, 9);
  const Buffer buffer = upload(gpu, start);
  gpu.run(kernel, 1, threads, {buffer, buffer});
  std::vector<double> want = start.numbers();
  for (double& number : want) number = (number + 1) * 10 + number;
  trial.expect_bits("an input that is also the output", download(gpu, buffer, i32), Data::of(i32, want));
}

void separate_arrays(Trial& trial) {
  Probe probe(trial, threads, 5);
  Builder& k = probe.builder();
  std::vector<Memory> arrays;
  for (const DType dtype : {u8, i64, bf16, f32}) {
    arrays.push_back(k.shared(dtype, threads + 1));
    arrays.back().store(k.thread() + 1, probe.operand(trial.random().bits(dtype, probe.all_threads())));
  }
  k.barrier();
  for (const Memory& array : arrays)
    probe.result(std::string(name_of(array.dtype())), array.load(threads - k.thread()));
  probe.check();
}

void all_workgroup_memory(Trial& trial) {
  Probe probe(trial, threads, 2);
  Builder& k = probe.builder();
  const auto count = static_cast<int>(trial.target().shared_bytes / 4);
  const Memory shared = k.shared(i32, count);
  k.loop(k.thread(), count, threads, [&](Value at) { shared.store(at, at * 3 + k.block()); });
  k.barrier();
  const Variable hash = k.variable(0);
  k.loop(k.thread(), count, threads, [&](Value at) { hash.set(hash * 31 + shared.load(count - 1 - at)); });
  probe.result("a hash of it", hash.get());
  probe.check();
}

void atomics(Trial& trial, DType dtype, bool in_shared) {
  // A workgroup's memory: one element for each thread, then those that they fight over.
  enum Common { sum = threads, lowest, highest, by_retry, passed_on, received, end };
  Probe probe(trial, threads, 6);
  Builder& k = probe.builder();
  // Sums of small whole floats are exact in any order.
  const auto values = [&](std::int64_t count) {
    const std::int64_t most = dtype == f64 ? std::int64_t{1} << 40 : 999;
    return is_float(dtype) ? trial.random().integers(dtype, count, -most, most) : trial.random().bits(dtype, count);
  };
  const Memory out = probe.output("the memory", values(6 * end));
  const Value x = probe.operand(values(probe.all_threads())), y = probe.operand(values(probe.all_threads()));
  const Memory memory = in_shared ? k.shared(dtype, end) : out;
  const Value own = k.block() * +end, first = in_shared ? k.constant(i32, 0) : own, mine = first + k.thread();
  if (in_shared) copy_together(k, memory, 0, out, own, end);

  const Value found_by_add = memory.atomic_add(mine, x);
  if (size_of(dtype) == 4 || dtype == f64) probe.result("what atomic_add found", found_by_add);
  // In a buffer, all workgroups add to the first one's sum.
  k.when(x > y, [&] { memory.atomic_add(+sum, y); });
  if (dtype == i32 || dtype == u32) {
    probe.result("what atomic_min found", memory.atomic_min(mine, y));
    probe.result("what atomic_max found", memory.atomic_max(mine, x));
    probe.result("what atomic_exchange found", memory.atomic_exchange(mine, y));
    probe.result("what compare_exchange found", memory.compare_exchange(mine, y + (x & 1), x));
    memory.atomic_min(+lowest, x);
    memory.atomic_max(+highest, x);

    const Variable expected = k.variable(x), found = k.variable(x + 1);
    k.loop_while([&] { return found != expected; },
                 [&] {
                   expected.set(found);
                   found.set(memory.compare_exchange(+by_retry, expected, expected + y));
                 });
    // Whatever the order, each value that is put in is taken out once.
    memory.atomic_add(first + +received, memory.atomic_exchange(first + +passed_on, x));
    k.barrier();
    k.when(k.thread() == 0,
           [&] { memory.atomic_add(first + +received, memory.atomic_exchange(first + +passed_on, 0)); });
  }
  if (in_shared) copy_together(k, out, own, memory, 0, end);
  probe.check();
}

/// Apart from the rest, since a target that adds i64 word by word refuses to give the old value.
void old_wide_values(Trial& trial) {
  Probe probe(trial, threads, 1);
  Builder& k = probe.builder();
  const Memory out = probe.output("the sums", i64, threads), shared = k.shared(i64, threads);
  const Value x = probe.operand(trial.random().bits(i64, threads));
  shared.store(k.thread(), x * 3);
  probe.result("what atomic_add found in a buffer", out.atomic_add(k.thread(), x));
  probe.result("what atomic_add found in workgroup memory", shared.atomic_add(k.thread(), x));
  try {
    probe.check();
  } catch (const GpuError& error) {
    trial.need(error.kind() != GpuError::Kind::unavailable, "64-bit integers (TargetInfo::dtypes)");
    throw;
  }
}

void every_order(Trial& trial) {
  trial.need(trial.target().has_ordered_atomics, "atomics with an order (Target::has_ordered_atomics)");
  Probe probe(trial, threads, blocks);
  const Memory out = probe.output("the memory", i32, probe.all_threads());
  const Value mine = probe.builder().global_index();
  for (const MemoryOrder order : {MemoryOrder::acquire, MemoryOrder::release, MemoryOrder::acquire_release}) {
    const Value x = probe.operand(trial.random().bits(i32, probe.all_threads()));
    probe.result(formatted("what atomics of order {} found", static_cast<int>(order)),
                 pack({out.atomic_add(mine, x, order), out.atomic_min(mine, x, order), out.atomic_max(mine, ~x, order),
                       out.atomic_exchange(mine, x, order), out.compare_exchange(mine, x + (x & 1), 7, order)}));
  }
  probe.check();
}

/// A split sum: of the teams that share a counter, the one that counts last adds all their parts. A team is a
/// workgroup, or with `has_roles` each subgroup of one.
void last_team_sums(Trial& trial, bool in_roles) {
  const Target& target = trial.target();
  trial.need(target.has_ordered_atomics, "atomics with an order (Target::has_ordered_atomics)");
  trial.need(!in_roles || target.has_roles, "barrier_among (Target::has_roles)");
  constexpr int parts = 6;
  const int team = in_roles ? target.subgroup_size : threads, teams = in_roles ? 2 : 1;
  const int sums = teams * (trial.thorough() ? 256 : 16);
  Probe probe(trial, team * teams, std::int64_t{parts} * sums / teams);
  Builder& k = probe.builder();
  const Memory counters = probe.output("the counters", Data(u32, sums));
  const Memory stored = probe.output("the parts", i32, probe.all_threads());
  const Memory totals = probe.output("the sums", i32, std::int64_t{sums} * team), tickets = k.shared(u32, teams);
  const auto meet = [&] { in_roles ? k.barrier_among(team) : k.barrier(); };
  const Value member = k.thread() % team, own_team = k.thread() / team, sum = k.block() / parts * teams + own_team;

  // The parts are interleaved, so reading one's own brings the others' into a cache, where they may go stale.
  const Value first = (sum * team + member) * parts, mine = first + k.block() % parts;
  const Value before = stored.load(mine);
  stored.store(mine, before + probe.operand(trial.random().bits(i32, probe.all_threads())));
  meet();
  k.when(member == 0, [&] { tickets.store(own_team, counters.atomic_add(sum, 1, MemoryOrder::acquire_release)); });
  meet();
  k.when(tickets.load(own_team) == parts - 1, [&] {
    const Variable total = k.variable(0);
    k.loop(0, parts, 1, [&](Value part) { total.set(total * 31 + stored.load(first + part)); });
    totals.store(sum * team + member, total);
    k.when(member == 0, [&] { counters.store(sum, 0); });
  });
  probe.check();
}

}  // namespace

void add_memory_cases(Suite& suite) {
  constexpr Alignment vector = Alignment::vector, element = Alignment::element;
  const std::vector<Accesses> usual = {{1, vector}, {2, vector}, {4, vector}, {3, element}};
  const std::vector<Accesses> wide = {{8, vector}, {16, vector}, {4, element}};
  for (const DType dtype : stored_dtypes) {
    const auto add = [&](std::string_view place, Level level, const std::vector<Accesses>& forms,
                         std::optional<Swizzle> shared) {
      suite.add(formatted("memory/{}/{}", place, name_of(dtype)), level,
                [=](Trial& trial) { accesses(trial, dtype, forms, shared); });
    };
    if (is_carried_as_another(dtype)) {
      add("buffer", Level::quick, {{1, vector}, {4, vector}}, {});
      continue;
    }
    add("buffer", Level::quick, usual, {});
    add("shared", Level::quick, usual, Swizzle::none);
    if (dtype != u8 && dtype != bf16 && dtype != f32) continue;
    const Level level = dtype == bf16 ? Level::quick : Level::full;
    add("buffer_wide", level, wide, {});
    add("shared_wide", level, wide, Swizzle::none);
    for (const Swizzle swizzle : {Swizzle::bytes32, Swizzle::bytes64, Swizzle::bytes128})
      add(formatted("swizzle{}", static_cast<int>(swizzle)), level, {{1, vector}, {16, vector}, {3, element}}, swizzle);
  }
  suite.add("memory/masked_ends", Level::quick, masked_ends);
  suite.add("memory/index_types", Level::quick, index_types);
  suite.add("memory/own_stores", Level::quick, own_stores);
  suite.add("memory/separate_arrays", Level::quick, separate_arrays);
  suite.add("memory/all_workgroup_memory", Level::quick, all_workgroup_memory);
  for (const DType dtype : {i32, u32, i64, u64, f32, f64})
    for (const bool in_shared : {false, true})
      suite.add(formatted("atomic/{}/{}", in_shared ? "shared" : "buffer", name_of(dtype)), Level::quick,
                [=](Trial& trial) { atomics(trial, dtype, in_shared); });
  suite.add("atomic/old_values/i64", Level::quick, old_wide_values);
  suite.add("atomic/order/each", Level::quick, every_order);
  suite.add("atomic/order/last_workgroup", Level::quick, [](Trial& trial) { last_team_sums(trial, false); });
  suite.add("atomic/order/last_role", Level::quick, [](Trial& trial) { last_team_sums(trial, true); });
}

}  // namespace giz::conformance
