// The sizes and constants of a model with Llama's architecture.
#pragma once

#include <vector>

#include "examples/common/json.hpp"

namespace examples {

struct LlamaConfig {
  explicit LlamaConfig(const Json& config);

  /// The elements of all its matrices.
  [[nodiscard]] double parameters() const;

  std::int64_t vocabulary, context, width, inner_width, heads, key_heads, head_width, layers;
  float epsilon;
  /// The table of embeddings also gives the logits.
  bool is_tied;
  /// Of the rotation, for each pair in a head.
  std::vector<float> frequencies;
};

}  // namespace examples
