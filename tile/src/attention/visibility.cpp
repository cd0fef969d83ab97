#include <algorithm>
#include <giz/tile/visibility.hpp>

#include "tile/src/support/coordinates.hpp"

namespace giz::tiles {
namespace {

constexpr int keys_in_cells = PackedMask::cell * PackedMask::cells_in_word;
constexpr std::uint32_t seen_cells = (1U << PackedMask::cells_in_word) - 1;

Value plane_of(const PackedMask& mask, const Value& batch, const Value& head) {
  const Value of_batch = widened(batch) * mask.batch_stride;
  return of_batch + widened(head) * mask.head_stride;
}

/// The place in its word of the cell that holds a key.
Value cell_of(const Value& key) {
  return cast(divide(key, PackedMask::cell).first & (PackedMask::cells_in_word - 1), DType::u32);
}

}  // namespace

KeyRange Visibility::range(const Value& query, const Value& queries, const Value& keys) const {
  const Value end = keys - select(causal, queries - 1 - query, 0);
  return {window ? std::optional(end - *window) : std::nullopt, end};
}

bool Visibility::has_bits() const {
  return std::ranges::any_of(masks, [](const PackedMask& mask) { return mask.bits.has_value(); });
}

Value Visibility::word(Builder& k, const Value& batch, const Value& head, const Value& query, const Value& key,
                       const Value& wanted) const {
  Value all = k.constant(DType::u32, ~0U);
  for (const PackedMask& mask : masks) {
    if (!mask.bits) continue;
    const Value first = plane_of(mask, batch, head) + mask.bits->first_bit;
    const Value row = first + widened(query) * mask.bits->pitch;
    all = all & mask.words.load(row + widened(divide(key, PackedMask::keys_in_word).first), wanted, ~0U);
  }
  return all;
}

BlockWalk::BlockWalk(Builder& k, const Visibility& visibility, QueryBlock queries, Value begin, Value end, int size)
    : k_(k),
      visibility_(visibility),
      queries_(std::move(queries)),
      begin_(std::move(begin)),
      end_(std::move(end)),
      size_(size),
      cells_(visibility.masks.empty() ? Variable() : k.variable(k.constant(DType::u32, 0))),
      word_(visibility.masks.empty() ? Variable() : k.variable(-1)) {}

Value BlockWalk::load_cells(const Value& word) const {
  const Value first_row = divide(queries_.first_query, PackedMask::cell).first;
  const Value end_row = divide(queries_.last_query, PackedMask::cell).first + 1;
  Value seen = k_.constant(DType::u32, seen_cells), partial = k_.constant(DType::u32, 0);
  for (const PackedMask& mask : visibility_.masks) {
    const Variable any = k_.variable(k_.constant(DType::u32, 0));
    k_.loop(0, select(mask.head_stride == 0, 1, queries_.heads), 1, [&](const Value& head) {
      const Value first = plane_of(mask, queries_.batch, queries_.first_head + head) + widened(word);
      k_.loop(first_row, end_row, 1,
              [&](const Value& row) { any.set(any | mask.words.load(first + widened(row) * mask.cell_pitch)); });
    });
    seen = seen & any;
    if (mask.bits) partial = partial | (any & ~seen_cells);
  }
  return seen | partial;
}

Value BlockWalk::seek(const Value& from) const {
  if (visibility_.masks.empty()) return from;
  const Variable key = k_.variable(from), found = k_.variable(max(from, ceil_div(end_, size_) * size_));
  const auto look = [&] {
    const Value word = divide(key.get(), keys_in_cells).first;
    k_.when(word != word_, [&] {
      cells_.set(load_cells(word));
      word_.set(word);
    });
    const Value later = (cells_ & seen_cells) >> cell_of(key.get()), has_more = later != 0;
    const Value skipped = cast(popcount(~later & (later - 1)), DType::i32);
    const Value cell_start = (key & -PackedMask::cell) + skipped * PackedMask::cell;
    found.set(select(has_more, max(from, quotient(cell_start, k_.constant(DType::i32, size_)) * size_), found));
    key.set(select(has_more, end_, (word + 1) * keys_in_cells));
  };
  k_.loop_while([&] { return key < end_; }, look);
  return found.get();
}

void BlockWalk::for_each(const Value& from, const std::function<void(const Value&)>& body) const {
  if (visibility_.masks.empty()) return k_.loop(from, end_, size_, std::cref(body));
  const Variable next = k_.variable(from);
  k_.loop_while([&] { return next < end_; },
                [&] {
                  const Value block = next.get();
                  body(block);
                  next.set(after(block));
                });
}

Value BlockWalk::is_partial(const Value& block) const {
  // A block of another size may lie in two words.
  if (!visibility_.has_bits() || !is_power_of_two(size_)) return k_.constant(DType::boolean, visibility_.has_bits());
  const std::uint32_t own_cells = (1U << std::max(size_ / PackedMask::cell, 1)) - 1;
  return (cells_ >> cell_of(block) & own_cells << PackedMask::cells_in_word) != 0;
}

}  // namespace giz::tiles
