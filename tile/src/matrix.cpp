#include <giz/tile/matrix.hpp>

#include <bit>

#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles {
namespace {

int checked(int run) {
  if (run < 0 || !std::has_single_bit(static_cast<unsigned>(run)))
    throw_usage("Interleave: `run` is {}, but must be a power of two, or 0", run);
  return run;
}

}  // namespace

Value Interleave::matrix(const Value& column) const {
  return run == 0 ? column & 0 : divide(column, checked(run)).first & 1;
}

Value Interleave::place(const Value& column) const {
  if (run == 0) return column;
  const auto [couple, in_couple] = divide(column, 2 * checked(run));
  return couple * run + (in_couple & (run - 1));
}

std::array<Value, 2> Matrix::batch_place(const Value& batch, const Value& matrix) const {
  if (!batches) throw_usage("Matrix: it has no batch axes, but an interleave takes its two matrices from one");
  const auto& [outer, inner, inner_count] = *batches;
  if (interleave.matrices() > 1) return {min(batch, outer.size - 1), min(matrix, inner.size - 1)};
  const Value down = quotient(batch, inner_count), across = batch - down * inner_count;
  return {min(down, outer.size - 1), min(across, inner.size - 1)};
}

Value Matrix::first(const Value& batch, const Value& matrix) const {
  if (!batches && interleave.matrices() == 1) return widened(batch & 0);
  const auto [outer, inner] = batch_place(batch, matrix);
  const Batches axes = batches.value_or(Batches());
  const Value outer_start = widened(outer) * widened(axes.outer.stride);
  return outer_start + widened(inner) * widened(axes.inner.stride);
}

Value Matrix::row_offset(const Value& row) const {
  return major == Major::k ? widened(row) * widened(pitch) : widened(row);
}

Value Matrix::k_offset(const Value& k_index) const {
  return major == Major::k ? widened(k_index) : widened(k_index) * widened(pitch);
}

Value Matrix::index(const Value& start, const Value& row, const Value& k_index) const {
  const Value row_start = start + row_offset(row);
  return row_start + k_offset(k_index);
}

Row Matrix::locate(const Value& batch, const Value& row) const {
  const Value number = interleave.place(row), start = first(batch, interleave.matrix(row));
  if (gather && major != Major::k) throw_usage("Matrix: gathered rows must be K-major");
  return {number, start + row_offset(gather ? gather(number) : number)};
}

Row Output::locate(const Value& batch, const Value& row) const {
  const Value in_batch = widened(scatter ? scatter(row) : row) * widened(pitch);
  return {row, batches ? widened(batch) * widened(batches->stride) + in_batch : in_batch};
}

Alignment Output::alignment_of(int elements) const { return elements <= aligned_run ? alignment : Alignment::element; }

Value Output::has_columns(Builder& k, const Value& column, int elements) const {
  return (alignment_of(elements) == Alignment::vector ? column : column + iota(k, elements)) < n;
}

void Output::store(Builder& k, const Row& row, const Value& column, const Value& values) const {
  const Value has_row = row.number < m, inside = has_row && has_columns(k, column, values.elements());
  const Value place = row.start + widened(column);
  memory.store_vector(place, cast(values, memory.dtype()), inside, alignment_of(values.elements()));
}

}  // namespace giz::tiles
