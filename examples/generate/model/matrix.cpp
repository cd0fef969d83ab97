#include "examples/generate/model/matrix.hpp"

#include "examples/common/refuse.hpp"

namespace examples {
namespace {

using giz::Array;

std::optional<Matrix::Piece> joined(const Matrix::Piece& above, const Matrix::Piece& below) {
  if (above.index() != below.index()) return std::nullopt;
  if (const auto* const plain = std::get_if<Array>(&above)) return giz::concat({*plain, std::get<Array>(below)}, -2);
  if (const auto* const packed = std::get_if<giz::Quantized>(&above))
    return giz::join_rows(*packed, std::get<giz::Quantized>(below));
  const auto &top = std::get<giz::Scaled>(above), &bottom = std::get<giz::Scaled>(below);
  const giz::ScaleBlock block = top.block();
  if (block != bottom.block() || top.dtype() != bottom.dtype() || block.rows == 0 || top.shape()[0] % block.rows != 0)
    return std::nullopt;
  return giz::Scaled(giz::concat({top.values(), bottom.values()}, 0), giz::concat({top.scales(), bottom.scales()}, 0),
                     block);
}

template <class Packed>
Packed packed_part(Packed weight, const std::string& name, Extent rows, Extent columns) {
  try {
    if (!rows.is_whole()) weight = giz::copy_of_rows(weight, rows.begin, rows.end);
    return columns.is_whole() ? weight : giz::copy_of_columns(weight, columns.begin, columns.end);
  } catch (const giz::GpuError& error) {
    if (error.kind() != giz::GpuError::Kind::usage) throw;
    refuse("the packed \"", name, "\" cannot be split among these ranks. ", error.what(), " Try fewer, or one.");
  }
}

}  // namespace

giz::Quantized part_of(const giz::Quantized& weight, const std::string& name, Extent rows, Extent columns) {
  return packed_part(weight, name, rows, columns);
}

giz::Scaled part_of(const giz::Scaled& weight, const std::string& name, Extent rows, Extent columns) {
  return packed_part(weight, name, rows, columns);
}

Matrix::Matrix(const std::vector<Piece>& pieces) {
  for (const Piece& piece : pieces) {
    if (std::optional<Piece> both = pieces_.empty() ? std::nullopt : joined(pieces_.back(), piece)) {
      pieces_.back() = std::move(*both);
    } else {
      pieces_.push_back(piece);
    }
  }
}

void Matrix::quantize(giz::Quantization quantization) {
  for (Piece& piece : pieces_)
    if (const Array* const plain = std::get_if<Array>(&piece)) piece = giz::Quantized::from(*plain, quantization);
}

Array Matrix::product_with(const Piece& piece, const Array& x, giz::Linear options) const {
  if (const auto* const packed = std::get_if<giz::Quantized>(&piece); packed != nullptr && rounds_activations_) {
    options.dtype = options.dtype.value_or(x.dtype());
    return giz::linear(giz::Scaled::from(x, giz::DType::i8, {1, 32}), *packed, options);
  }
  return std::visit([&](const auto& weight) { return giz::linear(x, weight, options); }, piece);
}

Array Matrix::multiply(const Array& x, const giz::Linear& options) const {
  if (pieces_.size() == 1) return product_with(pieces_[0], x, options);
  std::vector<Array> products;
  products.reserve(pieces_.size());
  for (const Piece& piece : pieces_) products.push_back(product_with(piece, x, {.experts = options.experts}));
  if (options.gated) return options.then.value()(products);
  return options.bias ? giz::concat(products, -1) + *options.bias : giz::concat(products, -1);
}

Array Matrix::rows(const Array& ids) const {
  return std::visit([&](const auto& table) { return giz::embedding(table, ids); }, pieces_[0]);
}

}  // namespace examples
