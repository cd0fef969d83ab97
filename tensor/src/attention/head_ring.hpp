// Tiles of a head, as a copy engine moves them to and from workgroup memory.
#pragma once

#include <algorithm>
#include <bit>

#include "tensor/src/attention/frame.hpp"
#include "tensor/src/attention/row_part.hpp"

namespace giz::tensor::attention {

/// The parameters of an array of rank 4, whose heads move in boxes of `rows` positions and one panel.
class HeadBoxes {
 public:
  HeadBoxes(Builder& k, const Memory& memory, List<Operand> sizes, int rows, int width)
      : heads_(k, memory),
        rows_(rows),
        width_(width),
        panel_(std::min(width, panel_width)),
        dtype_(memory.dtype()),
        swizzle_(static_cast<Swizzle>(panel_ * size_of(dtype_))),
        view_(k.tiled_view(memory, sizes, {heads_.batch_stride, heads_.head_stride, heads_.position_stride},
                           {1, 1, rows, panel_}, swizzle_)) {}

  [[nodiscard]] const Heads& heads() const { return heads_; }
  /// Workgroup memory for that many tiles.
  [[nodiscard]] Memory allocate(Builder& k, int tiles) const {
    return k.shared(dtype_, std::int64_t{tiles} * elements(), swizzle_);
  }
  [[nodiscard]] Tile tile(const Memory& memory, const Value& which) const {
    return {memory, which * elements(), rows_, width_};
  }
  [[nodiscard]] std::int64_t bytes() const { return elements() * size_of(dtype_); }

  /// Calls `move(view, index in workgroup memory, column)` for each box of a tile.
  template <class F>
  void for_each_box(const Value& which, F move) const {
    for (int column = 0; column < width_; column += panel_) move(view_, which * elements() + column * rows_, column);
  }

 private:
  [[nodiscard]] int elements() const { return rows_ * width_; }

  Heads heads_;
  int rows_, width_, panel_;
  DType dtype_;
  Swizzle swizzle_;
  TiledView view_;
};

/// Tiles on their way from a producer to the consumers. They are known by their number, which counts from 0.
class HeadRing {
 public:
  /// `stages` is a power of two.
  HeadRing(Builder& k, const HeadBoxes& source, int stages)
      : source_(source), stages_(stages), memory_(source.allocate(k, stages)) {}
  /// Comes after all rings are made, since barriers between them would each be padded to a swizzle's period.
  void add_barriers(Builder& k, int releases) {
    full_ = k.arrival_barriers(stages_, 1);
    empty_ = k.arrival_barriers(stages_, releases);
  }

  void fill(const Value& number, const Value& batch, const Value& head, const Value& position) const {
    const Value stage = stage_of(number);
    empty_.await_phase(stage, lap_of(number) + 1);
    full_.arrive_expecting(stage, source_.bytes());
    source_.for_each_box(stage, [&](const TiledView& view, const Value& index, int column) {
      view.tensor_load(memory_, index, {batch, head, position, column}, full_, stage);
    });
  }

  /// Lets the consumers' wait for a tile that never comes pass.
  void close(const Value& number) const {
    empty_.await_phase(stage_of(number), lap_of(number) + 1);
    full_.arrive(stage_of(number));
  }

  [[nodiscard]] const Heads& heads() const { return source_.heads(); }
  void await(const Value& number) const { full_.await_phase(stage_of(number), lap_of(number)); }
  [[nodiscard]] Tile tile(const Value& number) const { return source_.tile(memory_, stage_of(number)); }
  void release(const Value& number) const { empty_.arrive(stage_of(number)); }

 private:
  [[nodiscard]] Value stage_of(const Value& number) const { return number & (stages_ - 1); }
  [[nodiscard]] Value lap_of(const Value& number) const {
    return number >> std::countr_zero(static_cast<unsigned>(stages_));
  }

  HeadBoxes source_;
  int stages_;
  Memory memory_;
  ArrivalBarriers full_, empty_;
};

}  // namespace giz::tensor::attention
