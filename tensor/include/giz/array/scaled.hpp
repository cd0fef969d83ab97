// Operands of 8 bits, with f32 scales.
#pragma once

#include <giz/array/quantized.hpp>

#include <memory>

namespace giz {

namespace detail {
struct ScaledData;
}

/// The rows and columns that share a scale, where 0 is the whole axis. The last block along an axis may be short.
struct ScaleBlock {
  std::int64_t rows = 1, columns = 0;
  bool operator==(const ScaleBlock&) const = default;
};

/// Elements of f8_e4m3, f8_e5m2 or i8, each of which stands for itself times its block's scale. Blocks lie on the last
/// two axes, and an array of rank 1 is one row. Copies share the memory.
class Scaled {
 public:
  Scaled() = default;
  /// `scales` are floats in the shape of `values`, with a number for each block. Axes of size 1 may be left out,
  /// and one number may serve all matrices. It
  /// shares f32 scales, and values that are dense and aligned in rows of a multiple of 32; others may be copied.
  Scaled(const Array& values, const Array& scales, ScaleBlock block);
  /// Each scale takes its block's greatest magnitude to the dtype's highest number, and the values are rounded to
  /// nearest. A block with a NaN or an infinity comes back as NaN.
  [[nodiscard]] static Scaled from(const Array& x, DType dtype, ScaleBlock block = {});

  /// value * scale, in f32.
  [[nodiscard]] Array dequantize() const;

  // What it is made of.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] ScaleBlock block() const;
  [[nodiscard]] Array values() const;
  [[nodiscard]] Array scales() const;
  /// False for an empty handle.
  explicit operator bool() const { return data_ != nullptr; }

 private:
  friend detail::ScaledData;
  std::shared_ptr<const detail::ScaledData> data_;
};

/// A copy of those from `begin` up to `end`. A cut must not part a block, unless that spans the whole axis.
[[nodiscard]] Scaled copy_of_rows(const Scaled& w, std::int64_t begin, std::int64_t end);
[[nodiscard]] Scaled copy_of_columns(const Scaled& w, std::int64_t begin, std::int64_t end);

/// linear(x, w.dequantize(), options), with the weights read as they lie and rounded to x's dtype.
[[nodiscard]] Array linear(const Array& x, const Scaled& w, const Linear& options = {});

/// The product of the dequantized operands. It runs on 8-bit matrix units where the device has some for both dtypes,
/// and each block is a whole row or a multiple of 128 columns wide.
[[nodiscard]] Array linear(const Scaled& x, const Scaled& w, const Linear& options = {});
[[nodiscard]] Array linear(const Scaled& x, const Array& w, const Linear& options = {});
[[nodiscard]] Array linear(const Scaled& x, const Quantized& w, const Linear& options = {});

/// The dequantized rows that the `ids` name, as [..., in]. A bad id gives zeros and a later `fault`.
[[nodiscard]] Array embedding(const Scaled& table, const Array& ids);

}  // namespace giz
