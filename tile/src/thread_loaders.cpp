#include <algorithm>
#include <giz/tile/loader.hpp>

#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

constexpr int least_copy_bytes = 4;

/// Along the major axis.
int line_length(const Source& source, const Tiling& tiling, Side side) {
  return source.major() == Major::k ? tiling.k : tiling.extent(side);
}

}  // namespace

ThreadLoader::ThreadLoader(Builder& k, const Source& source, const Tiling& tiling, Side side)
    : Loader(tiling, side),
      source_(source),
      stages_(k, source.dtype(), source.major(), tiling, side,
              SharedStages::panel_for(source.dtype(), line_length(source, tiling, side))) {}

int ThreadLoader::run_length() const {
  return std::max(source_.aligned_run(), static_cast<int>(least_copy_bytes / size_of(source_.dtype())));
}

/// A few neighbouring threads share a line, and take its runs in turn. All go down the lines together.
std::vector<ThreadLoader::Run> ThreadLoader::runs_of(const Work& work, const Producers& producers) const {
  const bool is_k_major = source_.major() == Major::k;
  const int length = line_length(source_, tiling(), side()), lines = is_k_major ? tiling().extent(side()) : tiling().k;
  // Each line costs a thread registers for its address, but each line in one access costs the cache a cycle.
  const int bytes_for_thread = run_length() > source_.aligned_run() ? widest_alignment / 2 : widest_alignment;
  const int abreast = static_cast<int>(length * size_of(source_.dtype()) / bytes_for_thread);
  const int lines_in_pass = producers.count / abreast;
  expect_tiling(
      "loader", tiling(),
      is_power_of_two(abreast) && lines_in_pass > 0 && producers.count % abreast == 0 && lines % lines_in_pass == 0,
      "a step that its threads can share evenly, in runs of 16 bytes");

  const auto [first_line, place] = divide(producers.thread, abreast);
  std::vector<Run> runs;
  for (int down = 0; down < lines; down += lines_in_pass) {
    for (int first = 0; first < length; first += abreast * run_length()) {
      const Value line = first_line + down, along = place * run_length() + first, &row = is_k_major ? line : along;
      runs.push_back({source_.locate(work.batch, work.start(side()) + row), row, is_k_major ? along : line});
    }
  }
  return runs;
}

CopyLoader::CopyLoader(Builder& k, std::reference_wrapper<const AddressedSource> source, const Tiling& tiling,
                       Side side)
    : ThreadLoader(k, source, tiling, side), k_(k), addressed_(source) {
  if (run_length() > addressed_.aligned_run())
    throw_usage("CopyLoader: the source is not aligned to 4 bytes. Use a RegisterLoader.");
}

Loader::LoadStep CopyLoader::begin(const Work& work, const Producers& producers) const {
  return [this, runs = runs_of(work, producers)](const Value& k_index, const Value& stage) {
    const Tile to = tile(stage);
    for (const Run& run : runs) {
      const auto [from, exists] = addressed_.address(run.from, k_index + run.k, run_length());
      k_.copy_async(to.memory(), to.index(run.row, run.k), addressed_.memory(), from, run_length(), exists);
    }
  };
}

RegisterLoader::RegisterLoader(Builder& k, std::reference_wrapper<const Source> source, const Tiling& tiling, Side side)
    : ThreadLoader(k, source, tiling, side), computed_(source) {}

/// All loads come before the first store, and so overlap.
Loader::LoadStep RegisterLoader::begin(const Work& work, const Producers& producers) const {
  return [this, runs = runs_of(work, producers)](const Value& k_index, const Value& stage) {
    std::vector<Value> loaded;
    loaded.reserve(runs.size());
    for (const Run& run : runs) loaded.push_back(computed_.load(run.from, k_index + run.k, run_length()));
    const Tile to = tile(stage);
    for (std::size_t at = 0; at < runs.size(); ++at) to.memory().store(to.index(runs[at].row, runs[at].k), loaded[at]);
  };
}

}  // namespace giz::tiles
