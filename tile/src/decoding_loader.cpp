// In a unit's left operand a quad of threads shares two rows, and takes pairs along them in turn. So all four read the
// same words, and each decodes its own pair of every eight weights. They take turns to load the groups' scales.
#include <algorithm>
#include <giz/tile/block_format.hpp>
#include <memory>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {
namespace {

constexpr int quad = 4, pair = 2, block = quad * pair, words_in_vector = 4, byte = 8, word_bits = 32;

/// For permute_bytes on a block's words: it puts the bytes with the thread's two fields in the halves of a word.
Value selector_of_pair(Builder& k, const BlockFormat& format) {
  constexpr int to_both_halves = 0x0101, to_upper_half = 0x0100;
  const Value first = cast(k.lane() & (quad - 1), DType::u32) * (pair * format.bits / byte);
  return first * to_both_halves + format.bits / byte * to_upper_half;
}

Tiling in_words(Tiling tiling, const BlockFormat& format) {
  tiling.k /= format.in_word();
  return tiling;
}

/// The high bits of a step, or more of them where that is less than the narrowest box.
Tiling in_high_words(Tiling tiling, const BlockFormat& format) {
  constexpr int narrowest_box = 8;
  tiling.k = std::max(tiling.k * format.high_bits / word_bits, narrowest_box);
  return tiling;
}

/// In workgroup memory each interleaved matrix is one box.
Interleave matrices_apart(const Tiling& tiling, Interleave interleave) {
  return {interleave.matrices() > 1 ? tiling.columns / 2 : 0};
}

Matrix with_interleave(Matrix matrix, Interleave interleave) {
  matrix.interleave = interleave;
  return matrix;
}

}  // namespace

DecodingLoader::DecodingLoader(Builder& k, const MatrixUnit& unit, const Tiling& tiling, const BlockSource& source,
                               const Matrix& words)
    : Loader(tiling, Side::right),
      k_(k),
      unit_rows_(unit.rows),
      rows_(source.rows()),
      blocks_(source.blocks()),
      words_(k, with_interleave(words, matrices_apart(tiling, rows_.interleave)), in_words(tiling, blocks_.format()),
             Side::right) {
  expect_tiling("DecodingLoader", tiling, fits(tiling, blocks_.format(), rows_.interleave),
                "an aligned matrix, whose groups are multiples of 16 and divide a step or are whole ones");
  if (blocks_.format().high_bits == 0) return;
  high_words_.emplace(k, with_interleave(words, matrices_apart(tiling, rows_.interleave)),
                      in_high_words(tiling, blocks_.format()), Side::right);
}

bool DecodingLoader::fits(const Tiling& tiling, const BlockFormat& format, Interleave interleave) {
  const auto [shorter, longer] = std::minmax(tiling.k, format.group);
  return format.aligned && format.group % (2 * block) == 0 && longer % shorter == 0 &&
         TmaLoader::fits(DType::u32, Major::k, matrices_apart(tiling, interleave), in_words(tiling, format),
                         Side::right);
}

std::int64_t DecodingLoader::stage_bytes(const Tiling& tiling, const BlockFormat& format) {
  const int words = in_words(tiling, format).k + (format.high_bits != 0 ? in_high_words(tiling, format).k : 0);
  return size_of(DType::u32) * tiling.columns * words;
}

Loader::LoadStep DecodingLoader::begin(const Work& work, const Producers& producers) const {
  const LoadStep load_high = high_words_ ? high_words_->begin(work, producers) : nullptr;
  return [this, load = words_.begin(work, producers), load_high](const Value& k_index, const Value& stage) {
    const BlockFormat& format = blocks_.format();
    load(divide(k_index, format.in_word()).first, stage);
    if (!load_high) return;
    const Value box = divide(k_index, word_bits / format.high_bits).first & -in_high_words(tiling(), format).k;
    load_high(divide(rows_.k, format.in_word()).first + box, stage);
  };
}

/// A chunk is a step, or more if that leaves threads of a quad without a group.
int DecodingLoader::groups_in_chunk() const { return std::max(tiling().k / blocks_.format().group, quad); }

Value DecodingLoader::group_at(const Value& k_index) const {
  return cast(cast(k_index, DType::u32) / blocks_.format().group, DType::i32);
}

/// For each row in turn, the scale and the extras of every fourth of the chunk's groups.
std::vector<Value> DecodingLoader::load_chunk(const std::vector<OwnRow>& rows, const Value& first_group) const {
  const Value in_row = ceil_div(rows_.k, blocks_.format().group), own_first = first_group + (k_.lane() & (quad - 1));
  std::vector<Value> loaded;
  for (const OwnRow& row : rows) {
    const Value start = blocks_.first_group(row.in_matrix.start), has_row = row.in_matrix.number < rows_.rows;
    for (int group = 0; group < groups_in_chunk(); group += quad) {
      const Value index = start + widened(own_first) + group, exists = has_row && own_first + group < in_row;
      const std::vector<Value> fetched = blocks_.fetch_groups(index, exists);
      loaded.insert(loaded.end(), {fetched.front(), fetched.back()});
    }
  }
  return loaded;
}

std::vector<Value> DecodingLoader::factors_of(List<Value> chunk) const {
  std::vector<Value> factors;
  for (std::size_t at = 0; at < chunk.size(); at += 2)
    factors.push_back(blocks_.factors({chunk[at], chunk[at + 1]}).front());
  return factors;
}

