#include <algorithm>
#include <cmath>
#include <giz/tile/block_format.hpp>
#include <numeric>

#include "codegen/src/support/fail.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles {
namespace {

constexpr int half_word = 16;

}  // namespace

std::string BlockFormat::key() const {
  return formatted("q{}g{}{}{}", bits, group, affine ? 'a' : 's', aligned ? "" : ".ragged");
}

std::optional<BlockFormat> find_block_format(int bits, bool affine, int group, bool aligned) {
  for (BlockFormat format : block_formats) {
    format.group = group;
    format.aligned = aligned;
    if (format.bits == bits && format.affine == affine) return format;
  }
  return std::nullopt;
}

BlockMatrix::BlockMatrix(Builder& k, const BlockFormat& format, Memory words, Memory scales, Memory biases,
                         Value columns)
    : k_(k),
      format_(format),
      words_(std::move(words)),
      scales_(std::move(scales)),
      biases_(std::move(biases)),
      columns_(std::move(columns)) {
  if (find_block_format(format.bits, format.affine, format.group, format.aligned) != format || format.group < 1)
    throw_usage("BlockMatrix: there is no format {}. Take one from find_block_format, with a group of 1 or more.",
                format.key());
  if (static_cast<bool>(biases_) != format.affine)
    throw_usage("BlockMatrix: there must be biases if the format is affine, and only then");
}

std::vector<Value> BlockMatrix::fetch(const Value& row, const Value& row_exists, const Value& column, int count) const {
  const int in_word = format_.in_word(), length = std::min(count, 32), word_count = std::max(length / in_word, 1);
  const Value row_start = row * cast(divide(columns_, in_word).first, DType::i64);
  const Value first_word = row_start + cast(divide(column, in_word).first, DType::i64);
  const Value starts = format_.aligned ? column : column + iota(k_, word_count) * in_word;
  std::vector<Value> words;
  for (int at = 0; at < count; at += length) {
    words.push_back(words_.load_vector(first_word + at / in_word, word_count, row_exists && starts + at < columns_, 0,
                                       format_.aligned ? Alignment::vector : Alignment::element));
  }
  std::vector<Value> fetched = {pack(words)};

  const Value first_group = row * cast(ceil_div(columns_, format_.group), DType::i64);
  for (int at = 0; at < count; at += std::gcd(format_.group, count)) {
    const Value in_row = is_power_of_two(format_.group) ? divide(column + at, format_.group).first
                                                        : cast(column + at, DType::u32) / format_.group;
    const Value group = first_group + cast(in_row, DType::i64);
    const Value exists = row_exists && column + at < columns_;
    fetched.push_back(scales_.load(group, exists, 0));
    if (biases_) fetched.push_back(biases_.load(group, exists, 0));
  }
  return fetched;
}

/// The shift gives zero. One instruction can mask and mark, but has room for one number that the compiler knows.
Value BlockMatrix::unknown(const Value& marks) const { return marks + cast(columns_ >> 31, DType::u32); }

/// Each q as an f32. GPUs convert integers slowly, but a field in the significand of the right power of two is a float
/// already. Flipping its sign bit first turns a two's complement q into q + half.
Value BlockMatrix::levels(Value words, const Value& column, int count) const {
  constexpr int significand_bits = 23, exponent_bias = 127;
  const int in_word = format_.in_word();
  const std::uint32_t mask = format_.mask(), half = static_cast<std::uint32_t>(format_.zero);
  if (count < in_word) words = words >> cast(divide(column, in_word).second * format_.bits, DType::u32);
  const Value upper_halves = words >> half_word;

  std::vector<Value> sources, masks, patterns, offsets;
  for (int at = 0; at < count; ++at) {
    const int bit = at % in_word * format_.bits, place = bit % half_word, exponent = significand_bits - place;
    const auto power = static_cast<std::uint32_t>(exponent_bias + exponent) << significand_bits;
    sources.push_back(extract(bit < half_word ? words : upper_halves, at / in_word));
    masks.push_back(k_.constant(DType::u32, mask << place));
    patterns.push_back(k_.constant(DType::u32, power | half << place));
    offsets.push_back(k_.constant(DType::f32, (1U << exponent) + half));
  }
  return bitcast((pack(sources) & pack(masks)) ^ unknown(pack(patterns)), DType::f32) - pack(offsets);
}

Value BlockMatrix::unpack(List<Value> fetched, const Value& column, int count) const {
  const auto spread = [&](const Value& one) { return splat(cast(one, DType::f32), std::gcd(format_.group, count)); };
  std::vector<Value> scales, biases;
  for (auto next = fetched.begin() + 1; next != fetched.end();) {
    scales.push_back(spread(*next++));
    if (biases_) biases.push_back(spread(*next++));
  }
  const Value q = levels(fetched[0], column, count);
  const Value values = biases_ ? fma(q, pack(scales), pack(biases)) : fma(q, pack(scales), 0);
  return format_.aligned ? values : select(column + iota(k_, count) < columns_, values, 0);
}

Value BlockMatrix::factors(List<Value> group) const {
  const Value both = pack({group[0], format_.affine ? group[1] : k_.constant(dtype(), 0)});
  const Value weights = pack({k_.constant(dtype(), 1), k_.constant(dtype(), shrinkage())});
  return bitcast(format_.affine && shrinkage() != 1 ? fast_fma(both, weights, -0.0) : both, DType::u32);
}

/// Masked, a field is a float already: a subnormal bf16, or in the significand of 1024 an f16. One fma makes that its
/// level, exactly, but no bf16 is large enough to bring a subnormal all the way up. A second fma scales it.
Value BlockMatrix::decode_pair(const Value& word, std::array<int, 2> places, const Value& factors) const {
  constexpr std::uint32_t f16_of_1024 = 0x64006400;
  constexpr int highest_exponent = 127;
  const bool is_bf16 = dtype() == DType::bf16;
  const auto in_places = [&](std::uint32_t field) { return field << places[0] | field << (half_word + places[1]); };
  const auto for_places = [&](auto number) {
    return vector_of(2, [&](int at) { return k_.constant(dtype(), number(places.at(at))); });
  };

  const std::uint32_t marks = in_places(static_cast<std::uint32_t>(format_.zero)) | (is_bf16 ? 0 : f16_of_1024);
  Value fields = word & in_places(format_.mask());
  if (marks != 0) fields = fields ^ unknown(k_.constant(DType::u32, marks));
  const Value powers = for_places([&](int place) { return std::ldexp(1.0, (is_bf16 ? highest_exponent : 0) - place); });
  const Value offsets = for_places(
      [&](int place) { return -shrinkage() * static_cast<float>(format_.zero + (is_bf16 ? 0 : 1024 >> place)); });
  const Value shrunk_levels = fast_fma(bitcast(fields, dtype()), powers, offsets);

  constexpr std::uint32_t lower_half_twice = 0x1010, upper_half_twice = 0x3232;
  const auto factor = [&](std::uint32_t half) { return bitcast(permute_bytes(factors, factors, half), dtype()); };
  return fast_fma(shrunk_levels, factor(lower_half_twice), factor(upper_half_twice));
}

Value BlockMatrix::load(const Value& row, const Value& row_exists, const Value& column, int count) const {
  return cast(unpack(fetch(row, row_exists, column, count), column, count), dtype());
}

}  // namespace giz::tiles
