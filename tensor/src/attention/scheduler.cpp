// The order of tiles, which decides no bits.
//
// A batch's slots count its tiles back from the last: under causality that one has the most keys, and short tiles are
// better left for the end. A ragged batch has its slots from offset / rows + batch on. That leaves room for all of its
// tiles, and lets a slot find its batch by a binary search, with no plan made beforehand.
#include "tensor/src/attention/scheduler.hpp"

#include "tile/src/support/coordinates.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// Fills in the rows and columns of a slot and, if that is ragged, the batch. A query has `heads` rows.
Work in_slot(const Parameters& p, Work work, const Value& place, const Value& heads, int alignment) {
  Builder& k = p.k;
  const auto [slot, part] = divide(place, p.tiling.column_parts);
  work.first_column = p.tiling.column_parts > 1 ? part * p.tiling.value_width : k.constant(i32, 0);
  Value later_tiles = slot, queries = p.queries.capacity;
  if (p.variant.is_ragged()) {
    const auto first_slot = [&](const Value& batch, const Value& offset) {
      return quotient(offset * heads, k.constant(i32, p.tiling.rows)) + batch;
    };
    // The search may pass over a bad offset, so each slot also checks the batch of its own number.
    static_cast<void>(p.queries.of(k, min(slot, p.queries.count - 1)));
    work.batch = p.queries.find(k, slot, first_slot);
    const tiles::Sequence sequence = p.queries.of(k, work.batch);
    later_tiles = slot - first_slot(work.batch, sequence.first);
    queries = sequence.room;
  }
  work.first_row = ceil_div(queries * heads, alignment) * alignment - (later_tiles + 1) * p.tiling.rows;
  return work;
}

Work work_of_block(const Parameters& p) {
  // Adding digit by digit needs no division of 64 bits, which would take as long as a short tile's own work.
  Value carry = p.k.block();
  const auto add_digit = [&](const Value& digit, const Divisor& base) {
    const Value sum = digit + carry;
    carry = base.quotient(sum);
    return sum - carry * base.size();
  };
  Work work;
  work.split = add_digit(p.start[0], p.splits);
  const Value slot = add_digit(p.start[1], p.slots);
  work.key_head = add_digit(p.start[2], p.key_heads);
  work.head = work.key_head * p.group.size();
  work.batch = p.start[3] + carry;
  return in_slot(p, work, slot, p.group.size(), p.tiling.rows);
}

/// Few workgroups wait mostly for their first keys. Those are guessed, since the length cannot be read yet.
void prefetch_first_keys(const Parameters& p, const Work& work) {
  constexpr int line_bytes = 128;
  const Tiling& tiling = p.tiling;
  const int line = line_bytes / static_cast<int>(size_of(p.variant.cache_dtype));
  const Value first = work.split * tiling.keys;
  const Value end = min(first + tiling.stages * tiling.keys, p.layout.sequences.capacity);
  p.k.loop(first + p.k.thread(), end, tiling.threads, [&](const Value& key) {
    const auto prefetch = [&](const tiles::Heads& heads, int width) {
      const Value start = heads.start(work.batch, work.key_head, key);
      for (int column = 0; column < width; column += line) heads.memory.prefetch(start + column);
    };
    prefetch(p.layout.keys, tiling.width);
    prefetch(p.layout.values, tiling.value_width);
  });
}

/// A key's address comes at the end of a chain of reads. They then wait for memory together, and not in turn.
void prefetch_numbers(const Parameters& p, const Memory& numbers, const Value& first, const Value& count) {
  constexpr int in_line = 32;
  const Value own = p.k.thread() * in_line;
  p.k.when(own < count, [&] { numbers.prefetch(first + widened(own)); });
}

/// Workgroups are dealt the tiles forwards and backwards by turns, so that each gets a long one for every short one.
Value place_in_round(Builder& k, const Value& round) {
  const Value block = k.block(), blocks = k.blocks(), first = round * blocks;
  return first + select((round & 1) == 0, block, blocks - 1 - block);
}

/// The heads are cut into sections, whose keys are few enough to stay in the cache. A section's tiles are sorted by
/// their number of keys, up and down by turns, and the last section ends with its shortest.
Work work_at(const Parameters& p, const Value& place, const Value& all_heads, int alignment) {
  const Value &slots = p.slots.size(), from_last = all_heads * slots - 1 - place;
  const Value section = p.section_tiles.quotient(from_last), within = from_last - section * p.section_tiles.size();
  const Value first_head = section * p.section_heads, own_heads = min(p.section_heads, all_heads - first_head);
  const Value rank = quotient(within, own_heads), flat_head = all_heads - 1 - first_head - (within - rank * own_heads);
  Work work;
  work.batch = p.heads.quotient(flat_head);
  work.head = flat_head - work.batch * p.heads.size();
  work.key_head = p.group.quotient(work.head);
  return in_slot(p, work, select((section & 1) == 0, slots - 1 - rank, rank), p.k.constant(i32, 1), alignment);
}

}  // namespace

void with_own_tile(const Parameters& p, const std::function<void(const QueryTile&)>& body) {
  const tiles::Sequences& keys = p.layout.sequences;
  if (p.variant.is_ragged()) {
    if (const std::optional<Memory>& extents = keys.offsets ? keys.offsets : keys.lengths)
      prefetch_numbers(p, *extents, p.k.constant(i64, 0), keys.count);
    p.k.await_grid();
    const QueryTile tile(p, work_of_block(p));
    return p.k.when(tile.has_rows(), [&] { body(tile); });
  }
  const Work work = work_of_block(p);
  if (const std::optional<tiles::PageTable>& pages = p.layout.pages)
    prefetch_numbers(p, pages->entries, widened(work.batch) * pages->pitch, quotient(keys.capacity, pages->page_size));
  else if (p.tiling.key_parts > 1 && !keys.offsets && !p.variant.has_window)
    prefetch_first_keys(p, work);
  p.k.await_grid();
  body(QueryTile(p, work));
}

void for_each_own_tile(const Parameters& p, int alignment,
                       const std::function<void(const Value& round, const QueryTile& tile)>& body) {
  Builder& k = p.k;
  const Value all_heads = p.variant.is_ragged() ? p.heads.size() : p.queries.count * p.heads.size();
  const Value tiles = all_heads * p.slots.size(), whole_rounds = quotient(tiles, k.blocks());
  k.loop(0, whole_rounds + cast(place_in_round(k, whole_rounds) < tiles, i32), 1, [&](const Value& round) {
    body(round, QueryTile(p, work_at(p, place_in_round(k, round), all_heads, alignment)));
  });
}

}  // namespace giz::tensor::attention
