#include <algorithm>
#include <giz/tile/loader.hpp>
#include <numeric>
#include <utility>

#include "codegen/src/support/fail.hpp"
#include "tile/src/output_runs.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

constexpr int boxes_in_turn = 2;

TilePosition position(int row, int column) {
  return {static_cast<std::int16_t>(row), static_cast<std::int16_t>(column)};
}

/// The rows and columns of a box, or zeros. It holds whole blocks of the unit, so all threads have the same runs in it.
TilePosition box_of(const MatrixUnit& unit, const Tiling& tiling, DType dtype, Interleave interleave) {
  constexpr int most_rows = 64, swizzled_rows = 8;
  const int block_rows = tiling.swapped ? unit.columns : unit.rows;
  const int block_columns = tiling.swapped ? unit.rows : unit.columns;
  const int columns = SharedStages::panel_for(dtype, tiling.part_columns / interleave.matrices());
  if (columns < interleave.place(block_columns - 1) + 1) return {};
  for (int rows = most_rows; rows > 0; rows -= swizzled_rows)
    if (tiling.part_rows % rows == 0 && rows % block_rows == 0) return position(rows, columns);
  return {};
}

Swizzle swizzle_of(TilePosition box, DType dtype) { return static_cast<Swizzle>(box.column * size_of(dtype)); }

std::vector<OutputRun> runs_in_box(std::vector<OutputRun> runs, TilePosition corner, TilePosition box) {
  std::erase_if(runs, [&](const OutputRun& run) {
    const int down = run.offset.row - corner.row, across = run.offset.column - corner.column;
    return down < 0 || down >= box.row || across < 0 || across >= box.column;
  });
  return runs;
}

}  // namespace

std::int64_t StagedEpilogue::shared_bytes(const MatrixUnit& unit, const Tiling& tiling, DType dtype,
                                          Interleave interleave) {
  const TilePosition box = box_of(unit, with_valid_parts("epilogue", tiling), dtype, interleave);
  return size_of(dtype) * tiling.consumers() * boxes_in_turn * box.row * box.column;
}

StagedEpilogue::StagedEpilogue(Builder& k, Output output, const MatrixUnit& unit, const Tiling& tiling,
                               std::reference_wrapper<const Fusion> fusion)
    : k_(k), output_(std::move(output)), fusion_(fusion), tiling_(tiling), turn_(k.variable(0)) {
  const DType dtype = output_.memory.dtype();
  const TilePosition box = box_of(unit, with_valid_parts("epilogue", tiling), dtype, output_.interleave);
  if (size_of(dtype) != 2 && size_of(dtype) != 4)
    throw_usage("epilogue: boxes take a result of 16 or 32 bits. Use a DirectEpilogue.");
  expect_tiling("epilogue", tiling, box.row > 0, "parts of whole boxes, which are 32 bytes wide or more");
  for (int row = 0; row < tiling.part_rows; row += box.row)
    for (int column = 0; column < tiling.part_columns / output_.interleave.matrices(); column += box.column)
      corners_.push_back(position(row, column));
  const std::int64_t elements = shared_bytes(unit, tiling, dtype, output_.interleave) / size_of(dtype);
  boxes_ = {k.shared(dtype, elements, swizzle_of(box, dtype)), box, unit.threads};
}

Epilogue::Store StagedEpilogue::begin(const Work& work, const SumLayout& layout) const {
  using BoxInputs = std::vector<Fusion::Inputs>;
  const Interleave interleave = output_.interleave;
  const TilePosition shape = boxes_.shape;
  std::vector<std::vector<OutputRun>> runs;
  runs.reserve(corners_.size());
  for (const TilePosition corner : corners_)
    runs.push_back(runs_in_box(output_runs(layout, interleave), corner, shape));
  const auto read = [=, this](std::size_t box) {
    const auto [row, column] = first_output(work, layout, interleave);
    return fusion_.read(work.batch, row, column, offsets_of(runs[box]), layout.run_length);
  };
  // The registers have room for two boxes of a bias and a residual, where those come in pairs.
  const bool reads_ahead = fusion_.input_count() <= layout.run_length;
  const BoxInputs first_inputs = reads_ahead ? read(0) : BoxInputs();

  return [=, this](List<Value> sums) {
    const Value top = work.row + layout.part_row, left = interleave.place(work.column + layout.part_column);
    const Value row_start = layout.row * shape.column, in_box = row_start + interleave.place(layout.column);
    BoxInputs ahead = first_inputs;
    for (std::size_t at = 0; at < corners_.size(); ++at) {
      const BoxInputs inputs = reads_ahead ? std::exchange(ahead, {}) : read(at);
      if (reads_ahead && at + 1 < corners_.size()) ahead = read(at + 1);
      const TilePosition corner = corners_[at];
      const Value box = (layout.consumer * boxes_in_turn + turn_) * (shape.row * shape.column), first = box + in_box;
      for (auto input = inputs.begin(); const OutputRun& run : runs[at]) {
        const Value outputs = cast(fusion_.apply(*input++, run.sums(sums)), boxes_.memory.dtype());
        boxes_.memory.store(first + ((run.offset.row - corner.row) * shape.column + run.offset.column - corner.column),
                            outputs);
      }
      send({box, work.batch, top + corner.row, left + corner.column, output_of(work, output_).m});
      turn_.set(turn_ ^ 1);
    }
  };
}

