// A weight of any kind.
#pragma once

#include <giz/array.hpp>
#include <variant>
#include <vector>

#include "examples/common/weights.hpp"

namespace examples {

/// [out, in], or for experts [E, out, in]. Its rows may lie in pieces, since a file can pack each tensor in its own
/// way.
class Matrix {
 public:
  using Piece = std::variant<giz::Array, giz::Quantized, giz::Scaled>;

  Matrix() = default;
  /// Neighbours of one kind are joined, so that one product serves for them.
  explicit Matrix(const std::vector<Piece>& pieces);

  /// Packs the pieces that are not.
  void quantize(giz::Quantization quantization);
  /// From now on, what meets a packed piece is first rounded to 8 bits, with a scale for every 32 elements.
  void round_activations() { rounds_activations_ = true; }

  /// As giz::linear. If it has several pieces, `then` is only for `gated`.
  [[nodiscard]] giz::Array multiply(const giz::Array& x, const giz::Linear& options = {}) const;
  /// As giz::embedding, for one piece. The dtype may be f32.
  [[nodiscard]] giz::Array rows(const giz::Array& ids) const;

 private:
  [[nodiscard]] giz::Array product_with(const Piece& piece, const giz::Array& x, giz::Linear options) const;

  std::vector<Piece> pieces_;
  bool rounds_activations_ = false;
};

/// That part of a weight, which stays packed. `name` is for errors.
[[nodiscard]] giz::Quantized part_of(const giz::Quantized& weight, const std::string& name, Extent rows,
                                     Extent columns);
[[nodiscard]] giz::Scaled part_of(const giz::Scaled& weight, const std::string& name, Extent rows, Extent columns);

}  // namespace examples
