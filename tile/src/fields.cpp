#include <algorithm>
#include <bit>
#include <climits>
#include <giz/tile/block_format.hpp>
#include <numeric>
#include <tuple>

#include "tile/src/support/vectors.hpp"

namespace giz::tiles {
namespace {

constexpr int part_bits = 32, bytes_in_quad = 4;
/// Twice the greatest e2m1.
constexpr int e2m1_offset = 12;

std::int32_t in_each_byte(int bits) { return static_cast<std::int32_t>(static_cast<std::uint32_t>(bits) * 0x01010101); }

}  // namespace

/// With high bits, the even elements are the bytes of one part and the odd ones those of the other.
Fields::Fields(const BlockFormat& format)
    : count(format.in_word()), bits(format.bits + format.high_bits), flipped(format.zero), offset(format.zero) {
  const bool is_e2m1 = format.levels == Levels::e2m1;
  for (int at = 0; at < count; ++at) {
    starts.at(at) =
        format.high_bits != 0 ? at % 2 * part_bits + at / 2 * CHAR_BIT : at * (is_e2m1 ? CHAR_BIT : format.bits);
  }
  if (is_e2m1 || format.high_bits != 0) parts = 2;
  if (!is_e2m1) return;
  bits = std::bit_width(2U * e2m1_offset);
  offset = e2m1_offset;
}

Value Fields::unflipped(List<Value> words, int element) const {
  const Value part = bitcast(words[starts.at(element) / part_bits], DType::i32);
  return part ^ in_each_byte(2 * bits <= CHAR_BIT ? flipped | flipped << bits : flipped);
}

Value Fields::field(List<Value> words, int element, int place) const {
  const Value shifted = bitcast(unflipped(words, element), DType::u32) >> (starts.at(element) % part_bits - place);
  return bitcast(shifted & ((1U << bits) - 1) << place, DType::i32);
}

/// By part, and in each the low digits of the bytes before the high ones.
std::vector<int> Fields::quad_order() const {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int element) {
    const int start = starts.at(element);
    return std::tuple(start / part_bits, start % CHAR_BIT, start);
  });
  return order;
}

std::vector<Value> Fields::quads(List<Value> words) const {
  const std::vector<int> order = quad_order();
  std::vector<Value> all;
  for (int first = 0; first < count; first += bytes_in_quad) {
    const Value shifted = unflipped(words, order[first]) >> starts.at(order[first]) % CHAR_BIT;
    all.push_back(shifted & in_each_byte((1 << bits) - 1));
  }
  return all;
}

Value Fields::sorted_like_quads(const Value& bytes) const {
  const std::vector<int> order = quad_order();
  const auto sorted = [&](int place) { return extract(bytes, place - place % count + order[place % count]); };
  return bitcast(vector_of(bytes.elements(), sorted), DType::i32);
}

}  // namespace giz::tiles