/// Neighbouring threads take neighbouring columns, so that one store fills whole sectors.
void StagedEpilogue::send(const FullBox& box) const {
  const int width = boxes_.shape.column, run = output_.alignment == Alignment::vector
                                                   ? static_cast<int>(widest_alignment / size_of(boxes_.memory.dtype()))
                                                   : 1;
  const int abreast = std::min(boxes_.threads, width / run), rows_at_once = boxes_.threads / abreast;
  const int unrolled = boxes_.shape.row % rows_at_once == 0 ? std::gcd(boxes_.shape.row / rows_at_once, 4) : 1;
  const std::pair<Value, Value> place = divide(k_.thread() & (boxes_.threads - 1), abreast);
  k_.barrier_among(boxes_.threads);
  k_.loop(place.first, boxes_.shape.row, rows_at_once * unrolled, [&](const Value& row) {
    std::vector<Value> starts = {output_.locate(box.batch, box.row + row).start};
    for (int down = rows_at_once; down < rows_at_once * unrolled; down += rows_at_once) {
      starts.push_back(output_.scatter ? output_.locate(box.batch, box.row + row + down).start
                                       : starts.front() + widened(output_.pitch) * down);
    }
    for (int across = 0; across < width; across += abreast * run) {
      const Value column = place.second * run + across, from = box.first + row * width + column;
      const Value rows_left = select(box.column + column < output_.n, box.row_end - box.row - row, 0);
      const Value outputs =
          vector_of(unrolled, [&](int at) { return boxes_.memory.load_vector(from + at * rows_at_once * width, run); });
      for (int at = 0; const Value& start : starts) {
        const Value output = extract(outputs, at * run, run), exists = at++ * rows_at_once < rows_left;
        output_.memory.store_vector(start + widened(box.column + column), output, exists);
      }
    }
  });
}

TmaEpilogue::TmaEpilogue(Builder& k, const Output& output, const MatrixUnit& unit, const Tiling& tiling,
                         std::reference_wrapper<const Fusion> fusion)
    : StagedEpilogue(k, output, unit, tiling, fusion), k_(k), has_batches_(output.batches) {
  if (output.alignment != Alignment::vector || output.scatter)
    throw_usage("TmaEpilogue: the result is scattered or not aligned. Use a StagedEpilogue.");
  const TilePosition box = boxes().shape;
  if (const std::optional<Axis>& batches = output.batches) {
    view_ = k.tiled_view(output.memory, {batches->size, output.m, output.n}, {batches->stride, output.pitch},
                         {1, box.row, box.column}, swizzle_of(box, output.memory.dtype()));
  } else {
    view_ = k.tiled_view(output.memory, {output.m, output.n}, {output.pitch}, {box.row, box.column},
                         swizzle_of(box, output.memory.dtype()));
  }
}

/// The workgroup's memory must outlast the last box.
void TmaEpilogue::end() const {
  k_.when(is_leader(), [&] { k_.await_tensor_stores(); });
}

Value TmaEpilogue::is_leader() const { return (k_.thread() & (boxes().threads - 1)) == 0; }

/// One barrier says both that this box is written and that the other has been read, and can be written next.
void TmaEpilogue::send(const FullBox& box) const {
  k_.publish_shared();
  end();
  k_.barrier_among(boxes().threads);
  k_.when(is_leader(), [&] {
    has_batches_ ? view_.tensor_store(boxes().memory, box.first, {box.batch, box.row, box.column})
                 : view_.tensor_store(boxes().memory, box.first, {box.row, box.column});
  });
}

}  // namespace giz::tiles
