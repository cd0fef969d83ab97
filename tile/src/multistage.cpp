// The multistage mainloop. Every thread loads its share of a later step, and then helps to multiply the oldest. One
// barrier a step serves both ends: the oldest step has arrived, and the one before it has been read.
#include <algorithm>
#include <giz/tile/mainloop.hpp>

#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/tiled_mma.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {

int multistage_threads(const MatrixUnit& unit, const Tiling& tiling) {
  return with_valid_parts("multistage", tiling).parts() * unit.threads;
}

void multistage(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const Product& product) {
  const int threads = multistage_threads(unit, tiling), ahead = tiling.stages - 1;
  expect_threads("multistage", k, threads);
  expect_agreement("multistage", tiling, product);
  if (unit.reads_shared || product.left.tma_bytes() + product.right.tma_bytes() > 0)
    throw_usage("multistage takes a plain unit, and no loader that uses TMA. Use warp_specialized.");

  k.await_grid();
  const Work work = product.scheduler.work(k.block());
  const Producers producers = {k.thread(), threads};
  const Loader::LoadStep load_left = product.left.begin(work, producers);
  const Loader::LoadStep load_right = product.right.begin(work, producers);
  // Past the last step the loaders bring zeros. A branch would keep their work from overlapping the multiplies.
  constexpr int past_any_k = INT32_MAX - 4096;
  const auto within_work = [&](const Value& k_index) { return select(k_index < work.k_end, k_index, past_any_k); };
  const TiledMma mma(k, unit, tiling, divide(k.thread(), unit.threads).first, product.promotion,
                     TiledMma::Runs::widened);
  const TiledMma::PromoteStep promote = product.promotion ? mma.begin_totals(work) : nullptr;
  const Epilogue::Store store = product.epilogue.begin(work, mma.layout());

  const Variable oldest = k.variable(0), vacant = k.variable(ahead);
  k.loop(0, ahead, 1, [&](const Value& step) {
    const Value k_index = within_work(work.k_begin + step * tiling.k);
    load_left(k_index, step);
    load_right(k_index, step);
    k.commit_copies();
  });
  k.loop(work.k_begin, work.k_end, tiling.k, [&](const Value& k_index) {
    const Value stage = oldest.get(), later = within_work(k_index + ahead * tiling.k);
    const TiledMma::AddStep add = promote ? promote(k_index) : nullptr;
    k.await_copies(ahead - 1);
    k.barrier();
    const Tile left = product.left.tile(stage), right = product.right.tile(stage);
    // The loads go between the slices, so that the unit has work meanwhile.
    const int slice = promote ? tiling.k : std::max(tiling.k / 4, unit.depth);
    for (int first = 0; first < tiling.k; first += slice) {
      const Tile rows = left.slice(0, first, tiling.rows, slice);
      if (!promote) mma.multiply(rows, right.slice(0, first, tiling.columns, slice), true);
      if (first == 0) load_left(later, vacant.get());
      if (first == std::min(slice, tiling.k - slice)) load_right(later, vacant.get());
    }
    k.commit_copies();
    add ? add(left, right) : k.await_multiplies();
    vacant.set(stage);
    oldest.set(select(stage == ahead, 0, stage + 1));
  });
  store(mma.runs());
  product.epilogue.end();
}

}  // namespace giz::tiles
