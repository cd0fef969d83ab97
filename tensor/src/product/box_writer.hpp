// The way out for a matrix unit's sums on a chip with a copy engine.
#pragma once

#include "tensor/src/product/matrix_part.hpp"

namespace giz::tensor::product {

/// Hands a consumer's outputs to the copy engine, which writes whole lines and leaves out what lies past the edges.
/// They go through workgroup memory in boxes, two for each consumer in turn.
class BoxWriter {
 public:
  [[nodiscard]] static bool suits(const MatrixUnit& unit, const Form& form);
  /// Of workgroup memory.
  [[nodiscard]] static std::int64_t most_bytes(const Tiling& tiling);

  BoxWriter(Builder& k, const Frame& frame, const MatrixUnit& unit, const Form& form, const Tiling& tiling);

  /// The epilogue's inputs for each of a thread's runs in one box, or none if they are yet to be read.
  using Inputs = std::vector<Frame::Inputs>;
  /// The first box's, to be read while the sums are made.
  [[nodiscard]] Inputs read_ahead(const MatrixPart& part, const Corner& corner) const;
  void write(const MatrixPart& part, const Value& consumer, const Corner& corner, Inputs ahead) const;
  /// The workgroup's memory must outlast the last box.
  void drain() const;

 private:
  [[nodiscard]] Value is_leader() const { return (k_.thread() & (threads_ - 1)) == 0; }
  [[nodiscard]] bool reads_ahead() const;
  [[nodiscard]] bool holds(TilePosition box, TilePosition offset) const;
  [[nodiscard]] Inputs read(const MatrixPart& part, const Corner& corner, TilePosition box) const;
  void send(const Value& box, List<Operand> corner) const;

  Builder& k_;
  const Frame& frame_;
  int threads_, columns_;
  std::vector<TilePosition> places_;  // Of the boxes in a part.
  Variable turn_;
  Memory boxes_;
  TiledView view_;
};

}  // namespace giz::tensor::product
