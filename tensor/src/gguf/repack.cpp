#include "tensor/src/gguf/repack.hpp"
#include "codegen/src/support/launch_policy.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>

#include "codegen/src/support/fail.hpp"
#include "tensor/src/array/data.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz::tensor {
namespace {

using Byte = std::uint8_t;

/// Where the parts of a block go. A level is a byte in two's complement, or the code of a 4-bit float.
struct BlockParts {
  Byte *levels, *scales, *extras;
};

/// `count` bytes give their low nibbles, and then their high ones.
void split_nibbles(const Byte* bytes, int count, int zero, Byte* levels) {
  for (int at = 0; at < count; ++at) {
    levels[at] = static_cast<Byte>((bytes[at] & 15) - zero);
    levels[count + at] = static_cast<Byte>((bytes[at] >> 4) - zero);
  }
}

// Each block's layout is given in bytes.

/// The scale: 2, nibbles: 16.
void split_q4_0(const Byte* block, BlockParts to) {
  std::copy_n(block, 2, to.scales);
  split_nibbles(block + 2, 16, 8, to.levels);
}

/// The scale: 2, the bias: 2, nibbles: 16.
void split_q4_1(const Byte* block, BlockParts to) {
  std::copy_n(block, 2, to.scales);
  std::copy_n(block + 2, 2, to.extras);
  split_nibbles(block + 4, 16, 0, to.levels);
}

/// Fifth bits: 4, nibbles: 16.
void split_five_bits(const Byte* bytes, int zero, Byte* levels) {
  split_nibbles(bytes + 4, 16, zero, levels);
  for (int at = 0; at < 32; ++at) levels[at] += (bytes[at / 8] >> at % 8 & 1) << 4;
}

/// The scale: 2, those 20.
void split_q5_0(const Byte* block, BlockParts to) {
  std::copy_n(block, 2, to.scales);
  split_five_bits(block + 2, 16, to.levels);
}

/// The scale: 2, the bias: 2, those 20.
void split_q5_1(const Byte* block, BlockParts to) {
  std::copy_n(block, 2, to.scales);
  std::copy_n(block + 2, 2, to.extras);
  split_five_bits(block + 4, 0, to.levels);
}

/// The scale: 2, levels: 32.
void split_q8_0(const Byte* block, BlockParts to) {
  std::copy_n(block, 2, to.scales);
  std::copy_n(block + 2, 32, to.levels);
}

/// The exponent: 1, nibbles: 16.
void split_mxfp4(const Byte* block, BlockParts to) {
  to.scales[0] = block[0];
  split_nibbles(block + 1, 16, 0, to.levels);
}

/// Two scales: 4, and for each group two multipliers of 6 bits: 12. The last four groups have their low bits in the
/// last four bytes, and their high ones above those of the first four groups.
void split_k_quant(const Byte* block, const Byte* nibbles, BlockParts to) {
  std::copy_n(block, 4, to.scales);
  for (int which = 0; which < 2; ++which) {
    for (int group = 0; group < 4; ++group) {
      const Byte first = block[4 + 4 * which + group], last = block[12 + group] >> 4 * which & 15;
      to.extras[2 * group + which] = first & 63;
      to.extras[2 * (group + 4) + which] = static_cast<Byte>(last | first >> 6 << 4);
    }
  }
  for (std::ptrdiff_t pair = 0; pair < 4; ++pair) split_nibbles(nibbles + 32 * pair, 32, 0, to.levels + 64 * pair);
}

/// Those 16, nibbles: 128.
void split_q4_k(const Byte* block, BlockParts to) { split_k_quant(block, block + 16, to); }

/// Those 16, fifth bits: 32, nibbles: 128.
void split_q5_k(const Byte* block, BlockParts to) {
  split_k_quant(block, block + 48, to);
  for (int group = 0; group < 8; ++group)
    for (int at = 0; at < 32; ++at) to.levels[32 * group + at] += (block[16 + at] >> group & 1) << 4;
}

/// Nibbles: 128, pairs of high bits: 64, multipliers: 16, the scale: 2.
void split_q6_k(const Byte* block, BlockParts to) {
  for (std::ptrdiff_t half = 0; half < 2; ++half) {
    Byte* const levels = to.levels + 128 * half;
    split_nibbles(block + 64 * half, 64, 32, levels);
    for (int run = 0; run < 4; ++run)
      for (int at = 0; at < 32; ++at) levels[32 * run + at] += (block[128 + 32 * half + at] >> 2 * run & 3) << 4;
  }
  std::copy_n(block + 192, 16, to.extras);
  std::copy_n(block + 208, 2, to.scales);
}

struct Splitter {
  std::string_view type;
  void (*split)(const Byte* block, BlockParts to);
};

constexpr Splitter splitters[] = {{"Q4_0", split_q4_0}, {"Q4_1", split_q4_1}, {"Q5_0", split_q5_0},
                                  {"Q5_1", split_q5_1}, {"Q8_0", split_q8_0}, {"Q4_K", split_q4_k},
                                  {"Q5_K", split_q5_k}, {"Q6_K", split_q6_k}, {"MXFP4", split_mxfp4}};

/// The lowest `bits` of each of eight bytes, in the nibbles of a word.
std::uint32_t as_nibbles(std::uint64_t bytes, int bits) {
  bytes &= 0x0101010101010101U * ((1U << bits) - 1);
  bytes = (bytes | bytes >> 4) & 0x00FF00FF00FF00FFU;
  bytes = (bytes | bytes >> 8) & 0x0000FFFF0000FFFFU;
  return static_cast<std::uint32_t>(bytes | bytes >> 16);
}

/// `words` start as zeros.
void pack_row(const BlockFormat& format, const std::vector<Byte>& levels, std::uint32_t* words) {
  if (format.bits == 8) {
    std::memcpy(words, levels.data(), levels.size());
    return;
  }
  const std::size_t count = levels.size() / 8;
  const int high_bits = format.high_bits;
  for (std::size_t word = 0; word < count; ++word) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, &levels[8 * word], sizeof eight);
    words[word] = as_nibbles(eight, 4);
    const std::size_t place = word * high_bits;
    if (high_bits != 0) words[count + place / 4] |= as_nibbles(eight >> 4, high_bits) << place % 4;
  }
}

