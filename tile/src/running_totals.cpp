#include <giz/tile/epilogue.hpp>

namespace giz::tiles {

RunningTotals::RunningTotals(Builder& k, const MatrixUnit& unit, const Tiling& tiling,
                             std::reference_wrapper<const Epilogue> last, Value k_size)
    : k_(k),
      last_(last),
      k_size_(std::move(k_size)),
      totals_(k.variable(
          splat(k.constant(sum_dtype(unit.sum), 0), tiling.part_rows * tiling.part_columns / unit.threads))) {}

Epilogue::Store RunningTotals::begin(const Work& work, const SumLayout& layout) const {
  return [this, work, layout](List<Value> sums) {
    totals_.set(totals_ + pack(sums));
    k_.when(work.k_end == k_size_, [&] {
      const Value totals = totals_.get();
      std::vector<Value> runs;
      for (int first = 0; first < totals.elements(); first += layout.run_length)
        runs.push_back(extract(totals, first, layout.run_length));
      last_.begin(work, layout)(runs);
      totals_.set(0);
    });
  };
}

}  // namespace giz::tiles
