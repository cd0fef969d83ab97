// Which tiles of queries a workgroup takes when it stays for many, and which keys each of them needs.
#pragma once

#include <vector>

#include "tensor/src/attention/key_lengths.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor::attention {

/// Consecutive queries of one head.
///
/// Tiles are counted back from the last query, and their blocks from the last key that they see. So no key past a
/// length is ever read, and causality cuts as few blocks as can be. The first tile and the first block may then start
/// below 0, where a copy engine reads zeros.
struct QueryTile {
  Value batch, head, key_head, first_query;
  /// There is always a block, even if it holds no key.
  Value first_key, key_end;
  /// Query 0 sees no key from here on.
  Value first_query_end;
};

class TileWalk {
 public:
  /// Declares its parameters. A tile starts at a multiple of `part_rows`.
  TileWalk(Builder& k, const Form& form, const Tiling& tiling, int part_rows);
  /// Appends their arguments, for a run of `blocks` workgroups: no more than there are tiles.
  static void append_arguments(const Problem& problem, const Tiling& tiling, std::int64_t blocks,
                               std::vector<Buffer>& buffers, std::vector<Scalar>& scalars);
  [[nodiscard]] static std::int64_t count_tiles(const Problem& problem, const Tiling& tiling);

  /// Runs `body(round, tile)` for this workgroup's tiles, of which there is at least one.
  template <class F>
  void for_each(F body) const {
    k_.loop(0, rounds(), 1, [&](const Value& round) { body(round, tile_in(round)); });
  }
  [[nodiscard]] QueryTile tile_in(const Value& round) const;

  /// The end of the keys that a query of the tile sees. It may be negative.
  [[nodiscard]] Value seen_by(const QueryTile& tile, const Value& query) const {
    return tile.first_query_end + select(causal_, query, 0);
  }

  [[nodiscard]] const Value& causal() const { return causal_; }

  // Parameters, for the views of the operands.
  Value batches, key_heads, queries, keys;
  [[nodiscard]] const Value& heads() const { return heads_.size(); }

 private:
  [[nodiscard]] Value place_in(const Value& round) const;
  [[nodiscard]] Value rounds() const;

  Builder& k_;
  Tiling tiling_;
  int part_rows_;
  Divisor heads_, group_, section_tiles_;
  Value section_heads_, head_tiles_, causal_;
  std::optional<KeyLengths> lengths_;
};

}  // namespace giz::tensor::attention
