#include <algorithm>
#include <giz/tile/block_format.hpp>
#include <numeric>
#include <span>

#include "codegen/src/math/parts.hpp"
#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles {
namespace {

constexpr int half_word = 16, whole_word = 32, nibble_bits = 4, significand_bits = 23;

/// 2^(e - 128), of which the least two are subnormal.
Value half_power_of(const Value& exponent) {
  const Value e = cast(exponent, DType::u32);
  return bitcast(select(e < 2, (e + 1) << (significand_bits - 2), (e - 1) << significand_bits), DType::f32);
}

/// For each of the four lowest nibbles, a byte with twice its value plus 12. Its magnitude picks one of eight
/// bytes from each table, and its sign one of those two.
Value e2m1_bytes(const Value& words) {
  const Value positive = permute_bytes(0x0F0E0D0CU, 0x18141210U, words);
  const Value negative = permute_bytes(0x090A0B0CU, 0x00040608U, words);
  return permute_bytes(positive, negative, (words >> 1 & 0x4444U) | 0x3210U);
}

}  // namespace

BlockMatrix::BlockMatrix(Builder& k, const BlockFormat& format, DType dtype, Buffers buffers, Value columns)
    : k_(k), format_(format), dtype_(dtype), buffers_(std::move(buffers)), columns_(std::move(columns)) {
  const std::optional<BlockFormat> listed =
      format.is_named()
          ? find_block_format(format.name, format.group, format.aligned)
          : find_block_format(format.bits, format.affine, format.group, format.scales_dtype, format.aligned);
  if (listed != format || format.group < 1)
    throw_usage("BlockMatrix: there is no format {}. Take one from find_block_format, with a group of 1 or more.",
                format.key());
  const std::optional<DType> wanted = format.extras_dtype();
  if (scales().dtype() != format.scales_dtype || (extras() ? wanted != extras().dtype() : wanted.has_value()))
    throw_usage("BlockMatrix: the scales and any extras of {} must be as its scales_dtype and extras_dtype say",
                format.key());
}

/// Of the row's fields of that many `bits`, which begin at the word `start`.
Value BlockMatrix::fetch_words(const Value& start, int bits, const std::optional<Value>& row_exists,
                               const Value& column, int count) const {
  const int in_word = whole_word / bits, length = std::min(count, 32), word_count = std::max(length / in_word, 1);
  const Value first_word = start + widened(divide(column, in_word).first);
  if (!row_exists) return words().load_vector(first_word, count / in_word, Alignment::element);
  const Value starts = format_.aligned ? column : column + iota(k_, word_count) * in_word;
  std::vector<Value> runs;
  for (int at = 0; at < count; at += length) {
    runs.push_back(words().load_vector(first_word + at / in_word, word_count, *row_exists && starts + at < columns_, 0,
                                       format_.aligned ? Alignment::vector : Alignment::element));
  }
  return pack(runs);
}

std::pair<Value, Value> BlockMatrix::row_starts(const Value& row) const {
  constexpr int words_in_vector = 4;
  const int high_bits = format_.high_bits;
  const Value stored = format_.scaling == Scaling::blocks ? (columns_ + (whole_word - 1)) & -whole_word : columns_;
  const Value low_words = widened(divide(stored, format_.in_word()).first);
  const auto high_words = [&] {
    return ceil_div(columns_, words_in_vector * whole_word / high_bits) * words_in_vector;
  };
  const Value row_start = row * (high_bits == 0 ? low_words : low_words + widened(high_words()));
  return {row_start, row_start + low_words};
}

/// The words, and any high bits.
std::vector<Value> BlockMatrix::fetch_planes(const Value& row, const std::optional<Value>& row_exists,
                                             const Value& column, int count) const {
  const auto [low, high] = row_starts(row);
  std::vector<Value> fetched = {fetch_words(low, format_.bits, row_exists, column, count)};
  if (format_.high_bits != 0) fetched.push_back(fetch_words(high, format_.high_bits, row_exists, column, count));
  return fetched;
}

void BlockMatrix::prefetch(const Value& row, const Value& column, CacheLevel level) const {
  const auto [low, high] = row_starts(row);
  words().prefetch(low + widened(divide(column, format_.in_word()).first), level);
  if (format_.high_bits != 0)
    words().prefetch(high + widened(divide(column, whole_word / format_.high_bits).first), level);
}

