#include "tensor/src/product/family.hpp"

#include <algorithm>

#include "codegen/src/support/integers.hpp"

namespace giz::tensor::product {

std::int64_t count_tiles(const Form& form, const Tiling& tiling, const Sizes& sizes) {
  const std::int64_t down = round_up(ceil_div(sizes.m, tiling.rows), tiling.cluster);
  return sizes.batches * down * ceil_div(sizes.n, tiling.columns / form.epilogue.halves);
}

Candidates shortlist(std::vector<Tiling> tilings, const Target& target, const Form& form, const Sizes& sizes) {
  // A rough time: rounds of tiles, each paying for its arithmetic and for the operands that it moves.
  const auto cost = [&](const Tiling& tiling) {
    const std::int64_t rounds = ceil_div(count_tiles(form, tiling, sizes), target.compute_units);
    const int moved = tiling.rows + tiling.columns / tiling.cluster;
    return static_cast<double>(rounds) * (tiling.rows * tiling.columns + 32 * moved);
  };
  std::ranges::sort(tilings, {}, [&](const Tiling& tiling) { return std::pair(cost(tiling), tiling); });
  constexpr std::size_t most = 4;
  std::size_t promising = std::min(tilings.size(), most);
  while (promising > 1 && cost(tilings[promising - 1]) > 2 * cost(tilings.front())) --promising;
  return {std::move(tilings), promising};
}

const Family& choose_family(const Target& target, DType dtype, bool exact, RightKind right, const Sizes& sizes) {
  const auto takes = [&](const Family& family) { return (family.exact || !exact) && family.suits(target, dtype); };
  if (sizes.k == 0) return tiled_family;
  if (sizes.m <= most_dot_rows && takes(wide_dot_family)) return wide_dot_family;
  if (takes(wide_vector_family)) return wide_vector_family;
  constexpr int most_unpacking_rows = 64, most_matvec_rows = 4;
  if (right != RightKind::matrix && sizes.k >= chunk_depth) {
    if (right == RightKind::packed_weight && sizes.m <= most_unpacking_rows && takes(unpacking_family))
      return unpacking_family;
    if (sizes.m <= most_matvec_rows && takes(matvec_family)) return matvec_family;
  }
  // A copy engine cannot unpack weights.
  if (right != RightKind::packed_weight && takes(streamed_family)) return streamed_family;
  if (takes(staged_family)) return staged_family;
  constexpr std::int64_t few_outputs = 1 << 17;
  const bool is_skinny = sizes.m <= 8 || sizes.batches * sizes.m * sizes.n <= few_outputs;
  return is_skinny && sizes.k > chunk_depth && takes(skinny_family) ? skinny_family : tiled_family;
}

}  // namespace giz::tensor::product
