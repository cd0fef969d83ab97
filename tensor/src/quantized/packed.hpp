// Quantized weights: what the handle holds, and reading them inside any kernel.
#pragma once

#include <compare>
#include <giz/array/quantized.hpp>
#include <string>
#include <vector>

namespace giz {

struct detail::QuantizedData {
  Shape shape;
  Quantization quantization;
  /// All dense. `biases` is empty unless the quantization is affine.
  Array words, scales, biases;

  /// A usage error of `operation` if the handle is empty.
  [[nodiscard]] static const QuantizedData& of(std::string_view operation, const Quantized& weight);
};

namespace tensor {

using detail::QuantizedData;

/// All of a quantized weight that a kernel's code depends on.
struct Packing {
  /// 0 for a weight that is not packed.
  int bits = 0, group = 0;
  bool affine = false;
  /// Each row is whole runs of 32 columns, and starts at a multiple of 16 bytes.
  bool aligned = false;

  [[nodiscard]] static Packing of(const QuantizedData& weight);
  [[nodiscard]] int in_word() const { return 32 / bits; }
  /// Such as "q4g64a".
  [[nodiscard]] std::string key() const;
  auto operator<=>(const Packing&) const = default;
};

/// The buffer parameters of a quantized weight.
class PackedWeights {
 public:
  /// `columns` is the i32 length of a row.
  PackedWeights(Builder& k, const Packing& packing, DType dtype, Value columns);
  /// A run's arguments for those parameters.
  static void list_buffers(const QuantizedData& weight, std::vector<Buffer>& buffers);

  /// Dequantized values of the i64 `row`, from the i32 `column`. Their number is a power of two, up to 32, that divides
  /// the column. They are zeros past the row's end, and everywhere unless `row_exists`.
  [[nodiscard]] Value load(const Value& row, const Value& row_exists, const Value& column, int count) const;

  // For a kernel that unpacks in its own way. `biases` is empty unless the packing is affine.
  [[nodiscard]] const Memory& words() const { return words_; }
  [[nodiscard]] const Memory& scales() const { return scales_; }
  [[nodiscard]] const Memory& biases() const { return biases_; }

 private:
  [[nodiscard]] Value levels(const Value& row, const Value& row_exists, const Value& column, int count) const;
  [[nodiscard]] Value per_group(const Memory& memory, const Value& row, const Value& row_exists, const Value& column,
                                int count) const;

  Builder& k_;
  Packing packing_;
  Value columns_;
  Memory words_, scales_, biases_;
};

}  // namespace tensor
}  // namespace giz
