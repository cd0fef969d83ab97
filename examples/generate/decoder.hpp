// The layers of Llama, Qwen and Granite.
#pragma once

#include <giz/array.hpp>
#include <optional>
#include <vector>

#include "examples/generate/model/checkpoint.hpp"
#include "examples/generate/model/decoder_config.hpp"
#include "examples/generate/split.hpp"

namespace examples {

/// One layer's keys and values, each [pages, key heads, page size, head width].
struct LayerCache {
  giz::Array keys, values;
};

/// New tokens of some sequences, and where those lie in the cache. All are i32.
struct Pass {
  /// [B, L].
  giz::Array ids, positions;
  /// Of each sequence, with its new tokens.
  giz::Array lengths;
  /// As in giz::Attention. With no `pages` there is one sequence, and it has the cache's only page.
  std::optional<giz::Array> pages = {}, query_lengths = {}, query_offsets = {};
};

/// No work depends on what an array holds, so all of it can be recorded.
class Decoder {
 public:
  /// A model that cannot fit beside a cache of `least_tokens` is refused before any weight is read.
  Decoder(DecoderConfig config, Checkpoint& checkpoint, std::optional<giz::Quantization> quantization,
          std::int64_t least_tokens, Split split = {});
  /// As Matrix::round_activations, for all but the routers.
  void round_activations();

  [[nodiscard]] giz::Gpu gpu() const { return frequencies_.gpu(); }
  [[nodiscard]] giz::DType dtype() const { return dtype_; }
  [[nodiscard]] const Split& split() const { return split_; }
  [[nodiscard]] std::int64_t vocabulary() const { return config_.vocabulary; }
  [[nodiscard]] double cache_bytes_of_token() const;
  [[nodiscard]] std::vector<LayerCache> new_cache(std::int64_t pages, std::int64_t page_size) const;

  /// Adds the tokens to the cache, and gives what the last layer makes of them: [B * L, width].
  [[nodiscard]] giz::Array run(const Pass& pass, const std::vector<LayerCache>& cache) const;
  /// For rows of that: f32 [rows, vocabulary].
  [[nodiscard]] giz::Array logits_of(const giz::Array& x) const;

 private:
  /// Of a head in the cache. At any other width `sdpa` would copy the whole cache at each step.
  [[nodiscard]] std::int64_t padded_width() const { return (config_.head_width + 7) / 8 * 8; }

  // Each half of a layer is a product that fans out, work on each head or column alone, and a product that gathers.
  struct Attention {
    giz::Array norm;
    Matrix qkv, out;
    std::optional<giz::Array> qkv_bias = {}, out_bias = {};
    /// [heads of q, k and v, head width], for a model that norms its heads.
    giz::Array head_gains = {};
    std::optional<std::int64_t> window = {};
  };
  struct FeedForward {
    giz::Array norm;
    Matrix gate_and_up, down;
    Matrix router = {};
  };
  struct Layer {
    Attention attention;
    FeedForward feed_forward;
  };
  class Loader;

  [[nodiscard]] giz::Array attend(const giz::Array& x, const Attention& layer, const Pass& pass,
                                  const LayerCache& cache) const;
  [[nodiscard]] giz::Array feed_forward(const giz::Array& x, const FeedForward& layer) const;
  /// The stream `x` after it has gained a product that gathers, to which each rank gives its part.
  [[nodiscard]] giz::Array gather(const giz::Array& x, const Matrix& weight, const giz::Array& input,
                                  const std::optional<giz::Array>& bias = {}) const;

  /// With this rank's heads and inner width.
  DecoderConfig config_;
  Split split_;
  giz::DType dtype_;
  Matrix embeddings_, head_;
  std::vector<Layer> layers_;
  giz::Array final_norm_, frequencies_;
  /// [heads of q, k and v, 1].
  giz::Array is_value_head_;
};

}  // namespace examples
