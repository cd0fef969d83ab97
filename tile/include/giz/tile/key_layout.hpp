// Where attention's keys lie: dense, ragged or paged. Numbers are i32, and strides and indices i64.
#pragma once

#include <giz/kernel.hpp>

#include <functional>
#include <optional>
#include <string>

namespace giz::tiles {

/// An array [outer, heads, positions, depth], whose last axis has stride 1. The outer axis counts batches or pages.
struct Heads {
  Memory memory;
  Value outer_stride, head_stride, position_stride, depth;

  [[nodiscard]] Value start(const Value& outer, const Value& head, const Value& position) const;
  /// As f32, `count` aligned elements from a column of the head at `start`; zeros past its end, or unless `present`.
  [[nodiscard]] Value load(const Value& start, const Value& column, int count, const Value& present) const;
};

/// One batch's positions in a Heads.
struct Sequence {
  Value outer, first, length;
  /// The length, with the padding after it.
  Value room;
};

/// The sequences of all batches: dense, padded with `lengths`, or ragged with one more of `offsets` (cu_seqlens).
struct Sequences {
  /// The number of batches, and the size of the axis of positions.
  Value count, capacity;
  std::optional<Memory> lengths = {}, offsets = {};
  /// The message for one that is out of range, which then counts as empty.
  std::string fault = {};

  [[nodiscard]] Sequence of(Builder& k, const Value& batch) const;
  /// The last batch for which `rank(batch, offset)`, which rises with both, is at most `wanted`. Needs `offsets`.
  [[nodiscard]] Value find(Builder& k, const Value& wanted,
                           const std::function<Value(const Value& batch, const Value& offset)>& rank) const;
};

/// Where a key lies on the outer axis and among the positions. Where it is not `present`, the page is 0.
struct KeyPlace {
  Value outer, position, present;
};

/// For each batch, a row of page numbers (vLLM's block table).
struct PageTable {
  Memory entries;
  Value pitch, page_size, page_count;
  /// The message for a number that is no page's.
  std::string fault = {};

  /// It reads the table only if the key is `wanted`.
  [[nodiscard]] KeyPlace locate(Builder& k, const Value& batch, const Value& key, const Value& wanted) const;
};

/// Keys and values, which lie alike. With `pages`, the sequences' capacity is that of a row of the table.
struct KeyLayout {
  Heads keys, values;
  Sequences sequences;
  std::optional<PageTable> pages = {};

  /// `key` counts from the start of the sequence.
  [[nodiscard]] KeyPlace locate(Builder& k, const Sequence& sequence, const Value& key, const Value& wanted) const;
};

}  // namespace giz::tiles
