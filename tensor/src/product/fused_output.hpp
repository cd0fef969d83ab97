// A product kernel's result, with the bias and the fused expression that lead to it.
#pragma once

#include <giz/gpu.hpp>
#include <vector>

#include "tensor/src/product/call.hpp"

namespace giz::tensor::product {

/// Declares the sizes of the result, its buffer, and the epilogue's inputs.
class FusedOutput final : public tiles::Fusion {
 public:
  /// `dtype` is the operands', and `stored` that of the buffer.
  FusedOutput(Builder& k, ParameterList<Call>& list, const Epilogue& epilogue, DType dtype, DType stored);

  [[nodiscard]] const tiles::Output& matrix() const { return matrix_; }
  /// i32.
  [[nodiscard]] const Value& batches() const { return batches_; }

  [[nodiscard]] int input_count() const override { return static_cast<int>(inputs_.size()); }
  /// For each run: each half's bias, and then the further inputs.
  [[nodiscard]] std::vector<Inputs> read(const Value& row, const Value& column, List<TilePosition> offsets,
                                         int elements) const override;
  [[nodiscard]] Value apply(const Inputs& inputs, List<Value> sums) const override;
  /// All of it for one run, from one f32 vector of sums for each half.
  void finish_and_store(const Value& batch, const Value& row, const Value& column, List<Value> sums) const;

 private:
  struct Input {
    Memory memory;
    Value row_stride;
  };

  [[nodiscard]] Value load_run(const Memory& memory, const Value& row_start, const Value& has_row, const Value& column,
                               int offset, int elements) const;

  Builder& k_;
  Epilogue epilogue_;
  Value batches_;
  tiles::Output matrix_;
  std::vector<Input> inputs_;
  std::vector<Value> parameters_;
};

}  // namespace giz::tensor::product