/// Goes along one of a thread's rows, through one step.
class DecodingLoader::RowDecoder {
 public:
  /// `chunk` is the row's part of `factors_of`, and the step starts in its group `first_group`.
  RowDecoder(const DecodingLoader& loader, const Value& k_index, const Value& stage, const OwnRow& row,
             List<Value> chunk, Value first_group)
      : loader_(loader),
        format_(loader.blocks_.format()),
        low_{loader.tile(stage).slice(row.in_tile, 0, 1, loader.tiling().k / format_.in_word()), format_.in_word()},
        chunk_(chunk.begin(), chunk.end()),
        first_group_(std::move(first_group)),
        own_bytes_(selector_of_pair(loader.k_, format_)) {
    if (!loader.high_words_) return;
    const Tile box = loader.high_words_->tile(stage);
    const int in_word = word_bits / format_.high_bits;
    const Value first = divide(k_index, in_word).first & (box.columns() - 1);
    high_ = {box.slice(row.in_tile, first, 1, loader.tiling().k / in_word), in_word};
  }

  /// Reads the words before that place in the step.
  void read_up_to(int end) {
    low_.read_up_to(end);
    if (high_) high_->read_up_to(end);
  }

  /// The thread's pair of the block of eight that starts there. Blocks are taken in order.
  [[nodiscard]] Value decode(int first) {
    if (first % format_.group == 0) take_group(first / format_.group);
    BlockMatrix::Pair own = {permute_bytes(low_.word_at(first), low_.word_at(first + block - 1), own_bytes_),
                             {0, format_.bits % byte}};
    if (high_) {
      const Value& word = high_->word_at(first);
      own.high = permute_bytes(word, word, own_bytes_)
                 << (format_.bits - first % high_->in_word / block * format_.high_bits);
    }
    return loader_.blocks_.decode_pair(own, factors_);
  }

 private:
  /// The row's words of one kind, which each serve so many elements.
  struct Plane {
    Tile tile;
    int in_word;
    std::vector<Value> words = {};

    void read_up_to(int end) {
      const int length = std::min(words_in_vector, tile.columns());
      while (std::ssize(words) < std::min((end + in_word - 1) / in_word, tile.columns())) {
        const Value vector = tile.memory().load_vector(tile.index(0, static_cast<int>(words.size())), length);
        for (int at = 0; at < length; ++at) words.push_back(extract(vector, at));
      }
    }
    [[nodiscard]] const Value& word_at(int place) const { return words[static_cast<std::size_t>(place / in_word)]; }
  };

  /// From the thread of the quad that has loaded it.
  void take_group(int in_step) {
    const Value owner = (loader_.k_.lane() & ~(quad - 1)) + first_group_ + in_step % quad;
    factors_ = shuffle(chunk_[static_cast<std::size_t>(in_step / quad)], owner);
  }

  const DecodingLoader& loader_;
  const BlockFormat& format_;
  Plane low_;
  std::optional<Plane> high_;
  std::vector<Value> chunk_;
  Value first_group_, own_bytes_, factors_;
};

Loader::ReadStep DecodingLoader::fragments(const Work& work, const Value& row) const {
  const Interleave interleave = rows_.interleave;
  std::vector<OwnRow> rows;
  for (int first = 0; first < tiling().part_columns; first += unit_rows_) {
    for (const int step : {0, row_step}) {
      const Value own = row + (first + step), half_start = interleave.matrix(own) * (tiling().columns / 2);
      rows.push_back({rows_.locate(work.batch, work.column + own), half_start + interleave.place(own)});
    }
  }
  /// Each chunk is loaded during the one before it. No load goes straight to `current`, or its use would wait for all.
  struct Chunks {
    Variable first_group;
    std::vector<Variable> current, next;
  };
  const Value first_group = group_at(work.k_begin);
  const auto chunks = std::make_shared<const Chunks>(
      Chunks{k_.variable(first_group), hold(k_, factors_of(load_chunk(rows, first_group))),
             hold(k_, load_chunk(rows, first_group + groups_in_chunk()))});

  return [this, rows, chunks](const Value& k_index, const Value& stage) -> ReadSlice {
    const Value group = group_at(k_index), next_first = chunks->first_group + groups_in_chunk();
    k_.when(group >= next_first, [&] {
      chunks->first_group.set(next_first);
      refill(chunks->current, factors_of(values_of(chunks->next)));
      refill(chunks->next, load_chunk(rows, next_first + groups_in_chunk()));
    });
    const std::vector<Value> chunk = values_of(chunks->current);
    const std::size_t for_one = chunk.size() / rows.size();
    std::vector<RowDecoder> decoders;
    decoders.reserve(rows.size());
    for (std::size_t at = 0; at < rows.size(); ++at) {
      decoders.emplace_back(*this, k_index, stage, rows[at], std::span(chunk).subspan(at * for_one, for_one),
                            group - chunks->first_group);
    }
    return [decoders](int first, int length) mutable {
      // A slice's words are read during the slice before it.
      for (RowDecoder& decoder : decoders) decoder.read_up_to(first + length + std::min(length, 32));
      std::vector<Value> registers;
      for (std::size_t at = 0; at < decoders.size(); at += 2)
        for (int along = first; along < first + length; along += block)
          registers.insert(registers.end(), {decoders[at].decode(along), decoders[at + 1].decode(along)});
      return pack(registers);
    };
  };
}

}  // namespace giz::tiles
