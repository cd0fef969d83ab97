// One matrix unit's part of a tile.
#pragma once

#include <giz/tile/epilogue.hpp>

namespace giz::tiles {

/// Consumers are numbered from the workgroup's first thread, and take a tile's parts row by row.
class TiledMma {
 public:
  /// With `widened`, neighbouring threads of a portable unit trade pairs of sums, so that a store fills whole sectors.
  enum class Runs : std::uint8_t { as_held, widened };

  TiledMma(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Value& consumer, Runs runs = Runs::as_held);

  [[nodiscard]] const SumLayout& layout() const { return layout_; }
  /// Starts to add a step. Both tiles are the workgroup's, as [rows, K].
  void multiply(const Tile& left, const Tile& right, const Operand& keep) const;
  /// The same with swapped operands, for the part's rows of the right one in registers.
  void multiply(const Tile& left, const Value& right, const Operand& keep) const;
  /// The layout's runs. The multiplies must have been waited for.
  [[nodiscard]] std::vector<Value> runs() const;

 private:
  [[nodiscard]] Tile own_rows(const Tile& left) const;
  void widen(Builder& k);

  Tiling tiling_;
  Accumulator sums_;
  SumLayout layout_;
  std::optional<Value> is_odd_;  // If pairs are traded.
};

}  // namespace giz::tiles