void BlockMatrix::prefetch_groups(const Value& first) const {
  const int each = format_.scaling == Scaling::two_levels && format_.affine ? 2 : 1;
  scales().prefetch(divide(first, format_.scale_span() / format_.group).first * each);
  if (extras()) extras().prefetch(first * each);
}

std::vector<Value> BlockMatrix::fetch(const Value& row, const Value& row_exists, const Value& column, int count) const {
  std::vector<Value> fetched = fetch_planes(row, row_exists, column, count);
  const Value first = first_group(row);
  const int span = std::gcd(format_.scale_span(), count);
  for (int at = 0; at < count; at += span) {
    const Value in_row = is_power_of_two(format_.group) ? divide(column + at, format_.group).first
                                                        : cast(column + at, DType::u32) / format_.group;
    const Value group = first + cast(in_row, DType::i64);
    const Value exists = row_exists && column + at < columns_;
    for (const Value& part : fetch_groups(group, exists, std::max(span / format_.group, 1))) fetched.push_back(part);
  }
  return fetched;
}

Value BlockMatrix::first_group(const Value& row) const {
  const Value of_scales = buffers_.block_rows ? widened(buffers_.block_rows->quotient(cast(row, DType::i32))) : row;
  return of_scales * widened(ceil_div(columns_, format_.group));
}

std::vector<Value> BlockMatrix::fetch_groups(const Value& first, const Value& exists, int count) const {
  if (format_.scaling == Scaling::two_levels) {
    const int each = format_.affine ? 2 : 1;
    const Value span = divide(first, BlockFormat::super_group / format_.group).first;
    return {scales().load_vector(span * each, each, exists, 0),
            extras().load_vector(first * each, count * each, exists, 0)};
  }
  std::vector<Value> fetched = {scales().load_vector(first, count, exists, 0, Alignment::element)};
  if (extras()) fetched.push_back(extras().load_vector(first, count, exists, 0, Alignment::element));
  return fetched;
}

/// The products are exact, for scales that came from 16 bits.
BlockMatrix::Factors BlockMatrix::widen(List<Value> groups) const {
  if (format_.scaling == Scaling::exponents) return {half_power_of(groups[0]), {}};
  const Value scale = cast(groups[0], DType::f32);
  if (!extras()) return {scale, {}};
  const Value extra = cast(groups[1], DType::f32);
  if (format_.scaling == Scaling::floats) return {scale, extra};
  if (format_.scaling == Scaling::zero_points) return {scale, -(scale * extra)};
  if (!format_.affine) return {scale * extra, {}};
  const Value scales = extract(scale, 0) * every(extra, 2, 0), minima = extract(scale, 1) * every(extra, 2, 1);
  return {scales, -minima};
}

/// The shift gives zero. One instruction can mask and mark, but has room for one number that the compiler knows.
Value BlockMatrix::unknown(const Value& marks) const { return marks + cast(columns_ >> 31, DType::u32); }

std::vector<Value> BlockMatrix::parts_of(List<Value> planes, const Value& column, int count) const {
  Value words = planes[0];
  if (count < format_.in_word())
    words = words >> cast(divide(column, format_.in_word()).second * format_.bits, DType::u32);
  if (format_.high_bits != 0) return with_high_bits(words, planes[1], column, count);
  if (format_.levels == Levels::e2m1) return {e2m1_bytes(words), e2m1_bytes(words >> half_word)};
  return {words};
}

std::vector<Value> BlockMatrix::load_parts(const Value& row, const std::optional<Value>& row_exists,
                                           const Value& column, int count) const {
  return parts_of(fetch_planes(row, row_exists, column, count), column, count);
}

std::vector<Value> BlockMatrix::with_high_bits(const Value& words, Value high, const Value& column, int count) const {
  constexpr std::uint32_t low_nibbles = 0x0F0F0F0F;
  const int in_word = format_.in_word(), high_bits = format_.high_bits, served = nibble_bits / high_bits;
  if (count < served * in_word) {
    const auto [word, field] = divide(column, in_word);
    const Value for_word = (word & (served - 1)) * high_bits;
    high = high >> cast(for_word + field * nibble_bits, DType::u32);
  }
  const Value highs = vector_of(words.elements(), [&](int word) { return extract(high, word / served); });
  const Value own = highs >> vector_of(words.elements(),
                                       [&](int word) { return k_.constant(DType::u32, word % served * high_bits); });
  const auto joined_nibbles = [](const Value& lower, const Value& upper) {
    const Value kept = lower & low_nibbles;
    return kept | (upper & ~low_nibbles);
  };
  return {joined_nibbles(words, own << nibble_bits), joined_nibbles(words >> nibble_bits, own)};
}

