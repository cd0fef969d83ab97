#include "tensor/src/attention/copy_loader.hpp"

#include <algorithm>

#include "tensor/src/attention/unit_rows.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/fragments.hpp"

namespace giz::tensor::attention {

HeadStages::HeadStages(const Parameters& p, int stages, int rows, int depth)
    : k_(p.k),
      rows_(rows),
      width_(width_for(depth)),
      panel_(std::min(width_, panel_width)),
      memory_(p.k.shared(p.variant.dtype, std::int64_t{stages} * rows * width_, swizzle())) {}

std::int64_t HeadStages::bytes(int stages, int rows, int depth) {
  return std::int64_t{2} * stages * rows * width_for(depth);
}

Tile HeadStages::tile(Operand stage) const {
  return {memory_, std::move(stage) * k_.constant(DType::i32, rows_ * width_), rows_, width_};
}

int CopyLoader::cache_run() const { return is_float8(p_.variant.cache_dtype) ? 2 * run_length : run_length; }

/// Neighbouring threads take the runs of one row of a panel. With pages a thread's rows are neighbours too, so that
/// they share an entry of the table.
void CopyLoader::with_share(const Tile& tile, int run, const std::function<void(const Share&)>& body) const {
  const int panel = std::min(tile.columns(), panel_width), at_once = threads_ / (panel / run);
  const auto [team, place] = divide(thread_, panel / run);
  const int rows = std::max(tile.rows() / at_once, 1);
  const bool in_pages = p_.layout.pages.has_value();
  const Share share = {in_pages ? team * rows : team, place * run, rows, in_pages ? 1 : at_once, run, panel};
  at_once > tile.rows() ? p_.k.when(share.row < tile.rows(), [&] { body(share); }) : body(share);
}

void CopyLoader::copy_row(const Tile& to, const Share& share, int at, const Memory& from, const Value& first,
                          const Value& columns) const {
  const int packing = share.run / run_length;
  const Value place = to.index(share.row, share.column), source = packing > 1 ? first >> 1 : first;
  for (int across = 0; across < to.columns(); across += share.panel) {
    const Value target = place + (at * share.step * share.panel + across * to.rows()), inside = columns > across;
    p_.k.copy_async(to.memory(), target, from, source + across / packing, run_length, inside);
  }
}

void CopyLoader::load_queries(const QueryTile& tile, const Tile& to) const {
  with_share(to, run_length, [&](const Share& share) {
    for (int at = 0; at < share.rows; ++at) {
      const Row row = tile.row(share.row + at * share.step);
      const Value first = tile.start_of(p_.q, row) + widened(share.column);
      copy_row(to, share, at, p_.q.memory, first,
               select(row.query < tile.queries().length, p_.q.depth - share.column, 0));
    }
  });
}

void CopyLoader::load(const QueryTile& tile, Cached which, const Value& block, const Tile& to) const {
  const bool is_keys = which == Cached::keys;
  const tiles::Heads& heads = is_keys ? p_.layout.keys : p_.layout.values;
  const Memory& from = is_float8(p_.variant.cache_dtype) ? p_.raw_cache[is_keys ? 0 : 1] : heads.memory;
  with_share(to, cache_run(), [&](const Share& share) {
    const Value column = is_keys ? share.column : share.column + tile.work().first_column, own_key = block + share.row;
    const int together = p_.layout.pages ? std::min(share.rows, p_.variant.page_run) : share.rows;
    for (int first = 0; first < share.rows; first += together) {
      const Value key = own_key + first * share.step;
      const tiles::KeyPlace place = tile.locate(key, tile.is_wanted(key, (together - 1) * share.step + 1));
      const Value columns = select(place.present, heads.depth - column, 0);
      Value start = tile.start_of(heads, place) + widened(column);
      for (int next = 0; next < together; ++next) {
        copy_row(to, share, first + next, from, start, select(tile.is_wanted(key + next * share.step), columns, 0));
        start = start + heads.position_stride * share.step;
      }
    }
  });
}

void CopyLoader::widen(const Tile& block) const {
  if (!is_float8(p_.variant.cache_dtype)) return;
  with_share(block, cache_run(), [&](const Share& share) {
    // A load cannot pass a store, so a few are asked for together.
    constexpr std::size_t at_once = 4;
    const Value own = block.index(share.row, share.column);
    std::vector<int> offsets;
    for (int at = 0; at < share.rows; ++at)
      for (int across = 0; across < block.columns(); across += share.panel)
        offsets.push_back(at * share.step * share.panel + across * block.rows());
    for (std::size_t first = 0; first < offsets.size(); first += at_once) {
      std::vector<Value> runs;
      for (std::size_t at = first; at < std::min(first + at_once, offsets.size()); ++at)
        runs.push_back(block.memory().load_vector(own + offsets[at], run_length));
      for (std::size_t at = first; const Value& raw : runs) {
        const Value wide = cast(bitcast(raw, p_.variant.cache_dtype), p_.variant.dtype), place = own + offsets[at++];
        for (const int half : {0, run_length})
          block.memory().store_vector(place + half, extract(wide, half, run_length));
      }
    }
  });
}

}  // namespace giz::tensor::attention
