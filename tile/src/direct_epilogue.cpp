#include <algorithm>
#include <map>

#include "codegen/src/support/fail.hpp"
#include "tile/src/output_runs.hpp"
#include "tile/src/support/coordinates.hpp"

namespace giz::tiles {

const Fusion& Fusion::none() {
  static const Fusion plain;
  return plain;
}

std::vector<Fusion::Inputs> Fusion::read(const Value& /*batch*/, const Value& /*row*/, const Value& /*column*/,
                                         List<TilePosition> offsets, int /*elements*/) const {
  return std::vector<Inputs>(offsets.size());
}

Value Fusion::apply(const Inputs& /*inputs*/, List<Value> sums) const {
  if (sums.size() > 1) throw_usage("epilogue: the matrices are interleaved, but no Fusion joins their sums");
  return sums[0];
}

DirectEpilogue::DirectEpilogue(Builder& k, Output output, std::reference_wrapper<const Fusion> fusion)
    : k_(k), output_(std::move(output)), fusion_(fusion) {}

Epilogue::Store DirectEpilogue::begin(const Work& work, const SumLayout& layout) const {
  // The inputs of so many runs are in flight together. Those of a single one, or of so many single sums,
  // are read before the multiplies.
  constexpr std::size_t together = 8;
  const std::vector<OutputRun> runs = output_runs(layout, output_.interleave);
  const auto read = [=, this](std::span<const OutputRun> some) {
    const auto [row, column] = first_output(work, layout, output_.interleave);
    return fusion_.read(work.batch, row, column, offsets_of(some), layout.run_length);
  };
  const std::vector<Fusion::Inputs> ahead =
      runs.size() <= (layout.run_length == 1 ? together : 1) ? read(runs) : std::vector<Fusion::Inputs>();

  return [=, this](List<Value> sums) {
    const auto [row, column] = first_output(work, layout, output_.interleave);
    const Output output = output_of(work, output_);
    std::map<int, Row> rows;
    for (std::size_t first = 0; first < runs.size(); first += together) {
      const auto some = std::span(runs).subspan(first, std::min(together, runs.size() - first));
      const std::vector<Fusion::Inputs> inputs = ahead.empty() ? read(some) : ahead;
      for (const OutputRun& run : some)
        if (!rows.contains(run.offset.row)) rows[run.offset.row] = output.locate(work.batch, row + run.offset.row);
      for (auto input = inputs.begin(); const OutputRun& run : some) {
        const Value outputs = fusion_.apply(*input++, run.sums(sums));
        output.store(k_, rows[run.offset.row], column + run.offset.column, outputs);
      }
    }
  };
}

void DirectEpilogue::prefetch(const Work& work, const Value& row, const Value& column) const {
  const Value place = output_.interleave.place(work.column + column);
  output_.memory.prefetch(output_.locate(work.batch, work.row + row).start + widened(place), CacheLevel::second);
}

}  // namespace giz::tiles
