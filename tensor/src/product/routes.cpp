#include "tensor/src/product/routes.hpp"

#include <algorithm>
#include <bit>

#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/indexing.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product {
namespace {

constexpr int slab_words = 4;

Experts experts_of(const Problem& problem) { return problem.experts.value_or(Experts()); }

/// A pick with a bad number goes to the first expert.
Value checked_expert(Builder& k, const Value& id, const Value& count) {
  const Value is_known = (id >= 0) & (id < count);
  k.require(is_known, "linear: a number in `experts` lies outside the weight's experts");
  return select(is_known, id, 0);
}

/// A counting sort. Each workgroup counts all picks, and places those of its own experts, since the stores take
/// longest.
struct RouteKernel {
  int threads;

  auto operator<=>(const RouteKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.product.route.x{}", threads); }

  [[nodiscard]] Program build(const Target& target) const {
    constexpr int in_flight = 8;
    Builder k(key(), threads, target);
    const Memory order = k.output(DType::i32), slabs = k.output(DType::i32), ids = k.input(DType::i32);
    const Value picks = k.scalar(DType::i32), experts = k.scalar(DType::i32);
    const Divisor slab_rows(k, DType::i32);
    const Memory counts = k.shared(DType::i32, most_experts), next_places = k.shared(DType::i32, most_experts);
    const auto for_each_pick = [&](const std::function<void(const Value&, const Value&)>& body) {
      k.loop(k.thread(), picks, threads * in_flight, [&](const Value& first) {
        const auto pick = [&](int at) { return first + at * threads; };
        const Value loaded = vector_of(in_flight, [&](int at) { return ids.load(pick(at), pick(at) < picks, 0); });
        for (int at = 0; at < in_flight; ++at)
          k.when(pick(at) < picks, [&] { body(pick(at), checked_expert(k, extract(loaded, at), experts)); });
      });
      k.barrier();
    };

    k.loop(k.thread(), experts, threads, [&](const Value& expert) { counts.store(expert, 0); });
    k.barrier();
    k.await_grid();
    for_each_pick([&](const Value& /*pick*/, const Value& expert) { counts.atomic_add(expert, 1); });
    const auto is_own = [&](const Value& expert) { return (expert & (k.blocks() - 1)) == k.block(); };
    k.loop(k.thread() * k.blocks() + k.block(), experts, threads * k.blocks(), [&](const Value& expert) {
      const Variable begin = k.variable(0), slab = k.variable(1);
      k.loop(0, expert, 1, [&](const Value& earlier) {
        const Value count = counts.load(earlier);
        begin.set(begin + count);
        slab.set(slab + slab_rows.quotient(count + slab_rows.size() - 1));
      });
      next_places.store(expert, begin);
      const Value end = begin + counts.load(expert);
      k.loop(begin, end, slab_rows.size(), [&](const Value& first) {
        slabs.store(slab * slab_words, pack({expert, first, end, end}));
        slab.set(slab + 1);
      });
      slabs.store_vector(0, slab - 1, expert == experts - 1);
    });
    k.barrier();
    for_each_pick([&](const Value& pick, const Value& expert) {
      k.when(is_own(expert), [&] { order.store(next_places.atomic_add(expert, 1), pick); });
    });
    return k.finish();
  }
};

}  // namespace

std::int64_t most_slabs(const Problem& problem, const Tiling& tiling) {
  const std::int64_t picks = problem.sizes.m;
  return std::min(picks, picks / tiles::GroupedScheduler::slab_rows(tiling) + experts_of(problem).count);
}

Routes route(const Problem& problem, const Tiling& tiling) {
  if (!problem.experts || !sorts_picks(tiling)) return {};
  constexpr int most_threads = 1024, most_sharers = 32;
  const Gpu& gpu = problem.gpu;
  const int threads = gpu.target().is_processor() ? 1 : std::min(most_threads, gpu.target().max_threads);
  const std::int64_t word = size_of(DType::i32);
  Routes routes = {library::result(gpu, problem.sizes.m * word),
                   library::result(gpu, (most_slabs(problem, tiling) + 1) * slab_words * word)};
  const std::int64_t sharers = threads == 1 ? 1 : std::clamp<std::int64_t>(problem.sizes.m / threads, 1, most_sharers);
  std::vector<Scalar> scalars = {problem.sizes.m, problem.experts->count};
  Divisor::append_arguments(scalars, DType::i32, tiles::GroupedScheduler::slab_rows(tiling));
  gpu.run(find_kernel(gpu, RouteKernel{threads}),
          static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(sharers))), threads,
          {routes.order, routes.slabs, problem.experts->ids}, scalars);
  return routes;
}

KernelRoutes::KernelRoutes(Builder& k, ParameterList<Call>& list, const Tiling& tiling) {
  using Slab = tiles::GroupedScheduler::Slab;
  const auto number = [&](auto get) {
    return list.scalar(k, DType::i32, [get](const Call& call) { return std::invoke(get, call.problem); });
  };
  const Value picks = number([](const Problem& problem) { return problem.sizes.m; });
  const Value picks_in_row = number([](const Problem& problem) { return experts_of(problem).picks_in_row; });
  if (sorts_picks(tiling)) {
    const Memory order = list.input(k, DType::i32, [](const Call& call) { return call.routes.order; });
    const Memory table = list.input(k, DType::i32, [](const Call& call) { return call.routes.slabs; });
    scatter = [order, picks](const Value& place) { return order.load(min(place, picks - 1)); };
    slabs = {[table] { return table.load(0); },
             [table](const Value& slab) {
               const Value words = table.load_vector((slab + 1) * slab_words, slab_words);
               return Slab{extract(words, 0), extract(words, 1), extract(words, 2)};
             }};
  } else {
    const Memory ids = list.input(k, DType::i32, [](const Call& call) { return experts_of(call.problem).ids; });
    const Value count = number([](const Problem& problem) { return experts_of(problem).count; });
    scatter = [picks](const Value& place) { return min(place, picks - 1); };
    slabs = {
        [picks] { return Value(picks); },
        [&k, ids, count](const Value& pick) { return Slab{checked_expert(k, ids.load(pick), count), pick, pick + 1}; }};
  }
  gather = [pick_at = scatter, picks_in_row](const Value& place) { return quotient(pick_at(place), picks_in_row); };
}

}  // namespace giz::tensor::product
