// Choosing the schedule of an elementwise run, and launching it.
#include "tensor/src/elementwise/run.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <optional>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/elementwise/kernel.hpp"
#include "tensor/src/elementwise/walk.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor {
namespace {

/// Above this cost an expression is unrolled less: its kernel would be slow to compile, and no faster.
constexpr int cheap_cost = 16;
/// Fewer are better spread over more threads.
constexpr std::int64_t many_elements = 1 << 19;

/// The columns and rows that one step of a kernel's count covers.
struct TileSize {
  std::int64_t columns = 1, rows = 1;
};

int widest_element(const Walk& walk) {
  std::int64_t widest = 1;
  for (std::size_t operand = 0; operand < walk.operands(); ++operand)
    widest = std::max(widest, size_of(walk.operand(operand).dtype));
  return static_cast<int>(widest);
}

/// Whether each run of `width` elements along `axis` is one aligned vector.
bool has_vectors(const Walk& walk, std::size_t operand, std::size_t axis, int width) {
  if (walk.stride(operand, axis) != 1) return false;
  const ArrayData& array = walk.operand(operand);
  const std::int64_t element = size_of(array.dtype);
  std::int64_t starts = array.alignment();
  for (std::size_t other = 0; other < walk.rank(); ++other)
    if (other != axis) starts |= walk.stride(operand, other) * element;
  return (starts & (std::min<std::int64_t>(width * element, widest_access) - 1)) == 0;
}

/// An axis along which a transposed input is adjacent, if it and the columns are long enough to be worth tiling.
std::optional<std::size_t> transposed_axis(const Walk& walk) {
  constexpr std::int64_t shortest = 8;
  if (walk.size(walk.last()) < shortest) return std::nullopt;
  for (std::size_t operand = 1; operand < walk.operands(); ++operand)
    for (std::size_t axis = 0; axis < walk.last() && walk.stride(operand, walk.last()) > 1; ++axis)
      if (walk.stride(operand, axis) == 1 && walk.size(axis) >= shortest) return axis;
  return std::nullopt;
}

/// Sets the kernel to vectors of `width`, each operand read as its columns allow.
void use_vectors(ElementwiseKernel& spec, const Walk& walk, int width) {
  spec.width = width;
  for (std::size_t operand = 0; operand < walk.operands(); ++operand) {
    const std::int64_t stride = walk.stride(operand, walk.last());
    if (stride == 0) spec.repeated.add(operand);
    if (stride != 0 && stride != 1) spec.strided.add(operand);
  }
}

/// Sets the kernel to single elements. With every stride a parameter, one kernel serves all layouts of a rank.
void use_elements(ElementwiseKernel& spec, const Walk& walk) {
  for (std::size_t operand = 0; operand < walk.operands(); ++operand) spec.strided.add(operand);
}

bool fits_patches(const Walk& walk, int width) {
  const std::size_t columns = walk.last(), rows = columns - 1;
  if (walk.size(columns) % width != 0 || walk.size(rows) % width != 0 || !has_vectors(walk, 0, columns, width))
    return false;
  for (std::size_t operand = 1; operand < walk.operands(); ++operand) {
    const std::int64_t stride = walk.stride(operand, columns);
    if (stride != 0 && !has_vectors(walk, operand, stride == 1 ? columns : rows, width)) return false;
  }
  return true;
}

bool fits_stream(const Walk& walk, int width) {
  if (walk.rank() > 1 && (walk.size(walk.last()) & (width - 1)) != 0) return false;
  for (std::size_t operand = 0; operand < walk.operands(); ++operand)
    if (walk.stride(operand, walk.last()) != 0 && !has_vectors(walk, operand, walk.last(), width)) return false;
  return true;
}

TileSize choose_stream(ElementwiseKernel& spec, const Walk& walk) {
  spec.schedule = Schedule::stream;
  const int width = widest_access / widest_element(walk);
  const std::int64_t count = walk.operand(0).shape.elements();
  if (fits_stream(walk, width))
    use_vectors(spec, walk, width);
  else
    use_elements(spec, walk);
  // About four loads in flight for each thread hide the latency of memory, or eight small ones.
  const auto loads = static_cast<int>(walk.operands()) - 1 - std::popcount(spec.repeated.bits);
  if (spec.width == 1)
    spec.depth = loads > 4 || spec.expression->cost() > 4 * cheap_cost         ? 1
                 : loads * widest_element(walk) <= 4 && count >= many_elements ? 8
                                                                               : 4;
  else
    spec.depth = loads <= 1 && spec.expression->cost() <= cheap_cost ? 4 : loads <= 3 ? 2 : 1;
  return {.columns = spec.width};
}

TileSize choose_sweep(ElementwiseKernel& spec, const Walk& walk, const Target& target, bool transposes) {
  constexpr std::int64_t tile_elements = 16384, transposed_side = 64;
  constexpr int gathered_width = 8;
  spec.schedule = Schedule::sweep;
  // A long chain of operations needs a second register's work to fill its waits.
  const int element = std::min(widest_element(walk), spec.expression->cost() > cheap_cost ? 2 : 4);
  use_vectors(spec, walk, std::max(2, target.vector_bytes / element));
  if (spec.strided.bits != 0) spec.width = std::min(spec.width, gathered_width);
  if (transposes) return {transposed_side, transposed_side};
  const std::int64_t columns = std::min(walk.size(walk.last()), tile_elements);
  return {columns, tile_elements / columns};
}

/// May reorder the walk's outer axes.
TileSize choose_schedule(ElementwiseKernel& spec, Walk& walk, const Target& target) {
  const std::optional<std::size_t> transposed = transposed_axis(walk);
  if (!transposed) return target.is_processor() ? choose_sweep(spec, walk, target, false) : choose_stream(spec, walk);

  walk.swap_axes(*transposed, walk.last() - 1);
  // The side of a patch is bounded by the registers that hold its square.
  const int longest_side = spec.expression->cost() <= cheap_cost && walk.operands() <= 3 ? 8 : 4;
  const int side = std::min(std::max(widest_access, target.vector_bytes) / widest_element(walk), longest_side);
  if (fits_patches(walk, side)) {
    use_vectors(spec, walk, side);
    spec.schedule = Schedule::patch;
    spec.depth = side;
    constexpr int across = ElementwiseKernel::patches_across;
    return {across * side, ElementwiseKernel::group_size / across * side};
  }
  if (target.is_processor()) return choose_sweep(spec, walk, target, true);
  // A tile unrolls its expression eight times, and writes adjacent columns.
  if (spec.expression->cost() > 4 * cheap_cost || walk.operands() > 8 || walk.stride(0, walk.last()) != 1)
    return choose_stream(spec, walk);
  constexpr int tile_side = ElementwiseKernel::tile_side;
  use_vectors(spec, walk, 1);
  spec.schedule = Schedule::tile;
  spec.depth = tile_side * tile_side / ElementwiseKernel::group_size;
  return {tile_side, tile_side};
}

using Scalars = boost::container::small_vector<Scalar, 48>;

/// Appends the scalars that follow the expression's own, and gives the number of workgroups that they ask for.
std::int64_t append_layout(Scalars& scalars, const ElementwiseKernel& spec, const Walk& walk, TileSize tile) {
  const std::size_t last = walk.last();
  const bool streams = spec.schedule == Schedule::stream;
  const std::int64_t columns = walk.size(last), rows = last > 0 ? walk.size(last - 1) : 1;
  const auto steps_along = [&](std::size_t axis) {
    if (axis == last) return streams ? columns / tile.columns : ceil_div(columns, tile.columns);
    return axis + 1 == last ? ceil_div(rows, tile.rows) : walk.size(axis);
  };

  std::int64_t count = steps_along(0);
  const std::size_t count_at = scalars.size();
  scalars.emplace_back(0);
  for (std::size_t axis = 1; axis <= last; ++axis) {
    const std::int64_t steps = steps_along(axis);
    Divisor::append_arguments(scalars, spec.index, steps);
    count *= steps;
  }
  scalars[count_at] = count;
  scalars.emplace_back(columns);
  if (!streams) scalars.emplace_back(rows);
  if (spec.schedule == Schedule::sweep) scalars.insert(scalars.end(), {tile.columns, tile.rows});
  for (std::size_t operand = 0; operand < walk.operands(); ++operand) {
    scalars.emplace_back(walk.operand(operand).offset);
    for (std::size_t axis = 0; axis < last; ++axis) scalars.emplace_back(walk.stride(operand, axis));
    if (spec.strided.has(operand)) scalars.emplace_back(walk.stride(operand, last));
  }
  // With no whole vector there is still the tail.
  return streams ? std::max<std::int64_t>(1, ceil_div(count, ElementwiseKernel::group_size * spec.depth)) : count;
}

const SharedExpression& identity(DType dtype) {
  return Expression::keep_for_good(
      Expression::intern({dtype}, {Node{.operation = Operation::input, .dtype = dtype}}, 0, dtype));
}

}  // namespace

