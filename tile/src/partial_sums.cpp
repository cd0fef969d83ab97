// The workspace lies as [split, matrix, batch, M, N], with its rows filled up to whole vectors.
#include <algorithm>

#include "tile/src/output_runs.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"

namespace giz::tiles {

PartialSums::PartialSums(Builder& k, Memory workspace, const Extents& extents, Interleave interleave)
    : k_(k), batches_(extents.batches ? *extents.batches : k.constant(DType::i32, 1)) {
  const Value pitch = ceil_div(extents.n, Output::aligned_run) * Output::aligned_run;
  const Value plane_stride = widened(pitch) * widened(extents.m);
  planes_ = {std::move(workspace), extents.m, pitch, pitch, Alignment::vector, Axis{{}, plane_stride}, interleave};
}

std::int64_t PartialSums::elements_for(std::int64_t splits, std::int64_t m, std::int64_t n, std::int64_t batches,
                                       int matrices) {
  return splits * matrices * batches * m * round_up(n, Output::aligned_run);
}

Value PartialSums::plane(const Value& split, int matrix, const Value& batch) const {
  return (split * planes_.interleave.matrices() + matrix) * batches_ + batch;
}

Epilogue::Store PartialSums::begin(const Work& work, const SumLayout& layout) const {
  return [this, work, layout](List<Value> sums) {
    const auto [row, column] = first_output(work, layout, planes_.interleave);
    for (const OutputRun& run : output_runs(layout, planes_.interleave)) {
      const Value own_row = row + run.offset.row, own_column = column + run.offset.column;
      for (int matrix = 0; const Value& part : run.sums(sums))
        planes_.store(k_, planes_.locate(plane(work.split, matrix++, work.batch), own_row), own_column, part);
    }
  };
}

std::vector<Value> PartialSums::totals(const Value& splits, const Value& batch, const Value& row, const Value& column,
                                       int elements) const {
  // The additions wait for each other, but the loads of so many sums need not.
  const int sums_in_flight = elements == 1 && planes_.memory.dtype() == DType::f32 ? 48 : 32;
  const int matrices = planes_.interleave.matrices(), together = std::max(sums_in_flight / elements / matrices, 1);
  const std::vector<Variable> totals = variables(k_, matrices, splat(k_.constant(planes_.memory.dtype(), 0), elements));
  const Value between_planes = planes_.locate(batches_, row & 0).start;
  k_.loop(0, splits, together, [&](const Value& first) {
    std::vector<Value> parts;
    const Value left = splits - first;
    Value index = planes_.locate(plane(first, 0, batch), row).start + widened(column);
    for (int at = 0; at < together * matrices; ++at) {
      parts.push_back(planes_.memory.load_vector(index, elements, at / matrices < left, 0));
      index = index + between_planes;
    }
    for (std::size_t at = 0; const Value& part : parts) {
      const Variable& total = totals[at++ % totals.size()];
      total.set(total + part);
    }
  });
  return values_of(totals);
}

void PartialSums::carry(const Value& splits, const Value& batch, const Value& row, const Value& column,
                        int elements) const {
  const Value first = k_.constant(DType::i32, 0);
  for (int matrix = 0; const Value& total : totals(splits, batch, row, column, elements))
    planes_.store(k_, planes_.locate(plane(first, matrix++, batch), row), column, total);
}

}  // namespace giz::tiles
