// A product kernel's parameters, and the parts of the tile layer that follow from them.
#pragma once

#include <memory>
#include <optional>

#include "tensor/src/product/fused_output.hpp"
#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::product {

/// Declares those of a convolution.
[[nodiscard]] std::vector<tiles::WindowAxis> declare_windows(Builder& k, ParameterList<Call>& list, int rank);

class KernelParameters {
  ParameterList<Call> list_;
  std::optional<KernelRoutes> routes_;

 public:
  KernelParameters(Builder& builder, const KernelSpec& spec, const Tiling& tiling, Reading of_right = Reading::late);
  // Its parts refer to each other.
  KernelParameters(const KernelParameters&) = delete;
  KernelParameters& operator=(const KernelParameters&) = delete;
  ~KernelParameters() = default;

  /// That of each kernel with this spec.
  [[nodiscard]] static ParameterList<Call> list_for(const KernelSpec& spec, const Tiling& tiling);

  [[nodiscard]] const tiles::Scheduler& scheduler() const;

  /// The left operand as threads read it.
  [[nodiscard]] const tiles::AddressedSource& left_source() const { return *left_source_; }
  /// For a gated product, its halves in runs of that many columns.
  [[nodiscard]] tiles::Interleave interleave(int run) const { return {spec_.epilogue.matrices > 1 ? run : 0}; }
  /// The right operand and the result, with such runs.
  [[nodiscard]] Matrix right_in_runs(int run) const;
  [[nodiscard]] tiles::Output output_in_runs(int run) const;
  /// The same operand as threads read it, be it dense or quantized.
  [[nodiscard]] std::unique_ptr<tiles::Source> right_source(int run) const { return source_of(right_in_runs(run)); }
  [[nodiscard]] std::unique_ptr<tiles::Source> source_of(const Matrix& weights) const;
  [[nodiscard]] std::optional<tiles::Promotion> promotion(int run) const;
  /// A loader in which threads bring a dense operand, by copies if its alignment allows.
  [[nodiscard]] std::unique_ptr<tiles::Loader> thread_loader(const tiles::AddressedSource& source, Side side) const;
  /// An epilogue in which each thread stores its own: outputs, or partial sums.
  [[nodiscard]] std::unique_ptr<tiles::Epilogue> direct_epilogue(int run) const;

  /// The right operand, if it is a quantized weight.
  [[nodiscard]] const std::optional<BlockMatrix>& packed_weights() const { return packed_; }
  /// Its words, as a matrix of its own.
  [[nodiscard]] const Matrix& packed_words() const { return words_; }

  FusedOutput output;
  /// i32.
  Value m, n, k;
  Matrix left, right;

 private:
  [[nodiscard]] Matrix declare_operand(Side side, const Value& inner_batches, Reading reading);
  [[nodiscard]] std::unique_ptr<tiles::Scheduler> declare_tiles(const Tiling& tiling);
  void declare_blocks(Reading reading);
  void declare_cuts(const Tiling& tiling);
  void declare_promotion(const Promoting& promoting);

  Builder& k_;
  KernelSpec spec_;
  std::unique_ptr<tiles::Scheduler> tiles_;
  std::unique_ptr<tiles::Scheduler> cuts_;  // Of K, or into groups.
  std::optional<tiles::Promotion> promotion_;
  std::optional<BlockMatrix> packed_;
  Matrix words_;
  std::unique_ptr<tiles::AddressedSource> left_source_;
};

}  // namespace giz::tensor::product
