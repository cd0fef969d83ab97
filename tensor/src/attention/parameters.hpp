// An attention kernel's parameters, as the parts of the tile layer that every mainloop takes.
#pragma once

#include <giz/tile/key_layout.hpp>
#include <giz/tile/score_mod.hpp>
#include <giz/tile/visibility.hpp>

#include <array>

#include "tensor/src/attention/spec.hpp"
#include "tensor/src/kernels/indexing.hpp"

namespace giz::tensor {
template <class Call>
class ParameterList;
}

namespace giz::tensor::attention {

struct Call;

/// The places for tiles that a batch has, or a ragged one in all, for each head or group of heads.
[[nodiscard]] std::int64_t count_slots(const Variant& variant, const Sizes& sizes, const Tiling& tiling);
[[nodiscard]] std::int64_t count_tiles(const Variant& variant, const Sizes& sizes, const Tiling& tiling);

struct Parameters {
  /// Declares them, and adds them to `list`.
  Parameters(Builder& builder, const Target& device, const Variant& of_kernel, const Tiling& cuts,
             ParameterList<Call>& list);

  Builder& k;
  const Target& target;
  Variant variant;
  Tiling tiling;

  Divisor heads, key_heads, group, slots;
  tiles::Heads q, output;
  tiles::Sequences queries;

  tiles::KeyLayout layout;
  /// An 8-bit cache's keys and values as pairs in q's dtype, which async copies can move to its tiles.
  std::array<Memory, 2> raw_cache;
  tiles::Visibility visibility;
  /// Without the key scales.
  tiles::ScoreMod score;
  /// Its depth is the keys.
  tiles::Heads bias;
  Value bias_key_stride;

  /// One number for each head, or for each head of keys.
  struct PerHead {
    Memory memory;
    Value stride;
    [[nodiscard]] Value at(const Value& head) const;
  };
  PerHead sinks, key_scales, value_scales;

  // For a workgroup for each tile. The first of a run stands at `start` among the splits, slots, key heads and batches.
  Memory records;
  Divisor splits;
  std::array<Value, 4> start;

  // For persistent workgroups.
  Divisor section_tiles;
  Value section_heads;
};

}  // namespace giz::tensor::attention
