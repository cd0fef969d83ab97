// A product kernel's result, with the scales, the bias and the fused expression that lead to it.
#pragma once

#include <giz/gpu.hpp>
#include <vector>

#include "tensor/src/product/routes.hpp"

namespace giz::tensor::product {

/// Declares an operand's scales.
[[nodiscard]] tiles::ScaleMatrix declare_scales(Builder& k, ParameterList<Call>& list, Side side,
                                                const std::optional<KernelRoutes>& routes);

/// Declares the sizes of the result, its buffer, and the epilogue's inputs.
class FusedOutput final : public tiles::Fusion {
 public:
  FusedOutput(Builder& k, ParameterList<Call>& list, const Epilogue& epilogue,
              const std::optional<KernelRoutes>& routes = {});

  [[nodiscard]] const tiles::Output& matrix() const { return matrix_; }
  /// i32.
  [[nodiscard]] const Value& batches() const { return batches_; }

  [[nodiscard]] int input_count() const override;
  /// For each run: each half's scales and bias, the row's scale, and then the further inputs.
  [[nodiscard]] std::vector<Inputs> read(const Value& batch, const Value& row, const Value& column,
                                         List<TilePosition> offsets, int elements) const override;
  [[nodiscard]] Value apply(const Inputs& inputs, List<Value> sums) const override;

 private:
  struct Input {
    Memory memory;
    Value row_stride;
  };

  [[nodiscard]] Value load_run(const Memory& memory, const Value& row_start, const Value& has_row, const Value& column,
                               int offset, int elements) const;
  /// From the start of a whole row to that of the batch's columns.
  [[nodiscard]] Value with_batch(const Value& start, const Value& batch) const;
  [[nodiscard]] Inputs read_columns(const Value& batch, const Value& column, int offset, int elements) const;

  Builder& k_;
  Epilogue epilogue_;
  Value batches_;
  tiles::Output matrix_;
  std::optional<tiles::ScaleMatrix> row_scales_, column_scales_;
  std::optional<Input> bias_;
  std::vector<Input> inputs_;
  std::vector<Value> parameters_;
};

}  // namespace giz::tensor::product