/// Each q as an f32. GPUs convert integers slowly, but a field in the significand of the right power of two is a float
/// already. Flipping its sign bit first turns a two's complement q into q + half.
Value BlockMatrix::levels(List<Value> parts, List<int> elements) const {
  if (format_.levels == Levels::e4m3 || format_.levels == Levels::e5m2) {
    const Value all = bitcast(parts[0], format_.float8());
    return cast(vector_of(static_cast<int>(elements.size()), [&](int at) { return extract(all, elements[at]); }),
                DType::f32);
  }
  constexpr int exponent_bias = 127;
  const Fields fields(format_);
  const int in_word = format_.in_word();
  const std::uint32_t mask = (1U << fields.bits) - 1, flipped = static_cast<std::uint32_t>(fields.flipped);
  std::vector<Value> halves;
  for (const Value& part : parts) halves.insert(halves.end(), {part, part >> half_word});

  std::vector<Value> sources, masks, patterns, offsets;
  for (const int at : elements) {
    const int bit = fields.starts.at(at % in_word), place = bit % half_word, exponent = significand_bits - place;
    const auto power = static_cast<std::uint32_t>(exponent_bias + exponent) << significand_bits;
    sources.push_back(extract(halves.at(bit / half_word), at / in_word));
    masks.push_back(k_.constant(DType::u32, mask << place));
    patterns.push_back(k_.constant(DType::u32, power | flipped << place));
    offsets.push_back(k_.constant(DType::f32, (1 << exponent) + fields.offset));
  }
  return bitcast((pack(sources) & pack(masks)) ^ unknown(pack(patterns)), DType::f32) - pack(offsets);
}

/// Adding a bias of zero would turn -0, which GGUF has, into +0.
Value BlockMatrix::scaled(const Value& levels, const Factors& factors) const {
  if (format_.is_named() && !factors.biases) return levels * factors.scales;
  const Value values =
      factors.biases ? math::exact_fma(levels, factors.scales, *factors.biases) : fma(levels, factors.scales, 0);
  return format_.values_dtype() == dtype_ ? values : cast(cast(values, format_.values_dtype()), DType::f32);
}

Value BlockMatrix::unpack(List<Value> fetched, const Value& column, int count) const {
  const auto spread = [length = std::gcd(format_.group, count)](const Value& groups, std::vector<Value>& runs) {
    for (int at = 0; at < groups.elements(); ++at) runs.push_back(splat(extract(groups, at), length));
  };
  const std::size_t planes = format_.high_bits != 0 ? 2 : 1, in_span = extras() ? 2 : 1;
  std::vector<Value> scales, biases;
  for (std::size_t next = planes; next < fetched.size(); next += in_span) {
    const Factors factors = widen(std::span(fetched.begin() + next, in_span));
    spread(factors.scales, scales);
    if (factors.biases) spread(*factors.biases, biases);
  }

  std::vector<int> all(static_cast<std::size_t>(count));
  std::iota(all.begin(), all.end(), 0);
  const Value q = levels(parts_of(fetched, column, count), all);
  const Value values = scaled(q, {pack(scales), biases.empty() ? std::nullopt : std::optional(pack(biases))});
  return format_.aligned ? values : select(column + iota(k_, count) < columns_, values, 0);
}

Value BlockMatrix::unpack_field(List<Value> parts, int field, const Factors& factors) const {
  std::vector<int> elements(parts[0].elements());
  for (int word = 0; int& element : elements) element = word++ * format_.in_word() + field;
  return scaled(levels(parts, elements), factors);
}

Value BlockMatrix::load(const Value& row, const Value& row_exists, const Value& column, int count) const {
  return cast(unpack(fetch(row, row_exists, column, count), column, count), dtype());
}

}  // namespace giz::tiles
