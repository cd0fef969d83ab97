#include <giz/tile/source.hpp>

#include <algorithm>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles {

AddressedSource::AddressedSource(Memory memory, Major major, int alignment)
    : memory_(std::move(memory)), major_(major), alignment_(alignment) {
  if (!is_power_of_two(alignment) || alignment > widest_alignment)
    throw_usage("Source: the alignment is {}, but must be 1, 2, 4, 8 or 16 bytes", alignment);
}

int AddressedSource::aligned_run() const { return std::max(alignment_ / static_cast<int>(size_of(dtype())), 1); }

Value AddressedSource::load(const Row& row, const Value& k_index, int count) const {
  const int run = aligned_run();
  if (count <= run || run == 1) {
    const auto [index, exists] = address(row, k_index, count);
    return memory_.load_vector(index, count, exists, 0, count <= run ? Alignment::vector : Alignment::element);
  }
  return vector_of(count / run, [&](int piece) {
    const int offset = piece * run;
    return major_ == Major::k ? load(row, k_index + offset, run)
                              : load({row.number + offset, row.start + offset}, k_index, run);
  });
}

DenseSource::DenseSource(Builder& k, Matrix matrix)
    : AddressedSource(matrix.memory, matrix.major, matrix.alignment), k_(k), matrix_(std::move(matrix)) {}

AddressedSource::Address DenseSource::address(const Row& row, const Value& k_index, int count) const {
  const bool is_k_major = matrix_.major == Major::k;
  if (const int run = matrix_.interleave.run; !is_k_major && run != 0 && run < count)
    throw_usage("DenseSource: the interleave's run is {}, but threads load {} rows at once", run, count);
  const Value spread = iota(k_, count <= aligned_run() ? 1 : count);
  const Value has_row = (is_k_major ? row.number : row.number + spread) < matrix_.rows;
  const Value exists = has_row && (is_k_major ? k_index + spread : k_index) < matrix_.k;
  return {row.start + matrix_.k_offset(k_index), exists};
}

}  // namespace giz::tiles