Array uploaded(const Gpu& gpu, DType dtype, const std::vector<Byte>& bytes) {
  return dense_array(gpu, gpu.upload_bytes(std::as_bytes(std::span(bytes))), dtype,
                     {std::ssize(bytes) / size_of(dtype)});
}

}  // namespace

std::vector<std::string_view> repacked_gguf_types() {
  std::vector<std::string_view> names;
  for (const Splitter& each : splitters) names.push_back(each.type);
  return names;
}

Quantized repack_gguf(const Gpu& gpu, const GgufType& type, const Shape& shape, const ReadBytes& read) {
  const Splitter* const splitter = std::ranges::find(splitters, type.name, &Splitter::type);
  const std::optional<BlockFormat> format = tiles::find_block_format(type.name);
  if (splitter == std::end(splitters) || !format) throw_usage("quantized: {} cannot be repacked.", type.name);
  const DType scales_dtype = format->scales_dtype;
  const std::optional<DType> extras_dtype = format->extras_dtype();
  const std::int64_t each = format->affine && format->scaling == tiles::Scaling::two_levels ? 2 : 1;
  const std::int64_t scale_bytes = each * size_of(scales_dtype);
  const std::int64_t extra_bytes = extras_dtype ? each * size_of(*extras_dtype) * type.elements / format->group : 0;
  const std::int64_t rows = rows_of(shape), blocks = shape.back() / type.elements, row_bytes = blocks * type.bytes;
  const std::int64_t pitch = format->words_in_row(shape.back());

  const Array words = new_array("quantized", gpu, DType::u32, {rows, pitch});
  std::vector<Byte> scales(rows * blocks * scale_bytes), extras(rows * blocks * extra_bytes);
  const auto repack_rows = [&](std::int64_t first, std::int64_t count) {
    const std::vector<std::byte> piece = read(first * row_bytes, count * row_bytes);
    std::vector<Byte> levels(shape.back());
    std::vector<std::uint32_t> packed(count * pitch);
    BlockParts to = {nullptr, scales.data() + first * blocks * scale_bytes,
                     extras.data() + first * blocks * extra_bytes};
    for (std::int64_t row = 0; row < count; ++row) {
      for (std::int64_t block = 0; block < blocks; ++block, to.scales += scale_bytes, to.extras += extra_bytes) {
        to.levels = &levels[block * type.elements];
        splitter->split(reinterpret_cast<const Byte*>(&piece[row * row_bytes + block * type.bytes]), to);
      }
      pack_row(*format, levels, &packed[row * pitch]);
    }
    return packed;
  };
  constexpr std::int64_t piece_bytes = 1 << 20, most_threads = 8;
  const std::int64_t piece_rows = std::max<std::int64_t>(piece_bytes / std::max<std::int64_t>(row_bytes, 1), 1);
  std::deque<std::future<std::vector<std::uint32_t>>> pieces;
  for (std::int64_t started = 0, written = 0; written < rows && blocks > 0; written += piece_rows) {
    for (; started < rows && std::ssize(pieces) < most_threads; started += piece_rows)
      pieces.push_back(std::async(on_any_thread, repack_rows, started, std::min(piece_rows, rows - started)));
    const std::vector<std::uint32_t> packed = pieces.front().get();
    pieces.pop_front();
    gpu.write_bytes(data_of(words).buffer, std::as_bytes(std::span(packed)), written * pitch * size_of(DType::u32));
  }
  return QuantizedData{shape, *format, words, uploaded(gpu, scales_dtype, scales),
                       extras_dtype ? uploaded(gpu, *extras_dtype, extras) : Array()}
      .to_handle();
}

}  // namespace giz::tensor
