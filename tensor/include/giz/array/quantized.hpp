// Weights of 4 to 8 bits that stay packed on the device.
#pragma once

#include <giz/array/linear.hpp>

#include <memory>
#include <optional>

namespace giz {

namespace detail {
struct QuantizedData;
}

/// How a weight is packed.
struct Quantization {
  /// 4 or 8.
  int bits = 4;
  /// Consecutive columns that share a scale. A row's last group may be short.
  int group = 64;
  /// A value is q * scale + bias for an unsigned q. Otherwise it is q * scale for a two's complement q.
  bool affine = true;

  bool operator==(const Quantization&) const = default;
};

/// An [out, in] weight, or [E, out, in] for experts, whose parts then have that axis too.
/// Each row is whole u32 words, in which column j starts at bit j * bits. Copies share the memory.
/// One of GGUF, GPTQ or AWQ has a layout of its own instead: its values are f32, and it has no quantization() or parts.
class Quantized {
 public:
  Quantized() = default;
  /// `words` is u32 [out, in * bits / 32]. `scales`, and `biases` if it is affine, are floats [out, groups in a row].
  Quantized(Shape shape, Quantization quantization, Array words, Array scales, std::optional<Array> biases);
  /// Rounds each group to the nearest of evenly spaced values that span it. The scales get the weight's dtype.
  [[nodiscard]] static Quantized from(const Array& weight, Quantization quantization = {});

  /// fma(q, scale, bias) in f32, rounded to the scales' dtype.
  [[nodiscard]] Array dequantize() const;

  // What it was made of. The arrays share its memory.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Quantization quantization() const;
  [[nodiscard]] Array words() const;
  [[nodiscard]] Array scales() const;
  [[nodiscard]] std::optional<Array> biases() const;
  /// False for an empty handle.
  explicit operator bool() const { return data_ != nullptr; }

 private:
  friend detail::QuantizedData;
  std::shared_ptr<const detail::QuantizedData> data_;
};

/// One weight with the rows of both, so that one product serves for them; of experts, each has its rows of both.
/// Nothing unless the two are packed alike. For GPTQ's `desc_act` that includes the order, which it waits to compare.
[[nodiscard]] std::optional<Quantized> join_rows(const Quantized& above, const Quantized& below);

/// A copy of the rows from `begin` up to `end`; of experts, those of each.
[[nodiscard]] Quantized copy_of_rows(const Quantized& w, std::int64_t begin, std::int64_t end);
/// The same for columns. A cut must not part a word, nor a group unless that is the whole row. GPTQ's `desc_act` is
/// refused.
[[nodiscard]] Quantized copy_of_columns(const Quantized& w, std::int64_t begin, std::int64_t end);

/// linear(x, w.dequantize(), options), with the weights unpacked inside the kernel and rounded to x's dtype.
[[nodiscard]] Array linear(const Array& x, const Quantized& w, const Linear& options = {});

/// The dequantized rows that the `ids` name, as [..., in]. A bad id gives zeros and a later `fault`.
[[nodiscard]] Array embedding(const Quantized& table, const Array& ids);

}  // namespace giz
