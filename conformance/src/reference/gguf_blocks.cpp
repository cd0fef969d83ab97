#include "conformance/src/reference/gguf_blocks.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/src/gguf/repack.hpp"

namespace giz::conformance {
namespace {

/// One block, whose values are worked out one by one as the format's definition has them.
class GgufBlock {
 public:
  GgufBlock(Random& random, const tensor::GgufType& type)
      : type_(type.name), bytes_(random.bits(DType::u8, type.bytes)) {
    if (type_ == "MXFP4") {
      bytes_.set_bits(0, 123 + random.next() % 4);
      return;
    }
    const double most = type_ == "Q6_K" ? 0x1p-12 : type_.ends_with('K') ? 0x1p-10 : type_ == "Q8_0" ? 0x1p-7 : 0x1p-3;
    scales_ =
        random.uniform(DType::f16, type_ == "Q4_K" || type_ == "Q5_K" || type_.ends_with('1') ? 2 : 1, -most, most);
    std::ranges::copy(scales_.bytes(), bytes_.bytes().begin() + (type_ == "Q6_K" ? 208 : 0));
  }

  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_.bytes(); }

  [[nodiscard]] double value(int i) const {
    if (type_ == "MXFP4") {
      constexpr double e2m1[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};
      return std::ldexp(e2m1[nibble(1 + i % 16, i / 16)], byte(0) - 127);
    }
    const double d = scales_.number(0);
    if (type_ == "Q8_0") return d * static_cast<std::int8_t>(byte(2 + i));
    if (type_ == "Q4_0") return d * (nibble(2 + i % 16, i / 16) - 8);
    if (type_ == "Q5_0") return d * (nibble(6 + i % 16, i / 16) + 16 * (byte(2 + i / 8) >> i % 8 & 1) - 16);
    if (type_ == "Q4_1") return d * nibble(4 + i % 16, i / 16) + scales_.number(1);
    if (type_ == "Q5_1")
      return d * (nibble(8 + i % 16, i / 16) + 16 * (byte(4 + i / 8) >> i % 8 & 1)) + scales_.number(1);
    const int j = i / 32, l = i % 32;
    if (type_ == "Q6_K") {
      const int low = nibble(j / 4 * 64 + j % 2 * 32 + l, j % 4 / 2),
                high = byte(128 + j / 4 * 32 + l) >> j % 4 * 2 & 3;
      return d * static_cast<std::int8_t>(byte(192 + i / 16)) * (low + 16 * high - 32);
    }
    const int q = type_ == "Q4_K" ? nibble(16 + j / 2 * 32 + l, j % 2)
                                  : nibble(48 + j / 2 * 32 + l, j % 2) + 16 * (byte(16 + l) >> j & 1);
    const int scale = j < 4 ? byte(4 + j) & 63 : nibble(8 + j, 0) + (byte(j) >> 6 << 4);
    const int minimum = j < 4 ? byte(8 + j) & 63 : nibble(8 + j, 1) + (byte(4 + j) >> 6 << 4);
    return d * scale * q - scales_.number(1) * minimum;
  }

 private:
  [[nodiscard]] int byte(int at) const { return static_cast<int>(bytes_.bits(at)); }
  [[nodiscard]] int nibble(int at, int which) const { return byte(at) >> 4 * which & 15; }

  std::string_view type_;
  Data bytes_, scales_;
};

}  // namespace

GgufWeight random_gguf_weight(Trial& trial, std::string_view type, const Shape& shape) {
  const tensor::GgufType& stored = *std::ranges::find(tensor::gguf_types, type, &tensor::GgufType::name);
  std::vector<std::byte> bytes;
  std::vector<float> values;
  while (std::ssize(values) < shape.elements()) {
    const GgufBlock block(trial.random(), stored);
    bytes.insert(bytes.end(), block.bytes().begin(), block.bytes().end());
    for (int at = 0; at < stored.elements; ++at) values.push_back(static_cast<float>(block.value(at)));
  }
  const auto read = [&](std::int64_t at, std::int64_t count) {
    return std::vector(bytes.begin() + at, bytes.begin() + at + count);
  };
  return {tensor::repack_gguf(trial.gpu(), stored, shape, read), Tensor::from(values).reshape(shape)};
}

}  // namespace giz::conformance
