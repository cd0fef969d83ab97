#include "tile/src/valid_tiling.hpp"

#include <algorithm>

#include "codegen/src/build/writer.hpp"
#include "codegen/src/support/fail.hpp"

namespace giz::tiles {

void expect_tiling(std::string_view part, const Tiling& tiling, bool holds, std::string_view need) {
  if (holds) return;
  throw_usage("{}: the tiling is {}x{}x{} in parts of {}x{}, with {} stages and clusters of {}, but it needs {}", part,
              tiling.rows, tiling.columns, tiling.k, tiling.part_rows, tiling.part_columns, tiling.stages,
              tiling.cluster, need);
}

Tiling with_valid_tile(std::string_view part, const Tiling& tiling) {
  constexpr int longest_side = 8192, largest_cluster = 16;
  const auto [shorter, longer] = std::minmax(tiling.rows, tiling.columns);
  expect_tiling(part, tiling, shorter > 0 && longer <= longest_side, "from 1 to 8192 rows and columns");
  expect_tiling(part, tiling, is_power_of_two(tiling.cluster) && tiling.cluster <= largest_cluster,
                "a cluster of 1, 2, 4, 8 or 16");
  return tiling;
}

Tiling with_valid_parts(std::string_view part, const Tiling& tiling) {
  constexpr int longest_step = 1024, most_stages = 64;
  const auto covers = [](int whole, int piece) {
    return piece > 0 && whole % piece == 0 && is_power_of_two(whole / piece);
  };
  expect_tiling(part, with_valid_tile(part, tiling),
                covers(tiling.rows, tiling.part_rows) && covers(tiling.columns, tiling.part_columns),
                "a power of two of parts down and across");
  expect_tiling(part, tiling, is_power_of_two(tiling.k) && tiling.k <= longest_step,
                "a step of K that is a power of two, up to 1024");
  expect_tiling(part, tiling, tiling.stages >= 2 && tiling.stages <= most_stages, "from 2 to 64 stages");
  return tiling;
}

void expect_agreement(std::string_view mainloop, const Tiling& tiling, const Scheduler& scheduler,
                      const Epilogue& epilogue, Workgroups workgroups) {
  if (scheduler.needs_persistence() && workgroups != Workgroups::persistent)
    throw_usage("{}: the scheduler needs persistent workgroups. Use warp_specialized.", mainloop);
  if (scheduler.tiling() != tiling) throw_usage("{}: the scheduler was made for another tiling", mainloop);
  if (!epilogue.takes(tiling, false)) throw_usage("{}: the epilogue was made for another tiling", mainloop);
  if (!epilogue.takes(tiling, scheduler.splits_k()))
    throw_usage("{}: the scheduler splits K, but the epilogue stores whole sums. Use PartialSums.", mainloop);
}

void expect_agreement(std::string_view mainloop, const Tiling& tiling, const Product& product, Workgroups workgroups) {
  expect_agreement(mainloop, tiling, product.scheduler, product.epilogue, workgroups);
  if (product.left.tiling() != tiling || product.right.tiling() != tiling)
    throw_usage("{}: a loader was made for another tiling", mainloop);
  if (product.left.side() != Side::left || product.right.side() != Side::right)
    throw_usage("{}: a loader was made for the other side", mainloop);
}

void expect_whole_k(std::string_view mainloop, const Scheduler& scheduler) {
  if (scheduler.splits_k()) throw_usage("{}: the scheduler splits K, but a workgroup takes all of it", mainloop);
}

void expect_threads(std::string_view part, Builder& k, int threads) {
  const int given = detail::Access::handle(k.thread()).writer->module.threads;
  if (given != threads) throw_usage("{}: the Builder has {} threads, but this tiling takes {}", part, given, threads);
}

}  // namespace giz::tiles
