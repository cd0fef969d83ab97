#include "tensor/src/product/matrix_part.hpp"

#include <algorithm>

namespace giz::tensor::product {

OperandRing::OperandRing(Builder& k, DType dtype, Major major, const Tiling& tiling, int width, int halves)
    : major_(major),
      width_(width / halves),
      depth_(tiling.depth),
      halves_(halves),
      swizzle_(static_cast<Swizzle>(size_of(dtype) * std::min(major == Major::depth ? depth_ : width_, panel_width))),
      memory_(k.shared(dtype, std::int64_t{tiling.stages} * width * depth_, swizzle_)) {}

Tile OperandRing::tile(const Value& stage, int half) const {
  const Value start = first(stage) + half * width_ * depth_;
  return major_ == Major::depth ? Tile(memory_, start, width_, depth_)
                                : Tile(memory_, start, depth_, width_).transposed();
}

MatrixPart::MatrixPart(Builder& k, const MatrixUnit& unit, const Tiling& tiling, int halves, const Value& index)
    : rows_(tiling.part_rows), columns_(tiling.part_columns / halves), depth_(tiling.depth) {
  const auto [down, across] = divide(index, tiling.columns / tiling.part_columns);
  row_ = down * rows_;
  column_ = across * columns_;
  for (int half = 0; half < halves; ++half) halves_.push_back(k.accumulator(unit, rows_, columns_));
}

void MatrixPart::multiply(const OperandRing& left, const OperandRing& right, const Value& stage,
                          const Operand& keep) const {
  const Tile rows = left.tile(stage, 0).slice(row_, 0, rows_, depth_);
  for (int half = 0; const Accumulator& sums : halves_)
    sums.multiply(rows, right.tile(stage, half++).slice(column_, 0, columns_, depth_).transposed(), keep);
}

std::vector<TilePosition> MatrixPart::offsets() const {
  std::vector<TilePosition> offsets;
  for (int element = 0, length = run_length(); element < halves_[0].elements(); element += length)
    offsets.push_back(halves_[0].offset(element));
  return offsets;
}

std::vector<MatrixPart::Run> MatrixPart::runs() const {
  const int length = run_length();
  std::vector<Run> runs;
  for (const TilePosition offset : offsets()) runs.push_back({offset, {}});
  for (const Accumulator& half : halves_) {
    const Value sums = half.get();
    for (int at = 0; Run & run : runs) run.sums.push_back(extract(sums, length * at++, length));
  }
  return runs;
}

void MatrixPart::store(const Frame& frame, const Corner& corner) const {
  const Value part_row = corner.row + row_, first_row = part_row + thread_row();
  const Value part_column = corner.column + column_, first_column = part_column + thread_column();
  std::vector<Frame::Run> placed;
  for (const Run& run : runs())
    placed.push_back({first_row + run.offset.row, first_column + run.offset.column, run.sums});
  frame.finish_and_store(corner.batch, placed);
}

const MatrixUnit* find_unit(const Target& target, DType dtype, Units among) {
  for (const MatrixUnit& unit : target.matrix_units)
    if (unit.input == dtype && size_of(dtype) == 2 && (among == Units::all || !unit.reads_shared)) return &unit;
  return nullptr;
}

std::int64_t ring_bytes(const Tiling& tiling) {
  return std::int64_t{2} * tiling.stages * tiling.depth * (tiling.rows + tiling.columns);
}

}  // namespace giz::tensor::product
