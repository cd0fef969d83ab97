#include "tile/src/output_runs.hpp"

#include <algorithm>

#include "codegen/src/support/fail.hpp"

namespace giz::tiles {

std::vector<Value> OutputRun::sums(List<Value> runs) const {
  std::vector<Value> own;
  own.reserve(sources.size());
  for (const std::size_t source : sources) own.push_back(runs[source]);
  return own;
}

std::vector<OutputRun> output_runs(const SumLayout& layout, Interleave interleave) {
  const std::vector<TilePosition>& offsets = layout.offsets;
  std::vector<OutputRun> runs;
  for (std::size_t at = 0; at < offsets.size(); ++at) {
    const auto [row, column] = offsets[at];
    if (interleave.matrix(column) != 0) continue;
    runs.push_back({{row, static_cast<std::int16_t>(interleave.place(column))}, {at}});
    if (interleave.matrices() == 1) continue;
    const auto partner =
        std::ranges::find(offsets, TilePosition{row, static_cast<std::int16_t>(column + interleave.run)});
    if (partner == offsets.end()) {
      throw_usage(
          "epilogue: no thread holds both sums of an output with an interleave of {}. Take half of a part, or less.",
          interleave.run);
    }
    runs.back().sources.push_back(static_cast<std::size_t>(partner - offsets.begin()));
  }
  return runs;
}

std::vector<TilePosition> offsets_of(std::span<const OutputRun> runs) {
  std::vector<TilePosition> offsets(runs.size());
  std::ranges::transform(runs, offsets.begin(), &OutputRun::offset);
  return offsets;
}

std::pair<Value, Value> first_output(const Work& work, const SumLayout& layout, Interleave interleave) {
  const Value top = work.row + layout.part_row, left = work.column + layout.part_column;
  return {top + layout.row, interleave.place(left + layout.column)};
}

Output output_of(const Work& work, Output whole) {
  if (work.row_end) whole.m = *work.row_end;
  return whole;
}

}  // namespace giz::tiles
