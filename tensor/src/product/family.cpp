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
  std::ranges::stable_sort(tilings, {}, cost);
  constexpr std::size_t most = 4;
  std::size_t promising = std::min(tilings.size(), most);
  while (promising > 1 && cost(tilings[promising - 1]) > 2 * cost(tilings.front())) --promising;
  return {std::move(tilings), promising};
}

const Family& choose_family(const Target& target, DType dtype, bool exact, const Sizes& sizes) {
  for (const Family* family : {&streamed_family, &staged_family, &wide_vector_family})
    if (sizes.k != 0 && (family->exact || !exact) && family->suits(target, dtype)) return *family;
  return tiled_family;
}

}  // namespace giz::tensor::product
