// Attention, and the rotation that gives it positions.
#pragma once

#include <giz/array/array.hpp>
#include <giz/array/fused.hpp>

#include <optional>
#include <vector>

namespace giz {

/// For the body of a score or mask function: the element of `table`, one of its further arrays, at an i32 index for
/// each axis. An index is clamped to its axis.
[[nodiscard]] Array lookup(const Array& table, List<Array> indices);

/// Which keys each query sees: a bit for each score, and which blocks are seen whole, in part or not at all. It is made
/// on the device, and can serve many calls.
class BlockMask {
 public:
  /// From booleans of up to four axes, [B, H, Lq, Lk], where true attends.
  [[nodiscard]] static BlockMask from(const Array& mask);
  /// From sees(batch, head, query, key, with...), which gets i32 indices and gives a boolean. `shape` is
  /// [B, H, Lq, Lk], with 1 for an axis that it does not depend on.
  [[nodiscard]] static BlockMask from(const Gpu& gpu, const Shape& shape, const Fused& sees, List<Array> with = {});

  /// [B, H, Lq, Lk], of which all but the last broadcast.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// u32, laid out as tiles::PackedMask reads it.
  [[nodiscard]] const Array& words() const { return words_; }

 private:
  BlockMask(const Shape& shape, Array words) : shape_(shape), words_(std::move(words)) {}

  Shape shape_;
  Array words_;
};

/// Where the keys lie, which of them a query sees, and how their scores change. All of it combines. A score is scaled,
/// capped, given to `score`, and then masked. A length, offset or page number that is out of range is a `fault`.
struct Attention {
  /// 1 / sqrt(D) if left out.
  std::optional<float> scale = {};
  /// Boolean, where true attends, or in q's dtype and added to the scores. It broadcasts to [B, H, Lq, Lk].
  std::optional<Array> mask = {};
  /// The last query sees the last key, and each query before it one key fewer.
  bool causal = false;
  /// i32 [B]. Later keys and values cost no time and may hold anything, and `causal` ends there.
  std::optional<Array> key_lengths = {};
  /// A query sees that many keys, its own included, and none after it. So it implies `causal`.
  std::optional<std::int64_t> window = {};
  /// A score becomes soft_cap * tanh(score / soft_cap).
  std::optional<float> soft_cap = {};
  /// [H], in f32 or q's dtype: a score that joins each row's softmax as it is, and has no value.
  std::optional<Array> sinks = {};
  /// i32 [B], over a padded q. Later queries give zeros, and `causal` ends there.
  std::optional<Array> query_lengths = {};
  /// i32 [B, most pages]. k and v are then [pages, Hkv, page size, D], and key i lies in page pages[b, i / page size].
  /// Entries past `key_lengths`, or wholly before every query's `window`, may hold anything.
  std::optional<Array> pages = {};
  /// score(score, batch, head, query, key, score_with...) gives the new f32 score. The indices are i32, and count from
  /// the start of the batch's own queries and keys.
  std::optional<Fused> score = {};
  /// What `score` reads by `lookup`. It can use an array of one element as it is.
  std::vector<Array> score_with = {};
  std::optional<BlockMask> blocks = {};
  /// i32 [B + 1], rising from 0, for a ragged batch: q is [1, H, total, D], and batch b has the queries from offset b
  /// up to the next. Those past the last offset give zeros. It takes the place of `query_lengths`.
  std::optional<Array> query_offsets = {};
  /// The same for k and v, in place of `key_lengths` and `pages`.
  std::optional<Array> key_offsets = {};
  /// f32, one number or [Hkv]: what the elements of an 8-bit k and v are multiplied by.
  std::optional<Array> key_scales = {}, value_scales = {};
};

/// softmax(scale q k^T) v, with no array of scores. q is [B, H, Lq, D], k is [B, Hkv, Lk, D] and v is [B, Hkv, Lk, Dv],
/// with Hkv dividing H, D up to 576 and Dv up to 512. k and v have q's dtype, or one 8-bit float. A row that sees no
/// key gives zeros. The result is [B, H, Lq, Dv], and lies as [B, Lq, H, Dv].
[[nodiscard]] Array sdpa(const Array& q, const Array& k, const Array& v, const Attention& options = {});

/// Pair i of a head turns by the angle position * frequency[i], a product in f32.
struct Rope {
  /// frequency[i] is base^(-2i / D).
  float base = 10000;
  /// i32 [L] or [B, L]; 0 to L - 1 if left out.
  std::optional<Array> positions = {};
  /// f32 [D / 2], in place of `base`.
  std::optional<Array> frequencies = {};
  /// Pair i is elements 2i and 2i + 1, not i and i + D / 2.
  bool interleaved = false;
  /// Only so many of a head's first elements turn, and that even number is the D above. The others stay.
  std::optional<std::int64_t> dimensions = {};

  // For `rope_into_cache` alone, and as in Attention. A step past its batch's length, or past the last offset, writes
  // nothing, whatever its position. Offsets need `positions`.
  std::optional<Array> query_lengths = {}, pages = {}, query_offsets = {};
  /// An 8-bit cache gets its elements divided by these.
  std::optional<Array> key_scales = {}, value_scales = {};
};

/// x is [B, H, L, D], with D even.
[[nodiscard]] Array rope(const Array& x, const Rope& options = {});

/// Prepares a step of generation in one kernel. `qkv` is [B, H + 2 Hkv, L, D]: the heads of q, of k and of v. It gives
/// rope(q), and writes rope(k) and v at their positions in `keys` and `values`, which are [B, Hkv, capacity, D] or
/// pages, in qkv's dtype or one 8-bit float. A batch's positions are distinct. One outside the capacity, or on a bad
/// page, writes nothing, and the next sync is a `fault`.
[[nodiscard]] Array rope_into_cache(const Array& qkv, const Array& keys, const Array& values, const Rope& options = {});

}  // namespace giz
