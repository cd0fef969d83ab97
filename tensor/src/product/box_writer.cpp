#include "tensor/src/product/box_writer.hpp"

#include <algorithm>
#include <utility>

namespace giz::tensor::product {
namespace {

constexpr int box_rows = 64, box_columns = 64, boxes_in_turn = 2, output_bytes = 2;

}  // namespace

bool BoxWriter::suits(const MatrixUnit& unit, const Form& form) {
  return unit.reads_shared && form.epilogue.aligned && size_of(form.output()) == output_bytes;
}

std::int64_t BoxWriter::most_bytes(const Tiling& tiling) {
  return std::int64_t{output_bytes} * tiling.consumers() * boxes_in_turn * box_rows * box_columns;
}

BoxWriter::BoxWriter(Builder& k, const Frame& frame, const MatrixUnit& unit, const Form& form, const Tiling& tiling)
    : k_(k),
      frame_(frame),
      threads_(unit.threads),
      columns_(std::min(box_columns, tiling.part_columns / form.epilogue.halves)),
      turn_(k.variable(0)) {
  for (int row = 0; row < tiling.part_rows; row += box_rows)
    for (int column = 0; column < tiling.part_columns / form.epilogue.halves; column += columns_)
      places_.push_back({static_cast<std::int16_t>(row), static_cast<std::int16_t>(column)});
  const auto swizzle = static_cast<Swizzle>(columns_ * output_bytes);
  boxes_ = k.shared(form.output(), std::int64_t{tiling.consumers()} * boxes_in_turn * box_rows * columns_, swizzle);
  view_ = k.tiled_view(frame.output, {frame.batches, frame.m, frame.n},
                       {frame.output_batch_stride, frame.output_row_stride}, {1, box_rows, columns_}, swizzle);
}

/// The registers have room for two boxes of a bias and a residual.
bool BoxWriter::reads_ahead() const { return frame_.input_count() <= 2; }

bool BoxWriter::holds(TilePosition box, TilePosition offset) const {
  const int down = offset.row - box.row, across = offset.column - box.column;
  return down >= 0 && down < box_rows && across >= 0 && across < columns_;
}

BoxWriter::Inputs BoxWriter::read(const MatrixPart& part, const Corner& corner, TilePosition box) const {
  std::vector<TilePosition> offsets = part.offsets();
  std::erase_if(offsets, [&](TilePosition offset) { return !holds(box, offset); });
  const Value top = corner.row + part.row(), row = top + part.thread_row();
  const Value left = corner.column + part.column(), column = left + part.thread_column();
  return frame_.read_inputs(row, column, offsets, part.run_length());
}

BoxWriter::Inputs BoxWriter::read_ahead(const MatrixPart& part, const Corner& corner) const {
  return reads_ahead() ? read(part, corner, places_.front()) : Inputs();
}

void BoxWriter::write(const MatrixPart& part, const Value& consumer, const Corner& corner, Inputs ahead) const {
  const Value top = corner.row + part.row(), left = corner.column + part.column();
  const Value row_start = part.thread_row() * columns_, in_box = row_start + part.thread_column();
  const std::vector<MatrixPart::Run> runs = part.runs();
  for (auto place = places_.begin(); place != places_.end(); ++place) {
    const Inputs inputs = reads_ahead() ? std::exchange(ahead, {}) : read(part, corner, *place);
    if (reads_ahead() && place + 1 != places_.end()) ahead = read(part, corner, place[1]);
    const Value box = (consumer * boxes_in_turn + turn_) * (box_rows * columns_), first = box + in_box;
    auto input = inputs.begin();
    for (const auto& [offset, sums] : runs) {
      if (!holds(*place, offset)) continue;
      const Value outputs = frame_.finish(*input++, sums);
      boxes_.store(first + ((offset.row - place->row) * columns_ + offset.column - place->column), outputs);
    }
    send(box, {corner.batch, top + place->row, left + place->column});
  }
}

void BoxWriter::drain() const {
  k_.when(is_leader(), [&] { k_.await_tensor_stores(); });
}

/// One barrier says both that this box is written and that the other has been read, and can be written next.
void BoxWriter::send(const Value& box, List<Operand> corner) const {
  k_.publish_shared();
  drain();
  k_.barrier_among(threads_);
  k_.when(is_leader(), [&] { view_.tensor_store(boxes_, box, corner); });
  turn_.set(turn_ ^ 1);
}

}  // namespace giz::tensor::product
