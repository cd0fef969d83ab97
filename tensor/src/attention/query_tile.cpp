#include "tensor/src/attention/query_tile.hpp"

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {

using enum DType;

std::vector<int> spaced(int count, int step) {
  std::vector<int> offsets(static_cast<std::size_t>(count));
  for (int at = 0; at < count; ++at) offsets[at] = at * step;
  return offsets;
}

QueryTile::QueryTile(const Parameters& p, Work work)
    : p_(p),
      work_(std::move(work)),
      queries_(p.queries.of(p.k, work_.batch)),
      keys_(p.layout.sequences.of(p.k, work_.batch)),
      heads_(p.tiling.is_persistent() ? p.k.constant(i32, 1) : p.group.size()),
      rows_(queries_.room * heads_),
      first_query_(query_of(nearest_row(work_.first_row))),
      last_query_(query_of(nearest_row(work_.first_row + (p.tiling.rows - 1)))),
      score_(p.score) {
  find_keys();
  if (p.variant.has_key_scales) score_.scale = score_.scale * p.key_scales.at(work_.key_head);
}

Value QueryTile::nearest_row(const Value& row) const { return max(min(row, rows_ - 1), 0); }

Value QueryTile::query_of(const Value& row) const { return p_.tiling.is_persistent() ? row : p_.group.quotient(row); }

void QueryTile::find_keys() {
  const int size = p_.tiling.keys;
  const bool is_padded = p_.variant.queries != Extent::whole;
  if (is_padded) last_query_ = min(last_query_, queries_.length - 1);
  seen_.end = max(p_.visibility.range(last_query_, queries_.length, keys_.length).end, 0);
  if (is_padded) seen_.end = select(has_rows() && first_query_ <= last_query_, seen_.end, 0);
  first_block_ = p_.k.constant(i32, 0);
  if (const auto begin = p_.visibility.range(first_query_, queries_.length, keys_.length).begin) {
    seen_.begin = min(max(*begin, 0), seen_.end);
    first_block_ = quotient(*seen_.begin, p_.k.constant(i32, size)) * size;
  }
  if (p_.tiling.is_persistent()) return;
  // The splits share the keys that are there, so a cache that is nearly empty is still spread over all of them.
  const Value share = p_.splits.quotient(ceil_div(seen_.end - first_block_, size) + p_.splits.size() - 1) * size;
  first_block_ = first_block_ + work_.split * share;
  seen_.end = min(first_block_ + share, seen_.end);
  if (seen_.begin) seen_.begin = max(*seen_.begin, first_block_);
}

Row QueryTile::row(const Value& in_tile) const {
  const Value wanted = work_.first_row + in_tile, inside = cast(wanted, u32) < cast(rows_, u32);
  // Where TMA brings all that a row reads, one that is outside needs no care. The mainloop has no cycle to spare.
  if (p_.tiling.is_persistent() && !p_.variant.has_score_inputs() && p_.variant.queries == Extent::whole)
    return {inside, work_.head, wanted, p_.visibility.range(wanted, queries_.length, keys_.length)};
  const Value row = nearest_row(wanted), query = query_of(row);
  tiles::KeyRange keys = p_.visibility.range(query, queries_.length, keys_.length);
  keys.end = min(keys.end, seen_.end);
  if (p_.variant.queries != Extent::whole) keys.end = select(query < queries_.length, keys.end, 0);
  const Value head = p_.tiling.is_persistent() ? work_.head : work_.head + (row - query * heads_);
  return {inside, head, query, keys};
}

Value QueryTile::start_of(const tiles::Heads& heads, const Row& row) const {
  return heads.start(queries_.outer, row.head, queries_.first + row.query);
}

tiles::KeyRange QueryTile::seen_by_all(const Value& first_in_tile, int rows) const {
  const tiles::KeyRange first = row(first_in_tile).keys, last = row(first_in_tile + (rows - 1)).keys;
  return {last.begin, p_.variant.queries == Extent::whole ? first.end : min(first.end, last.end)};
}

tiles::BlockWalk QueryTile::walk() const {
  const tiles::QueryBlock queries = {work_.batch, work_.head, heads_, first_query_, last_query_};
  return {p_.k, p_.visibility, queries, first_block_, seen_.end, p_.tiling.keys};
}

Value QueryTile::needs_mask(const tiles::BlockWalk& walk, const Value& block, const tiles::KeyRange& common) const {
  Value is_cut = block + p_.tiling.keys > common.end;
  if (common.begin) is_cut = is_cut | (block < *common.begin);
  return p_.visibility.has_bits() ? is_cut | walk.is_partial(block) : is_cut;
}

Value QueryTile::is_wanted(const Value& key, int count) const {
  const Value before_end = key < seen_.end;
  return seen_.begin ? before_end & (key + count > *seen_.begin) : before_end;
}

tiles::KeyPlace QueryTile::locate(const Value& key, const Value& wanted) const {
  return p_.layout.locate(p_.k, keys_, key, wanted);
}

tiles::KeyPlace QueryTile::locate_nearest(const Value& key) const {
  const Value nearest = min(seen_.begin ? max(key, *seen_.begin) : key, seen_.end - 1);
  return locate(nearest, p_.k.constant(boolean, true));
}

Value QueryTile::start_of(const tiles::Heads& heads, const tiles::KeyPlace& place) const {
  return heads.start(place.outer, work_.key_head, place.position);
}

Value QueryTile::modified(const Row& row, const KeySet& keys, const Value& products) const {
  const auto key_at = [&](int at) { return keys.first + keys.offsets[at]; };
  const Value numbers = score_.function ? vector_of(static_cast<int>(keys.offsets.size()), key_at) : keys.first;
  return score_.apply(products, {work_.batch, row.head, row.query, numbers});
}

Value QueryTile::biased(const Value& scores, const Value& bias) {
  // Adding minus infinity would not hide a score that is NaN, or plus infinity.
  const Value added = cast(bias, f32);
  return select(added == hidden_score, hidden_score, scores + added);
}

Value QueryTile::bias(const Row& row, const KeySet& keys) const {
  const Value start = p_.bias.start(work_.batch, row.head, row.query), remaining = row.keys.end - keys.first;
  const Value first = start + widened(keys.first) * p_.bias_key_stride;
  return vector_of(static_cast<int>(keys.offsets.size()), [&](int at) {
    return p_.bias.memory.load(first + p_.bias_key_stride * keys.offsets[at], remaining > keys.offsets[at], 0);
  });
}

Value QueryTile::biased(const Row& row, const KeySet& keys, const Value& scores) const {
  if (!p_.variant.has_bias) return scores;
  const Value added = bias(row, keys);
  if (keys.offsets.size() == 1) return biased(scores, added);
  return vector_of(added.elements(), [&](int at) {
    const Value score = extract(scores, at);
    return biased(score, extract(added, at));
  });
}

std::vector<Value> QueryTile::mask_words(const Row& row, const KeySet& keys, const Value& wanted) const {
  constexpr int in_word = tiles::PackedMask::keys_in_word;
  std::vector<Value> words;
  for (int offset = 0; p_.visibility.has_bits() && offset <= keys.offsets.back(); offset += in_word) {
    const Value key = keys.first + offset, exists = wanted & (key < row.keys.end);
    words.push_back(p_.visibility.word(p_.k, work_.batch, row.head, row.query, key, exists));
  }
  return words;
}

Value QueryTile::masked(const tiles::KeyRange& range, const KeySet& keys, List<Value> words, const Value& scores) {
  constexpr int in_word = tiles::PackedMask::keys_in_word;
  const int count = static_cast<int>(keys.offsets.size());
  const Value end = range.end - keys.first, begin = range.begin ? *range.begin - keys.first : Value();
  return vector_of(count, [&](int at) {
    const int offset = keys.offsets[at];
    Value seen = end > offset;
    if (range.begin) seen = seen & (begin <= offset);
    if (!words.empty())
      seen = seen & ((words[offset / in_word] >> cast(keys.first & (in_word - 1), u32) & 1U << offset % in_word) != 0);
    return select(seen, count == 1 ? scores : extract(scores, at), hidden_score);
  });
}

Value QueryTile::masked(const Row& row, const KeySet& keys, const Value& scores) const {
  return masked(row.keys, keys, mask_words(row, keys, p_.k.constant(boolean, true)), scores);
}

Value QueryTile::scores(const Row& row, const KeySet& keys, const Value& products) const {
  return masked(row, keys, biased(row, keys, modified(row, keys, products)));
}

}  // namespace giz::tensor::attention