std::size_t max_inputs(const Gpu& gpu) {
  return std::min(Walk::max_operands, static_cast<std::size_t>(gpu.target().max_buffers)) - 1;
}

void run_elementwise(const SharedExpression& expression, const ArrayData& result, List<const ArrayData*> inputs,
                     List<Scalar> parameters) {
  if (result.span() == 0) return;
  const Gpu& gpu = result.gpu;
  const Target& target = gpu.target();
  Walk walk(result, inputs);
  ElementwiseKernel spec = {.expression = expression,
                            .accuracy = expression->accuracy_on(gpu),
                            .index = index_dtype(walk.reach()),
                            .rank = walk.rank()};
  const TileSize tile = choose_schedule(spec, walk, target);

  boost::container::small_vector<Buffer, 8> buffers;
  for (std::size_t operand = 0; operand < walk.operands(); ++operand) buffers.push_back(walk.operand(operand).buffer);
  Scalars scalars(parameters.begin(), parameters.end());
  const std::int64_t blocks = blocks_for(target, append_layout(scalars, spec, walk, tile));
  const auto run = [&](Stretch stretch) {
    spec.stretch = stretch;
    gpu.run(find_kernel(gpu, spec), stretch == Stretch::tail ? 1 : blocks, ElementwiseKernel::threads(target),
            std::span(buffers.data(), buffers.size()), std::span(scalars.data(), scalars.size()));
  };
  if (target.has_narrow_stores || size_of(result.dtype) >= 4 || !spec.may_have_tail()) return run(Stretch::all);
  // The tail stores parts of words, which in one kernel would halve the speed of the vectors.
  if (walk.size(0) >= spec.width) run(Stretch::vectors);
  if (walk.size(0) % spec.width != 0) run(Stretch::tail);
}

void copy_elements(const ArrayData& target, const ArrayData& source) {
  // Dtypes of one size share a kernel.
  static const SharedExpression* const by_size[] = {&identity(DType::u8), &identity(DType::bf16), &identity(DType::u32),
                                                    &identity(DType::i64)};
  run_elementwise(*by_size[std::countr_zero(static_cast<std::uint64_t>(size_of(source.dtype)))], target, {&source});
}

}  // namespace giz::tensor
