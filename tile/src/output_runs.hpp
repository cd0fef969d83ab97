// From the runs of sums that a thread holds to its runs of outputs.
#pragma once

#include <giz/tile/epilogue.hpp>

#include <span>

namespace giz::tiles {

struct OutputRun {
  /// From the thread's first output.
  TilePosition offset;
  /// The layout's run for each interleaved matrix.
  std::vector<std::size_t> sources;

  [[nodiscard]] std::vector<Value> sums(List<Value> runs) const;
};

[[nodiscard]] std::vector<OutputRun> output_runs(const SumLayout& layout, Interleave interleave);
[[nodiscard]] std::vector<TilePosition> offsets_of(std::span<const OutputRun> runs);

/// The row and the column of the thread's first output in the result.
[[nodiscard]] std::pair<Value, Value> first_output(const Work& work, const SumLayout& layout, Interleave interleave);

/// The result, less the rows that are not the work's.
[[nodiscard]] Output output_of(const Work& work, Output whole);

}  // namespace giz::tiles
