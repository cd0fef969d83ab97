// The order of tiles. It evens out the work under causality, and decides no bits.
//
// The heads are cut into sections, whose keys are few enough to stay in the cache. A section's tiles are sorted by
// their number of keys, up and down by turns, and the last section ends with its shortest. Workgroups are dealt the
// tiles forwards and backwards by turns, so that each gets a long one for every short one.
#include "tensor/src/attention/tile_walk.hpp"

#include "codegen/src/support/integers.hpp"

namespace giz::tensor::attention {

using enum DType;

TileWalk::TileWalk(Builder& k, const Form& form, const Tiling& tiling, int part_rows)
    : batches(k.scalar(i32)),
      key_heads(k.scalar(i32)),
      queries(k.scalar(i32)),
      keys(k.scalar(i32)),
      k_(k),
      tiling_(tiling),
      part_rows_(part_rows),
      heads_(k, i32),
      group_(k, i32),
      section_tiles_(k, i32),
      section_heads_(k.scalar(i32)),
      head_tiles_(k.scalar(i32)),
      causal_(k.scalar(boolean)) {
  if (form.has_lengths) lengths_.emplace(k);
}

std::int64_t TileWalk::count_tiles(const Problem& problem, const Tiling& tiling) {
  return problem.q.size(0) * problem.q.size(1) * ceil_div(problem.q.size(2), tiling.rows);
}

void TileWalk::append_arguments(const Problem& problem, const Tiling& tiling, std::int64_t blocks,
                                std::vector<Buffer>& buffers, std::vector<Scalar>& scalars) {
  const ArrayData& q = problem.q;
  const std::int64_t head_tiles = ceil_div(q.size(2), tiling.rows);
  const std::int64_t section_heads = problem.causal ? ceil_div(2 * blocks, head_tiles) : 1;
  scalars.insert(scalars.end(), {q.size(0), problem.k.size(1), q.size(2), problem.keys()});
  for (const std::int64_t size : {q.size(1), problem.group(), section_heads * head_tiles})
    Divisor::append_arguments(scalars, i32, size);
  scalars.insert(scalars.end(), {section_heads, head_tiles, problem.causal});
  if (problem.key_lengths != nullptr) KeyLengths::append_arguments(*problem.key_lengths, buffers, scalars);
}

Value TileWalk::place_in(const Value& round) const {
  const Value block = k_.block(), blocks = k_.blocks(), first = round * blocks;
  return first + select((round & 1) == 0, block, blocks - 1 - block);
}

Value TileWalk::rounds() const {
  const Value tiles = batches * heads() * head_tiles_, whole = tiles / k_.blocks();
  return whole + cast(place_in(whole) < tiles, i32);
}

QueryTile TileWalk::tile_in(const Value& round) const {
  const Value place = place_in(round);
  const Value all_heads = batches * heads(), from_last = all_heads * head_tiles_ - 1 - place;
  const Value section = section_tiles_.quotient(from_last), within = from_last - section * section_tiles_.size();
  const Value first_head = section * section_heads_, own_heads = min(section_heads_, all_heads - first_head);
  const Value own_place = cast(within, u32), rank = cast(own_place / cast(own_heads, u32), i32);
  const Value later_tiles = select((section & 1) == 0, head_tiles_ - 1 - rank, rank);
  const Value flat_head = all_heads - 1 - first_head - (within - rank * own_heads);

  QueryTile tile;
  tile.batch = heads_.quotient(flat_head);
  tile.head = flat_head - tile.batch * heads();
  tile.key_head = group_.quotient(tile.head);
  const Value last_end = (queries + (part_rows_ - 1)) & -part_rows_, query_end = last_end - later_tiles * tiling_.rows;
  tile.first_query = query_end - tiling_.rows;
  const Value length = lengths_ ? lengths_->checked(tile.batch, keys) : keys;
  tile.first_query_end = length - select(causal_, queries - 1, 0);
  tile.key_end = max(seen_by(tile, min(query_end, queries) - 1), 0);
  tile.first_key = tile.key_end - (max(tile.key_end - 1, 0) / tiling_.keys + 1) * tiling_.keys;
  return tile;
}

}  // namespace giz::tensor::attention
