// What the mainloops for a few rows share.
#pragma once

#include <giz/tile/gemv.hpp>

namespace giz::tiles {

/// The sums of a tile's slices of K meet in workgroup memory. The first threads each add up a few outputs, in order.
class SlicedSums {
 public:
  /// It begins the epilogue, so it is made after `await_grid`.
  SlicedSums(Builder& k, const Tiling& tiling, int threads, int slices, const Work& work, const Epilogue& epilogue,
             bool is_interleaved);

  void put(const Value& slice, const Value& row, const Value& column, const Value& sum) const;
  /// All threads call both: the first once every sum is put, and the second at the end.
  void add_up() const;
  void store() const;

 private:
  void as_owner(const std::function<void()>& body) const;

  Builder& k_;
  const Epilogue& epilogue_;
  int rows_, columns_, slices_, owners_;
  Memory sums_;  // As [slice, row, column].
  SumLayout layout_;
  std::vector<Variable> totals_;
  Epilogue::Store store_;
};

/// A power of two of elements along K, whichever way the source lies.
[[nodiscard]] Value load_along_k(const Source& source, const Row& row, const Value& k_index, int count);

}  // namespace giz::tiles
