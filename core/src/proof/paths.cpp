#include "core/src/proof/paths.hpp"

#include <algorithm>

#include "codegen/src/support/text.hpp"

namespace giz::core {
namespace {

using ir::Op;

constexpr Swizzle widest_swizzle = Swizzle::bytes128;
/// Of the async paths' square operands: a row of f32 fills the widest swizzle.
constexpr int side = 32, square = side * side, square_bytes = 4 * square;

/// The parameters that all the products share.
struct ProductKernel {
  ProductKernel(const std::string& name, int size, const Target& target)
      : threads(size), k("giz.proof " + name, size, target) {}

  /// Calls `body(at)` for each `at` below `count`, which is a multiple of the threads.
  void share(int count, const std::function<void(const Value&)>& body) {
    k.loop(k.thread(), count, threads, [&](const Value& at) { body(at); });
  }
  /// Element `at` of the result, from a square left operand.
  [[nodiscard]] Value dot(const Memory& staged, const Value& at) {
    const Variable sum = k.variable(0.0F);
    k.loop(0, side, 1, [&](const Value& step) {
      sum.set(sum + staged.load(at / side * side + step) * right.load(step * side + at % side));
    });
    return sum.get();
  }

  int threads;
  Builder k;
  Memory out = k.output(DType::f32), left = k.input(DType::f32), right = k.input(DType::f32);
};

/// A unit's product has one part of K for each way in which the unit takes its operands.
struct UnitProduct {
  enum class Part { along_k, across_k, chained };

  explicit UnitProduct(const MatrixUnit& chosen) : unit(chosen) {
    if (!unit.left.is_k_major && !unit.right.is_k_major) parts.push_back(Part::across_k);
    if (unit.chains) parts.push_back(Part::chained);
  }
  [[nodiscard]] int whole_depth() const { return depth * static_cast<int>(parts.size()); }
  /// Of an operand, whose stored rows are never shorter than the swizzle.
  [[nodiscard]] int elements_for(int outer) const { return std::max(outer, swizzled_row) * depth; }

  [[nodiscard]] Program build(const std::string& name, const Target& target) const {
    const int rows = std::max(unit.rows, 32);
    ProductKernel p(name, m / rows * unit.threads, target);
    Builder& k = p.k;
    const Memory left = k.shared(unit.input, elements_for(m), widest_swizzle);
    const Memory right = k.shared(unit.right_input, elements_for(n), widest_swizzle);
    const Value first_row = k.thread() / unit.threads * rows;
    const Accumulator sums = k.accumulator(unit, rows, n);
    // The first multiply must drop these, on a condition that no compiler can know.
    sums.set(splat(k.constant(unit.sum, 1), sums.elements()));
    const Value is_later_block = k.block() > 0;
    for (int first = 0; const Part part : parts) {
      const auto left_at = [&](const Value& row, const Value& step) {
        return cast(p.left.load(row * whole_depth() + first + step), unit.input);
      };
      const bool across = part == Part::across_k;
      const Tile a = across ? Tile(left, 0, depth, m).transposed() : Tile(left, 0, m, depth);
      const Tile b = across ? Tile(right, 0, depth, n) : Tile(right, 0, n, depth).transposed();
      p.share(m * depth,
              [&](const Value& at) { left.store(a.index(at / depth, at % depth), left_at(at / depth, at % depth)); });
      p.share(depth * n, [&](const Value& at) {
        right.store(b.index(at / n, at % n), cast(p.right.load(first * n + at), unit.right_input));
      });
      k.publish_shared();
      k.barrier();
      if (part == Part::chained) {
        const Accumulator layout = k.accumulator(unit, rows, depth);
        std::vector<Value> held(static_cast<std::size_t>(layout.elements()));
        for (int e = 0; e < layout.elements(); ++e) held[e] = left_at(first_row + layout.row(e), layout.column(e));
        sums.multiply(pack(held), b);
      } else {
        sums.multiply(a.slice(first_row, 0, rows, depth), b, first == 0 ? Operand(is_later_block) : Operand(true));
      }
      k.await_multiplies();
      k.barrier();
      first += depth;
    }
    const Value all = cast(sums.get(), DType::f32);
    for (int e = 0; e < sums.elements(); ++e)
      p.out.store((first_row + sums.row(e)) * n + sums.column(e), extract(all, e));
    return k.finish();
  }

