// The sequences that are on the device together.
#pragma once

#include <map>
#include <span>

#include "examples/generate/decoder.hpp"
#include "examples/generate/model/generation_config.hpp"

namespace examples {

struct Sequence {
  Ids prompt;
  /// At least 1.
  std::int64_t most_tokens = 1;
  /// Of its random draws.
  std::int32_t stream = 0;

  /// The tokens that it may come to have in the cache.
  [[nodiscard]] std::int64_t capacity() const { return std::ssize(prompt) + most_tokens; }
};

/// The size of a batch, and of its cache.
struct BatchShape {
  /// For those sequences, with as many of the longest as there are rows, or else as `cache_tokens` hold.
  [[nodiscard]] static BatchShape of(std::span<const Sequence> sequences, std::int64_t most_rows,
                                     std::int64_t cache_tokens);

  [[nodiscard]] std::int64_t pages_for(const Sequence& sequence) const {
    return (sequence.capacity() - 1) / page_size + 1;
  }

  std::int64_t rows = 1, page_size = 1, pages = 1, pages_in_row = 1;
};

/// Each sequence has a row of some arrays on the device, with its last token, its length and its pages. So a step needs
/// nothing from the host, and is one replay of a recording.
class Batch {
 public:
  Batch(Decoder decoder, TokenChoice choice, BatchShape shape);

  [[nodiscard]] const Decoder& decoder() const { return decoder_; }
  /// The sequences have the first rows.
  [[nodiscard]] std::int64_t size() const { return std::ssize(pages_of_row_); }
  /// Compiles, tunes and records the step for so many sequences, while there are none. Else the first such step does.
  void prepare(std::int64_t sequences);

  /// How many of the first of these there is room for.
  [[nodiscard]] std::size_t room_for(std::span<const Sequence> sequences) const;
  /// Gives them the next rows, and queues their prompts and first tokens. The result is those tokens' f32 logits.
  giz::Array admit(std::span<const Sequence> sequences);
  /// Queues the next token of each.
  void step();
  /// The last sequence moves to that row.
  void remove(std::int64_t row);

  /// The newest token of each sequence from the row `first` on. It is -1 if a logit was NaN or infinite.
  [[nodiscard]] giz::Pending tokens(std::int64_t first) const {
    return rows_.tokens.slice({first}, {size()}).to_tensor_async();
  }

 private:
  /// i32, but `seen`: with a repetition penalty, whether the text has each token. An idle row has the length 0.
  struct Rows {
    giz::Array tokens, lengths, streams, pages, seen;

    [[nodiscard]] Rows slice(std::int64_t first, std::int64_t end) const;
    void assign(const Rows& source) const;
  };

  [[nodiscard]] Rows new_rows(std::span<const Sequence> sequences);
  [[nodiscard]] std::int64_t recorded_rows(std::int64_t sequences) const;
  void record(std::int64_t count);
  void choose_tokens(const Rows& rows, const giz::Array& logits) const;

  Decoder decoder_;
  TokenChoice choice_;
  BatchShape shape_;
  giz::Gpu gpu_;
  std::vector<LayerCache> cache_;
  Rows rows_;
  Ids free_pages_;
  std::vector<Ids> pages_of_row_;
  /// Then some idle rows still have a length, which the next step clears.
  bool has_removed_ = false;
  /// By their rows, which are powers of two, or all.
  std::map<std::int64_t, giz::Recording> steps_;
};

}  // namespace examples
