#include <giz/tile/key_layout.hpp>

#include "tile/src/support/coordinates.hpp"

namespace giz::tiles {

Value Heads::start(const Value& outer, const Value& head, const Value& position) const {
  const Value of_outer = widened(outer) * outer_stride, of_head = of_outer + widened(head) * head_stride;
  return of_head + widened(position) * position_stride;
}

Value Heads::load(const Value& start, const Value& column, int count, const Value& present) const {
  const Value inside = present & (column < depth);
  return cast(memory.load_vector(start + widened(column), count, inside, 0), DType::f32);
}

Sequence Sequences::of(Builder& k, const Value& batch) const {
  const Value zero = k.constant(DType::i32, 0);
  const auto in_order = [](const Value& a, const Value& b) { return cast(a, DType::u32) <= cast(b, DType::u32); };
  if (offsets) {
    const Value first = offsets->load(batch), end = offsets->load(batch + 1);
    const Value valid = in_order(first, end) && in_order(end, capacity) && (batch > 0 || first == 0);
    k.require(valid, fault);
    const Value start = select(valid, first, 0), length = select(valid, end - first, 0);
    return {zero, start, length, select(valid && batch == count - 1, capacity - first, length)};
  }
  if (!lengths) return {batch, zero, capacity, capacity};
  const Value length = lengths->load(batch), valid = in_order(length, capacity);
  k.require(valid, fault);
  return {batch, zero, select(valid, length, 0), capacity};
}

Value Sequences::find(Builder& k, const Value& wanted,
                      const std::function<Value(const Value& batch, const Value& offset)>& rank) const {
  const Variable low = k.variable(0), high = k.variable(count - 1);
  k.loop_while([&] { return low < high; },
               [&] {
                 const Value middle = high - ((high - low) >> 1);
                 const Value reached = rank(middle, min(max(offsets->load(middle), 0), capacity)) <= wanted;
                 low.set(select(reached, middle, low));
                 high.set(select(reached, high, middle - 1));
               });
  return low.get();
}

KeyPlace PageTable::locate(Builder& k, const Value& batch, const Value& key, const Value& wanted) const {
  const Value entry = quotient(key, page_size), row = widened(batch) * pitch;
  const Value page = entries.load(row + widened(entry), wanted, 0);
  const Value exists = cast(page, DType::u32) < cast(page_count, DType::u32);
  k.require(exists || !wanted, fault);
  return {select(exists, page, 0), key - entry * page_size, wanted && exists};
}

KeyPlace KeyLayout::locate(Builder& k, const Sequence& sequence, const Value& key, const Value& wanted) const {
  return pages ? pages->locate(k, sequence.outer, key, wanted) : KeyPlace{sequence.outer, sequence.first + key, wanted};
}

}  // namespace giz::tiles
