// One matrix unit's part of a tile.
#pragma once

#include <giz/tile/mainloop.hpp>

namespace giz::tiles {

/// Consumers are numbered from the workgroup's first thread, and take a tile's parts row by row.
class TiledMma {
 public:
  /// With `widened`, neighbouring threads of a portable unit trade pairs of sums, so that a store fills whole sectors.
  enum class Runs : std::uint8_t { as_held, widened };

  /// Adds a step to the totals, and waits for its multiplies. Both tiles are the workgroup's, as [rows, K].
  using AddStep = std::function<void(const Tile& left, const Tile& right)>;
  /// Comes before the wait for the step. Behind that, a compiler would put off the loads of the scales.
  using PromoteStep = std::function<AddStep(const Value& k_index)>;

  TiledMma(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Value& consumer,
           std::optional<Promotion> promotion, Runs runs = Runs::as_held);

  [[nodiscard]] const SumLayout& layout() const { return layout_; }
  void clear() const { sums_.set(0); }
  /// Starts to add a step. Both tiles are the workgroup's, as [rows, K].
  void multiply(const Tile& left, const Tile& right, const Operand& keep) const;
  /// The same with swapped operands, for the part's rows of the right one in registers.
  void multiply(const Tile& left, const Value& right, const Operand& keep) const;
  /// With a Promotion, in place of those two. The totals start at zero.
  [[nodiscard]] PromoteStep begin_totals(const Work& work) const;
  /// The layout's runs. The multiplies must have been waited for.
  [[nodiscard]] std::vector<Value> runs() const;

 private:
  [[nodiscard]] Tile own_rows(const Tile& left) const;
  void promote(const Tile& left, const Tile& right, const std::vector<Value>& factors) const;
  [[nodiscard]] Tile own_columns(const Tile& right) const;
  void widen();

  Builder& k_;
  Tiling tiling_;
  std::optional<Promotion> promotion_;
  int strip_rows_;  // Of the accumulator. To save registers, a part that is promoted goes through it in strips.
  Accumulator sums_;
  std::vector<Variable> totals_;  // For each strip.
  SumLayout held_;                // With a run for each sum, as the unit leaves them.
  SumLayout layout_;
  std::optional<Value> is_odd_;  // If pairs are traded.
};

}  // namespace giz::tiles
