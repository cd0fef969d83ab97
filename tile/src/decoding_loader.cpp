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

constexpr int quad = 4, pair = 2, block = quad * pair, words_in_vector = 4, byte = 8;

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
                               Matrix words)
    : Loader(tiling, Side::right),
      k_(k),
      unit_rows_(unit.rows),
      rows_(source.rows()),
      blocks_(source.blocks()),
      words_(k, with_interleave(std::move(words), matrices_apart(tiling, rows_.interleave)),
             in_words(tiling, blocks_.format()), Side::right) {
  expect_tiling("DecodingLoader", tiling, fits(tiling, blocks_.format(), rows_.interleave),
                "an aligned matrix with no high bits, whose groups are multiples of 16 and divide a step or are "
                "whole ones");
}

bool DecodingLoader::fits(const Tiling& tiling, const BlockFormat& format, Interleave interleave) {
  const auto [shorter, longer] = std::minmax(tiling.k, format.group);
  return format.aligned && format.high_bits == 0 && format.group % (2 * block) == 0 && longer % shorter == 0 &&
         TmaLoader::fits(DType::u32, Major::k, matrices_apart(tiling, interleave), in_words(tiling, format),
                         Side::right);
}

Loader::LoadStep DecodingLoader::begin(const Work& work, const Producers& producers) const {
  return [this, load = words_.begin(work, producers)](const Value& k_index, const Value& stage) {
    load(divide(k_index, blocks_.format().in_word()).first, stage);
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
  for (std::size_t at = 0; at < chunk.size(); at += 2) factors.push_back(blocks_.factors({chunk[at], chunk[at + 1]}));
  return factors;
}

/// Goes along one of a thread's rows, through one step.
class DecodingLoader::RowDecoder {
 public:
  /// `chunk` is the row's part of `factors_of`, and the step starts in its group `first_group`.
  RowDecoder(const DecodingLoader& loader, const Tile& words, const OwnRow& row, List<Value> chunk, Value first_group)
      : loader_(loader),
        tile_(words.slice(row.in_tile, 0, 1, words.columns())),
        chunk_(chunk.begin(), chunk.end()),
        first_group_(std::move(first_group)),
        own_bytes_(selector_of_pair(loader.k_, loader.blocks_.format())) {}

  /// Reads the words before that place in the step.
  void read_up_to(int end) {
    const auto wanted = static_cast<std::size_t>(std::min(end / loader_.blocks_.format().in_word(), tile_.columns()));
    while (words_.size() < wanted) {
      const Value vector = tile_.memory().load_vector(tile_.index(0, static_cast<int>(words_.size())), words_in_vector);
      for (int at = 0; at < words_in_vector; ++at) words_.push_back(extract(vector, at));
    }
  }

  /// The thread's pair of the block of eight that starts there. Blocks are taken in order.
  [[nodiscard]] Value decode(int first) {
    const BlockFormat& format = loader_.blocks_.format();
    if (first % format.group == 0) take_group(first / format.group);
    const auto word = [&](int place) { return words_[static_cast<std::size_t>(place / format.in_word())]; };
    const Value own = permute_bytes(word(first), word(first + block - 1), own_bytes_);
    return loader_.blocks_.decode_pair(own, {0, format.bits % byte}, factors_);
  }

 private:
  /// From the thread of the quad that has loaded it.
  void take_group(int in_step) {
    const Value owner = (loader_.k_.lane() & ~(quad - 1)) + first_group_ + in_step % quad;
    factors_ = shuffle(chunk_[static_cast<std::size_t>(in_step / quad)], owner);
  }

  const DecodingLoader& loader_;
  Tile tile_;
  std::vector<Value> chunk_;
  Value first_group_, own_bytes_, factors_;
  std::vector<Value> words_;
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
      decoders.emplace_back(*this, tile(stage), rows[at], std::span(chunk).subspan(at * for_one, for_one),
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