  MatrixUnit unit;
  int m = std::max(unit.rows, 64), n = std::min(std::max(unit.columns, 64), unit.max_columns);
  int swizzled_row = static_cast<int>(widest_swizzle) / static_cast<int>(size_of(unit.input));
  int depth = std::max({swizzled_row, unit.depth, 32});
  std::vector<Part> parts = {Part::along_k};
};

FastPath path_of(const MatrixUnit& unit, const Target& target) {
  const UnitProduct product(unit);
  const std::string name = formatted("the {}x{}x{} matrix unit for {} times {}", unit.rows, unit.columns, unit.depth,
                                     name_of(unit.input), name_of(unit.right_input));
  return {.name = name,
          .product = [=, &target] { return product.build(name, target); },
          .m = product.m,
          .n = product.n,
          .k = product.whole_depth(),
          .turn_off =
              [unit](ir::TargetInfo& info) {
                info = info.without_units([&](const MatrixUnit& other) { return other == unit; });
              }};
}

void by_async_copies(ProductKernel& p, const Memory& staged) {
  constexpr int run = 4;
  p.share(square / run, [&](const Value& at) { p.k.copy_async(staged, at * run, p.left, at * run, run); });
  p.k.commit_copies();
  p.k.await_copies();
  p.k.barrier();
  p.share(square, [&](const Value& at) { p.out.store(at, p.dot(staged, at)); });
}

/// The first half of the threads stages what the second multiplies.
void by_roles(ProductKernel& p, const Memory& staged) {
  Builder& k = p.k;
  const int role = p.threads / 2;
  const ArrivalBarriers full = k.arrival_barriers(1, 1);
  k.when(
      k.thread() < role,
      [&] {
        k.loop(k.thread(), square, role, [&](const Value& at) { staged.store(at, p.left.load(at)); });
        k.barrier_among(role);
        k.when(k.thread() == 0, [&] { full.arrive(0); });
      },
      [&] {
        full.await_phase(0, 0);
        k.loop(k.thread() - role, square, role, [&](const Value& at) { p.out.store(at, p.dot(staged, at)); });
      });
}

TiledView view_of_square(Builder& k, const Memory& buffer, int box_rows) {
  return k.tiled_view(buffer, {side, side}, {side}, {box_rows, side}, widest_swizzle);
}

void by_tiled_views(ProductKernel& p, const Memory& staged) {
  Builder& k = p.k;
  const TiledView from = view_of_square(k, p.left, side), to = view_of_square(k, p.out, side);
  const Memory result = k.shared(DType::f32, square, widest_swizzle);
  const ArrivalBarriers full = k.arrival_barriers(1, 1);
  k.when(k.thread() == 0, [&] {
    full.arrive_expecting(0, square_bytes);
    from.tensor_load(staged, 0, {0, 0}, full, 0);
  });
  full.await_phase(0, 0);
  p.share(square, [&](const Value& at) { result.store(at, p.dot(staged, at)); });
  k.publish_shared();
  k.barrier();
  k.when(k.thread() == 0, [&] {
    to.tensor_store(result, 0, {0, 0});
    k.await_tensor_stores();
  });
}

/// Each of two workgroups loads half of the rows for both, and multiplies the other's.
void by_multicast(ProductKernel& p, const Memory& staged) {
  constexpr int half = square / 2;
  Builder& k = p.k;
  k.set_cluster(2);
  const TiledView from = view_of_square(k, p.left, side / 2);
  const ArrivalBarriers full = k.arrival_barriers(1, 1), ready = k.arrival_barriers(1, 1);
  k.when(k.thread() == 0, [&] {
    full.arrive_expecting(0, square_bytes);
    ready.arrive_at(0, k.block() ^ 1);
    ready.await_phase(0, 0);
    from.tensor_load(staged, k.block() * half, {k.block() * (side / 2), 0}, full, 0, Delivery::cluster);
  });
  full.await_phase(0, 0);
  const Value first = (k.block() ^ 1) * half;
  p.share(half, [&](const Value& at) { p.out.store(first + at, p.dot(staged, first + at)); });
  k.cluster_barrier();
}

void drop_async_copies(ir::TargetInfo& info) {
  info.ops = info.ops.without({Op::copy_async, Op::commit_copies, Op::await_copies});
}

void drop_clusters(ir::TargetInfo& info) {
  info.ops = info.ops.without({Op::arrive_at, Op::cluster_barrier});
  info.max_cluster = 1;
}

void drop_tiled_views(ir::TargetInfo& info) {
  info.ops = info.ops.without({Op::tensor_load, Op::tensor_store, Op::await_tensor_stores});
  drop_clusters(info);
}

void drop_roles(ir::TargetInfo& info) {
  info.ops =
      info.ops.without({Op::barrier_among, Op::arrive, Op::arrive_expecting, Op::await_phase, Op::set_registers});
  drop_tiled_views(info);
}

}  // namespace

std::vector<FastPath> fast_paths_of(const Target& target) {
  std::vector<FastPath> paths;
  paths.reserve(target.matrix_units.size());
  for (const MatrixUnit& unit : target.matrix_units) paths.push_back(path_of(unit, target));
  const auto add = [&](const std::string& name, void (*write)(ProductKernel&, const Memory&),
                       void (*turn_off)(ir::TargetInfo&), int blocks = 1) {
    const auto product = [=, &target] {
      ProductKernel p(name, std::max(2 * target.subgroup_size, 64), target);
      write(p, p.k.shared(DType::f32, square, widest_swizzle));
      return p.k.finish();
    };
    paths.push_back({name, product, side, side, side, blocks, turn_off});
  };
  if (target.has_async_copy) add("async copies", by_async_copies, drop_async_copies);
  if (target.has_roles) add("arrival barriers", by_roles, drop_roles);
  if (target.has_tma) add("tiled views", by_tiled_views, drop_tiled_views);
  if (target.has_tma && target.max_cluster > 1) add("clusters", by_multicast, drop_clusters, 2);
  return paths;
}

Program plain_product() {
  constexpr int threads = 32;
  Builder k("giz.proof plain", threads);
  const Memory out = k.output(DType::f32), left = k.input(DType::f32), right = k.input(DType::f32);
  const Value columns = k.scalar(DType::i32), depth = k.scalar(DType::i32);
  k.loop(k.thread(), columns, threads, [&](const Value& column) {
    const Variable sum = k.variable(0.0F);
    k.loop(0, depth, 1, [&](const Value& step) {
      sum.set(sum + left.load(k.block() * depth + step) * right.load(step * columns + column));
    });
    out.store(k.block() * columns + column, sum);
  });
  return k.finish();
}

}  // namespace giz::core
