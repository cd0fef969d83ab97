// Tiles of a head on their way through workgroup memory, between the roles of a warp-specialised kernel.
#pragma once

#include <giz/tile/pipeline.hpp>

#include "tensor/src/attention/copy_loader.hpp"

namespace giz::tensor::attention {

/// Where a tile starts in a tiles::Heads.
struct Corner {
  Value outer, head, position, column;
};

/// The boxes in which TMA moves such tiles: one for each panel.
class HeadBoxes {
 public:
  /// `sizes` are those of the first three axes.
  HeadBoxes(Builder& k, const tiles::Heads& heads, const std::array<Operand, 3>& sizes, const HeadStages& stages)
      : panel_(stages.panel()),
        view_(k.tiled_view(heads.memory, {sizes[0], sizes[1], sizes[2], heads.depth},
                           {heads.outer_stride, heads.head_stride, heads.position_stride},
                           {1, 1, stages.rows(), panel_}, stages.swizzle())) {}

  void load(const Tile& to, const Corner& from, const ArrivalBarriers& full, const Value& stage) const {
    for (int column = 0; column < to.columns(); column += panel_)
      view_.tensor_load(to.memory(), start_of(to, column), shifted(from, column), full, stage);
  }
  void store(const Tile& from, const Corner& to) const {
    for (int column = 0; column < from.columns(); column += panel_)
      view_.tensor_store(from.memory(), start_of(from, column), shifted(to, column));
  }

 private:
  [[nodiscard]] static Value start_of(const Tile& tile, int column) { return tile.index(0, 0) + column * tile.rows(); }
  [[nodiscard]] static std::array<Operand, 4> shifted(const Corner& corner, int column) {
    return {corner.outer, corner.head, corner.position, corner.column + column};
  }

  int panel_;
  TiledView view_;
};

/// Its tiles are known by their step, which counts from 0.
class HeadPipeline {
 public:
  HeadPipeline(const Parameters& p, int stages, int rows, int depth)
      : k_(p.k), count_(stages), stages_(p, stages, rows, depth) {}

  /// One of these comes after all stages are made, since barriers between them would each be padded to a swizzle's
  /// period. `releases` threads release each tile.
  void fill_by_tma(const tiles::Heads& heads, const std::array<Operand, 3>& sizes, int releases) {
    boxes_.emplace(k_, heads, sizes, stages_);
    pipeline_.emplace(k_, count_, 1, releases);
  }
  void fill_by_threads(int threads, int releases) { pipeline_.emplace(k_, count_, threads, releases); }

  void load(const Value& step, const Corner& corner) const {
    const Value stage = acquire(step);
    pipeline_->producer_expect(stage, HeadStages::bytes(1, stages_.rows(), stages_.width()));
    boxes_->load(stages_.tile(stage), corner, pipeline_->full(), stage);
  }
  /// `write(tile)` must publish what it writes. Without it, the consumers' wait for a tile that never comes passes.
  void fill(const Value& step, const std::function<void(const Tile&)>& write = {}) const {
    const Value stage = acquire(step);
    if (write) write(stages_.tile(stage));
    pipeline_->producer_commit(stage);
  }

  void await(const Value& step) const { pipeline_->consumer_wait(slot(step)); }
  [[nodiscard]] Tile tile(const Value& step) const { return stages_.tile(slot(step).stage); }
  /// In the threads for which `thread` is 0.
  void release(const Value& step, const Value& thread) const { pipeline_->consumer_release(slot(step).stage, thread); }

 private:
  [[nodiscard]] tiles::PipelineSlot slot(const Value& step) const { return tiles::PipelineSlot::of_step(step, count_); }
  [[nodiscard]] Value acquire(const Value& step) const {
    const tiles::PipelineSlot own = slot(step);
    pipeline_->producer_acquire(own);
    return own.stage;
  }

  Builder& k_;
  int count_;
  HeadStages stages_;
  std::optional<HeadBoxes> boxes_;
  std::optional<tiles::Pipeline> pipeline_;
};

}  // namespace giz::tensor::attention
