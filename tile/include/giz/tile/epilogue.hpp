// Epilogues: what happens to a tile's sums.
#pragma once

#include <giz/tile/matrix.hpp>
#include <giz/tile/scheduler.hpp>

#include <functional>
#include <vector>

namespace giz::tiles {

/// Which of a tile's sums a thread holds, as runs of consecutive columns.
struct SumLayout {
  /// All i32: the thread's part among the workgroup's, the part's corner in the tile, and its first sum in the part.
  Value consumer, part_row, part_column, row, column;
  /// From that sum to the start of each run.
  std::vector<TilePosition> offsets;
  int run_length = 1;
};

/// The arithmetic between sums and outputs, such as a bias and an activation. This base does none.
class Fusion {
 public:
  /// What one run of outputs needs beside its sums.
  using Inputs = std::vector<Value>;

  virtual ~Fusion() = default;
  [[nodiscard]] static const Fusion& none();

  /// How many arrays `read` reads from. With few, an epilogue has the registers to read ahead.
  [[nodiscard]] virtual int input_count() const { return 0; }
  /// The inputs for a run of `elements` at each offset from (row, column), which may lie past the edges.
  [[nodiscard]] virtual std::vector<Inputs> read(const Value& batch, const Value& row, const Value& column,
                                                 List<TilePosition> offsets, int elements) const;
  /// A run's outputs, from its sums for each interleaved matrix. The epilogue rounds them to the result's dtype.
  [[nodiscard]] virtual Value apply(const Inputs& inputs, List<Value> sums) const;
};

class Epilogue {
 public:
  /// Takes a vector of the `sum_dtype` for each run of the layout.
  using Store = std::function<void(List<Value> runs)>;

  virtual ~Epilogue() = default;
  /// Whether it takes the sums of such tiles, over a part of K or over all of it.
  [[nodiscard]] virtual bool takes(const Tiling& /*tiling*/, bool splits_k) const { return !splits_k; }
  /// Comes before the work's multiplies, so that it can start loads of its own.
  [[nodiscard]] virtual Store begin(const Work& work, const SumLayout& layout) const = 0;
  /// Each consumer calls it after its last store.
  virtual void end() const {}
  /// For a processor: a hint that the sum at that place of the tile will be stored soon.
  virtual void prefetch(const Work& /*work*/, const Value& /*row*/, const Value& /*column*/) const {}
};

/// Each thread stores its own outputs.
class DirectEpilogue final : public Epilogue {
 public:
  DirectEpilogue(Builder& k, Output output, std::reference_wrapper<const Fusion> fusion = Fusion::none());
  [[nodiscard]] Store begin(const Work& work, const SumLayout& layout) const override;
  void prefetch(const Work& work, const Value& row, const Value& column) const override;

 private:
  Builder& k_;
  Output output_;
  const Fusion& fusion_;
};

/// Each consumer puts its outputs in workgroup memory, two boxes in turn, and its threads then store them row by row.
/// That pays for a result that is scattered or not aligned. It takes 16 or 32 bits, and the warp-specialised mainloop.
class StagedEpilogue : public Epilogue {
 public:
  StagedEpilogue(Builder& k, Output output, const MatrixUnit& unit, const Tiling& tiling,
                 std::reference_wrapper<const Fusion> fusion = Fusion::none());
  /// The workgroup memory that it takes, or 0 if a part cannot be cut into boxes.
  [[nodiscard]] static std::int64_t shared_bytes(const MatrixUnit& unit, const Tiling& tiling, DType dtype,
                                                 Interleave interleave = {});

  [[nodiscard]] bool takes(const Tiling& tiling, bool splits_k) const final { return tiling == tiling_ && !splits_k; }
  [[nodiscard]] Store begin(const Work& work, const SumLayout& layout) const final;

 protected:
  /// A box that the consumer's threads have written, and where it goes.
  struct FullBox {
    Value first, batch, row, column, row_end;
  };
  struct Boxes {
    Memory memory;
    TilePosition shape;
    /// Those of a consumer.
    int threads = 0;
  };

  [[nodiscard]] const Boxes& boxes() const { return boxes_; }
  /// When it returns, the box that was sent before can be written again.
  virtual void send(const FullBox& box) const;

 private:
  Builder& k_;
  Output output_;
  const Fusion& fusion_;
  Tiling tiling_;
  Boxes boxes_;
  std::vector<TilePosition> corners_;  // Of the boxes in a part.
  Variable turn_;
};

/// The same for an aligned result, whose boxes TMA stores while the threads go on.
class TmaEpilogue final : public StagedEpilogue {
 public:
  TmaEpilogue(Builder& k, const Output& output, const MatrixUnit& unit, const Tiling& tiling,
              std::reference_wrapper<const Fusion> fusion = Fusion::none());
  void end() const override;

 private:
  void send(const FullBox& box) const override;
  [[nodiscard]] Value is_leader() const;

  Builder& k_;
  bool has_batches_;
  TiledView view_;
};

/// Adds the sums of a SerialKScheduler's ranges in registers, from +0, and hands the totals to another epilogue.
class RunningTotals final : public Epilogue {
 public:
  /// `k_size` is the i32 length of K.
  RunningTotals(Builder& k, const MatrixUnit& unit, const Tiling& tiling, std::reference_wrapper<const Epilogue> last,
                Value k_size);

  [[nodiscard]] bool takes(const Tiling& tiling, bool /*splits_k*/) const override {
    return last_.takes(tiling, false);
  }
  [[nodiscard]] Store begin(const Work& work, const SumLayout& layout) const override;
  void end() const override { last_.end(); }

 private:
  Builder& k_;
  const Epilogue& last_;
  Value k_size_;
  Variable totals_;
};

/// The sums of each range of a split K, in a workspace. One kernel has this as its epilogue, and a second takes
/// their `totals`. So no workgroup waits for another, and the order of arrival has no say in the result.
class PartialSums final : public Epilogue {
 public:
  /// `n` counts the columns of one interleaved matrix. The second kernel needs only the number of those.
  PartialSums(Builder& k, Memory workspace, const Extents& extents, Interleave interleave = {});
  /// The size of the workspace, which holds the `sum_dtype`.
  [[nodiscard]] static std::int64_t elements_for(std::int64_t splits, std::int64_t m, std::int64_t n,
                                                 std::int64_t batches = 1, int matrices = 1);

  [[nodiscard]] bool takes(const Tiling& /*tiling*/, bool /*splits_k*/) const override { return true; }
  [[nodiscard]] Store begin(const Work& work, const SumLayout& layout) const override;
  /// For each matrix, a run's sums over the i32 number of `splits`, added from +0 in ascending order. The run starts
  /// inside the result, and its length is a power of two, up to 8, that divides the column.
  [[nodiscard]] std::vector<Value> totals(const Value& splits, const Value& batch, const Value& row,
                                          const Value& column, int elements) const;
  /// Makes those totals the sums of the first range. So a long K can go through a small workspace, in passes.
  void carry(const Value& splits, const Value& batch, const Value& row, const Value& column, int elements) const;

 private:
  [[nodiscard]] Value plane(const Value& split, int matrix, const Value& batch) const;

  Builder& k_;
  Value batches_;
  Output planes_;
};

}  // namespace giz::tiles
