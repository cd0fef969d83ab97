// Schedulers: which tile a workgroup takes next, and which range of K.
#pragma once

#include <giz/kernel.hpp>
#include <giz/tile/tiling.hpp>

#include <functional>
#include <optional>

namespace giz::tiles {

/// One tile over one range of K. All are i32.
struct Work {
  /// The tile's corner. In a cluster it may lie past the result's edge.
  Value batch, row, column;
  /// The range, and which of the tile's ranges it is.
  Value k_begin, k_end, split;
  /// Where its rows end, if that is not the result's edge.
  std::optional<Value> row_end = {};
  /// Where its columns end, after whole parts, if that is before the tile does. Only the SIMD mainloops take it.
  std::optional<Value> column_end = {};

  /// The first row that the tile takes of that operand.
  [[nodiscard]] const Value& start(Side side) const { return side == Side::left ? row : column; }
};

/// Numbers a product's work. The workgroups of a cluster take consecutive numbers, so the count is a multiple of its
/// size, and those pieces have the same batch, range of K and rows of the multicast operand. A range is whole steps,
/// but for the last of K, and is empty only if K is.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  /// What it was made for, and whether a tile may have several ranges of K.
  [[nodiscard]] virtual const Tiling& tiling() const = 0;
  [[nodiscard]] virtual bool splits_k() const { return false; }
  /// Whether a workgroup must take its own number and each `blocks`-th after it, since `count` is then its own.
  [[nodiscard]] virtual bool needs_persistence() const { return false; }
  /// Whether it reads buffers, and so must not be asked before `await_grid`.
  [[nodiscard]] virtual bool reads_buffers() const { return false; }
  /// Both take and give i32 values, which are the same in all threads.
  [[nodiscard]] virtual Value count() const = 0;
  [[nodiscard]] virtual Work work(const Value& index) const = 0;
};

/// The i32 sizes of a product.
struct Extents {
  Value m, n, k;
  std::optional<Value> batches = {};
};

/// Each tile with all of K. They are numbered down bands of rows, so that those which run together share the cache.
class TileScheduler final : public Scheduler {
 public:
  TileScheduler(Builder& k, const Tiling& tiling, Extents extents);

  /// `count`, for the host.
  [[nodiscard]] static std::int64_t count_for(const Tiling& tiling, std::int64_t m, std::int64_t n,
                                              std::int64_t batches = 1);
  [[nodiscard]] const Tiling& tiling() const override { return tiling_; }
  [[nodiscard]] Value count() const override;
  [[nodiscard]] Work work(const Value& index) const override;

 private:
  Builder& k_;
  Tiling tiling_;
  Extents extents_;
};

/// Split-K: each of another scheduler's tiles, once for each range of K. It goes with the epilogue PartialSums.
class SplitKScheduler final : public Scheduler {
 public:
  /// The ranges cover K from `k_begin` up to `k_end`, and each has so many `steps` of the tiling. All are i32.
  SplitKScheduler(std::reference_wrapper<const Scheduler> tiles, Value k_begin, Value k_end, const Value& steps);

  [[nodiscard]] const Tiling& tiling() const override { return tiles_.tiling(); }
  [[nodiscard]] bool splits_k() const override { return true; }
  [[nodiscard]] Value count() const override;
  [[nodiscard]] Work work(const Value& index) const override;

 private:
  const Scheduler& tiles_;
  Value k_begin_, k_end_, range_;
};

/// The same ranges, which one workgroup takes in turn. With the epilogue RunningTotals it gives the bits of split-K,
/// and needs no workspace. It takes no ping-pong.
class SerialKScheduler final : public Scheduler {
 public:
  SerialKScheduler(Builder& k, std::reference_wrapper<const Scheduler> tiles, Value k_size, const Value& steps);

  [[nodiscard]] const Tiling& tiling() const override { return tiles_.tiling(); }
  [[nodiscard]] bool splits_k() const override { return true; }
  [[nodiscard]] bool needs_persistence() const override { return true; }
  [[nodiscard]] Value count() const override;
  [[nodiscard]] Work work(const Value& index) const override;

 private:
  Builder& k_;
  const Scheduler& tiles_;
  Value k_size_, range_, splits_;
};

/// Stream-K: the steps of all tiles form one sequence, and each workgroup takes an equal share of it. So all end
/// together, however many tiles there are. It goes with the epilogue PartialSums, and takes no batches or clusters.
class StreamKScheduler final : public Scheduler {
 public:
  /// All i32: the steps of a tile, and those of a workgroup. Run just enough workgroups to cover them all.
  struct Steps {
    Value in_tile, in_share;
  };
  StreamKScheduler(Builder& k, const Tiling& tiling, Extents extents, const Value& steps_in_share);

  /// How many ranges the tile in that row and column of tiles has, when `down` tiles lie in a column.
  [[nodiscard]] static Value splits(const Steps& steps, const Value& row, const Value& column, const Value& down);

  [[nodiscard]] const Tiling& tiling() const override { return tiling_; }
  [[nodiscard]] bool splits_k() const override { return true; }
  [[nodiscard]] bool needs_persistence() const override { return true; }
  [[nodiscard]] Value count() const override;
  [[nodiscard]] Work work(const Value& index) const override;

 private:
  Builder& k_;
  Tiling tiling_;
  Extents extents_;
  Steps steps_;
  Value down_, first_step_, end_step_;
};

/// A grouped product, as for experts: runs of rows each have a batch of their own. The runs are cut into slabs, which
/// the device knows and the host need not. Work past the count is empty, so a bound will do for the workgroups.
class GroupedScheduler final : public Scheduler {
 public:
  /// All i32: up to `slab_rows` rows, from `row` up to `row_end`.
  struct Slab {
    Value batch, row, row_end;
  };
  /// There is at least one.
  struct Slabs {
    std::function<Value()> count;
    std::function<Slab(const Value& number)> at;
  };
  GroupedScheduler(Builder& k, const Tiling& tiling, Slabs slabs, Value n, Value k_size);

  [[nodiscard]] static int slab_rows(const Tiling& tiling) { return tiling.rows * tiling.sharers(Side::right); }
  [[nodiscard]] const Tiling& tiling() const override { return tiling_; }
  [[nodiscard]] bool reads_buffers() const override { return true; }
  [[nodiscard]] Value count() const override { return tiles().count(); }
  [[nodiscard]] Work work(const Value& index) const override;

 private:
  [[nodiscard]] TileScheduler tiles() const;

  Builder& k_;
  Tiling tiling_;
  Slabs slabs_;
  Value n_, k_size_;
};

/// Each tile of one product with all of K, down each column in turn: the cheapest order to compute, for a few rows.
class ColumnScheduler final : public Scheduler {
 public:
  /// With no `m`, the rows fit one tile.
  ColumnScheduler(Builder& k, const Tiling& tiling, std::optional<Value> m, Value n, Value k_size);

  [[nodiscard]] const Tiling& tiling() const override { return tiling_; }
  [[nodiscard]] Value count() const override;
  [[nodiscard]] Work work(const Value& index) const override;

 private:
  Builder& k_;
  Tiling tiling_;
  std::optional<Value> down_;
  Value n_, k_size_;
};

}  // namespace giz::tiles
