// Bringing queries, keys and values to swizzled workgroup memory by the threads' own async copies.
#pragma once

#include <functional>

#include "tensor/src/attention/query_tile.hpp"

namespace giz::tensor::attention {

enum class Cached : std::uint8_t { keys, values };

/// Stages of workgroup memory in q's dtype, each a tile for heads of `depth` elements.
class HeadStages {
 public:
  HeadStages(const Parameters& p, int stages, int rows, int depth);
  [[nodiscard]] static std::int64_t bytes(int stages, int rows, int depth);

  [[nodiscard]] Tile tile(Operand stage) const;
  [[nodiscard]] int rows() const { return rows_; }
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int panel() const { return panel_; }
  [[nodiscard]] Swizzle swizzle() const { return static_cast<Swizzle>(2 * panel_); }

 private:
  Builder& k_;
  int rows_, width_, panel_;
  Memory memory_;
};

/// What may not be read arrives as zeros, whatever its memory holds.
class CopyLoader {
 public:
  /// For one of so many threads that load together.
  CopyLoader(const Parameters& p, Value thread, int threads) : p_(p), thread_(std::move(thread)), threads_(threads) {}

  void load_queries(const QueryTile& tile, const Tile& to) const;
  void load(const QueryTile& tile, Cached which, const Value& block, const Tile& to) const;
  /// Call it once the thread's copies of a block have arrived. A run of an 8-bit cache is copied to the first half of
  /// its place, and this converts it there.
  void widen(const Tile& block) const;

 private:
  /// A thread's runs of a tile: one in each panel of `rows` rows, which lie `step` apart.
  struct Share {
    Value row, column;
    int rows, step, run, panel;
  };
  void with_share(const Tile& tile, int run, const std::function<void(const Share&)>& body) const;
  [[nodiscard]] int cache_run() const;
  /// `first` is the index of the first of the runs, and the head has so many `columns` from there.
  void copy_row(const Tile& to, const Share& share, int at, const Memory& from, const Value& first,
                const Value& columns) const;

  const Parameters& p_;
  Value thread_;
  int threads_;
};

}  // namespace giz::tensor::attention
