#include "tensor/src/quantized/scaling.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tensor/src/lines/team.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

/// Blocks of one row need one kernel. For taller ones the first gives each row's magnitudes, and the second takes each
/// block's.
enum class ScalingPass : std::uint8_t { both, measure, round };

Value scale_for(const Value& magnitude, DType dtype) {
  constexpr float least = std::numeric_limits<float>::min(), nearly_highest = 0x1.FFFFF8p127F;
  // The highest value times the scale must not round up to infinity. The last term is NaN unless all is finite.
  return max(min(magnitude, nearly_highest) / traits_of(dtype).highest, least) + magnitude * 0;
}

/// A team takes one row of one block.
struct ScalingKernel {
  DType from, to;
  ScalingPass pass;
  LineSchedule schedule;

  auto operator<=>(const ScalingKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.quantize.scaled{}.{}.{}.{}", static_cast<int>(pass), name_of(from), name_of(to),
                     schedule.key());
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k(key(), schedule.threads, target);
    const Memory x = k.input(from), scales = k.output(DType::f32);
    const Memory values = pass != ScalingPass::measure ? k.output(to) : Memory();
    const Memory magnitudes = pass == ScalingPass::round ? k.input(DType::f32) : Memory();
    const auto size = [&] { return k.scalar(DType::i32); };
    const Value items = size(), across = size(), down = size(), rows = size(), columns = size(), pitch = size();
    const Value block_rows = size(), block_columns = size();
    Team team(k, schedule, target);
    const Value item = k.block() * (schedule.threads / schedule.team) + team.number();
    const Value line = quotient(item, across), group = item - line * across, begin = group * block_columns;
    const Value end = select(item < items, begin + min(block_columns, columns - begin), 0);
    const auto for_each_vector = [&](const std::function<void(const Value&, const Value&, const Value&)>& body) {
      k.loop(begin + team.member() * schedule.width, end, schedule.step(), [&](const Value& first) {
        const auto column = [&](int at) { return first + at * schedule.team * schedule.width; };
        const Value loaded = vector_of(schedule.depth, [&](int at) {
          return x.load_vector(widened(line) * widened(columns) + widened(column(at)), schedule.width, column(at) < end,
                               0);
        });
        for (int at = 0; at < schedule.depth; ++at)
          body(cast(extract(loaded, at * schedule.width, schedule.width), DType::f32), column(at), column(at) < end);
      });
    };
    const auto measure = [&] {
      const Variable greatest = k.variable(splat(k.constant(DType::f32, 0), schedule.width));
      for_each_vector(
          [&](const Value& vector, const Value&, const Value&) { greatest.set(max(greatest, abs(vector))); });
      const auto join = [](const Team::Values& a, const Team::Values& b) { return Team::Values{max(a[0], b[0])}; };
      return team.combine({greatest.get()}, join).front();
    };

    k.await_grid();
    const Value matrix = quotient(line, rows), row = line - matrix * rows, block_row = quotient(row, block_rows);
    const Value block = magnitudes ? (matrix * down + block_row) * across + group : item;
    const Value magnitude = magnitudes ? magnitudes.load(block, item < items, 0) : measure();
    const Value scale = values ? scale_for(magnitude, to) : magnitude, is_first = (team.member() == 0) & (item < items);
    scales.store_vector(block, scale, magnitudes ? is_first & (row == block_row * block_rows) : is_first);
    if (values) {
      for_each_vector([&](const Value& vector, const Value& column, const Value& exists) {
        const Value level = vector / scale;
        values.store_vector(widened(line) * widened(pitch) + widened(column),
                            cast(is_float(to) ? level : giz::round(level), to), exists);
      });
    }
    return k.finish();
  }
};

LineSchedule scaling_schedule(const ArrayData& x, const BlockGrid& grid) {
  constexpr int vector = 8, most_threads = 256, long_block = 1024;
  const Target& target = x.gpu.target();
  LineSchedule schedule;
  schedule.width = grid.block.columns % vector == 0 && lies_in_vectors(x, vector) ? vector : 1;
  if (target.is_processor()) return schedule;
  schedule.depth = grid.block.columns >= long_block ? 4 : 1;
  schedule.threads = static_cast<int>(std::bit_floor<unsigned>(std::min(most_threads, target.max_threads)));
  while (schedule.team < schedule.threads && schedule.step() < grid.block.columns) schedule.team *= 4;
  schedule.team = std::min(schedule.team, schedule.threads);
  return schedule;
}

/// From [rows of all matrices, across] to the greatest of each block.
Array greatest_of_blocks(const Array& of_rows, const BlockGrid& grid) {
  Array whole = of_rows.reshape({grid.matrices, grid.rows, grid.across});
  if (const std::int64_t missing = grid.down * grid.block.rows - grid.rows; missing > 0)
    whole = concat({whole, Array::full(whole.gpu(), DType::f32, {grid.matrices, missing, grid.across}, 0)}, 1);
  return whole.reshape({grid.matrices * grid.down, grid.block.rows, grid.across}).max(1);
}

}  // namespace

BlockGrid::BlockGrid(const Shape& shape, ScaleBlock wanted)
    : matrices(1), rows(shape.size() > 1 ? shape[shape.size() - 2] : 1), columns(shape.back()) {
  const auto side = [](std::int64_t asked, std::int64_t size) {
    return std::max<std::int64_t>(asked == 0 ? size : std::min(asked, size), 1);
  };
  for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) matrices *= shape[axis];
  block = {side(wanted.rows, rows), side(wanted.columns, columns)};
  down = wanted.rows == 0 ? 1 : ceil_div(rows, block.rows);
  across = wanted.columns == 0 ? 1 : ceil_div(columns, block.columns);
}

void scale_blocks(const Array& x, const BlockGrid& grid, const Array& padded, const Array& scales) {
  const ArrayData &source = data_of(x), &values = data_of(padded);
  const Gpu& gpu = source.gpu;
  const LineSchedule schedule = scaling_schedule(source, grid);
  const std::int64_t items = grid.matrices * grid.rows * grid.across;
  const auto run = [&](ScalingPass pass, List<Buffer> buffers) {
    gpu.run(
        find_kernel(gpu, ScalingKernel{source.dtype, values.dtype, pass, schedule}),
        ceil_div(items, schedule.threads / schedule.team), schedule.threads, buffers,
        {items, grid.across, grid.down, grid.rows, grid.columns, values.size(-1), grid.block.rows, grid.block.columns});
  };
  if (grid.block.rows == 1) return run(ScalingPass::both, {source.from_first(), data_of(scales).buffer, values.buffer});
  const Array of_rows = new_array("Scaled::from", gpu, DType::f32, {items});
  run(ScalingPass::measure, {source.from_first(), data_of(of_rows).buffer});
  const Array of_blocks = greatest_of_blocks(of_rows, grid);
  run(ScalingPass::round,
      {source.from_first(), data_of(scales).buffer, values.buffer, data_of(of_blocks).from_first()});
}

}  // namespace giz::tensor
