// The families of product kernels: what one is asked to compute, and what it offers the tuner.
#pragma once

#include <compare>
#include <cstdint>
#include <giz/kernel.hpp>
#include <string_view>
#include <vector>

#include "tensor/src/elementwise/expression.hpp"
#include "tensor/src/quantized/packed.hpp"

namespace giz::tensor::product {

/// The reference order adds K in chunks of this many: one chain of fused multiply-adds in each, then the chunks in
/// turn.
inline constexpr int chunk_depth = 256;

/// Both operands are seen as [outer, K]: outer is the left one's row and the right one's column. This tells which of
/// the two axes has stride 1.
enum class Major : std::uint8_t { depth, outer };

/// What happens to the sums on their way out.
struct Epilogue {
  /// Null for a plain rounding to the operands' dtype.
  const Expression* then = nullptr;
  Accuracy accuracy = Accuracy::exact;
  bool has_bias = false;
  /// 2 for a gated product. The right operand's inner batch axis then picks the half, and each output has two sums.
  int halves = 1;
  /// Bit i: the i-th further input of `then` has one value for a whole row.
  std::uint64_t row_values = 0;
  /// Every row of the output, the bias and the further inputs is whole runs of 8 elements, aligned as vectors.
  bool aligned = false;

  auto operator<=>(const Epilogue&) const = default;
};

/// All that a kernel's code depends on, but for its tiling and the Target.
struct Form {
  DType dtype = DType::f32;
  Major left = Major::depth, right = Major::depth;
  /// For a family that needs nothing: both operands happen to meet Needs::whole_vectors.
  bool aligned = false;
  Epilogue epilogue = {};
  /// Of a right operand that is a quantized weight.
  Packing packing = {};

  [[nodiscard]] DType output() const { return epilogue.then != nullptr ? epilogue.then->result() : dtype; }
  auto operator<=>(const Form&) const = default;
};

/// `batches` products of [m, k] x [k, n]. A gated product's `n` counts its outputs.
struct Sizes {
  std::int64_t batches = 1, m = 0, n = 0, k = 0;
  auto operator<=>(const Sizes&) const = default;
};

/// One candidate of a family. All of a family's candidates give the same bits.
struct Tiling {
  /// The sums of one workgroup, both halves counted.
  int rows = 0, columns = 0;
  /// Of K in one step.
  int depth = 0;
  /// The sums of one thread, or of one matrix unit.
  int part_rows = 0, part_columns = 0;
  /// Steps that are in workgroup memory at once. For a processor's dot products, in a cache.
  int stages = 1;
  /// Workgroups, one below another, that share their right operand.
  int cluster = 1;
  /// Sets of parts that take a workgroup's tiles in turn, so that one set multiplies while another stores.
  int shifts = 1;
  /// Workgroups that are to fit one compute unit.
  int resident = 1;

  [[nodiscard]] int parts() const { return rows / part_rows * (columns / part_columns); }
  [[nodiscard]] int consumers() const { return parts() * shifts; }
  auto operator<=>(const Tiling&) const = default;
};

struct Candidates {
  /// At least one, the likeliest first. Any two differ in rows, columns, stages, cluster or shifts.
  std::vector<Tiling> tilings;
  /// How many are worth timing: each costs the user a compilation. Tests reach the others with Gpu::force.
  std::size_t promising;
};

/// What a family needs of its operands. One that lacks it is copied first.
enum class Needs : std::uint8_t {
  nothing,
  aligned_rows,   ///< Each row along the major axis starts at a multiple of 16 bytes.
  whole_vectors,  ///< It also ends at one, or is filled up to there with zeros.
};

struct Family {
  /// Part of its kernels' and tunings' keys. Raise the revision when the candidates change.
  std::string_view name;
  int revision;
  /// Whether it adds in the reference order.
  bool exact;
  Needs needs;
  /// Its workgroups loop over the tiles, so no more of them are started than run at once.
  bool persistent;

  bool (*suits)(const Target& target, DType dtype);
  /// The sizes are rounded up to their buckets.
  Candidates (*candidates)(const Target& target, const Form& form, const Sizes& sizes);
  /// The kernel declares its parameters with a Frame, and has one workgroup for each tile unless it is persistent.
  Program (*build)(const Target& target, const Form& form, const Tiling& tiling, const std::string& name);
};

/// A copy engine feeds the matrix units, from a subgroup of its own.
extern const Family streamed_family;
/// All threads copy, and then multiply on the matrix units.
extern const Family staged_family;
/// One thread multiplies in wide vector registers.
extern const Family wide_vector_family;
/// The same for up to `most_dot_rows` rows of 16-bit floats, with K across the vector.
extern const Family wide_dot_family;
inline constexpr int most_dot_rows = 4;
/// Fused multiply-adds from workgroup memory. It suits every target, and takes K = 0.
extern const Family tiled_family;
/// A thread for each chunk of each output column.
extern const Family skinny_family;
/// A team of threads for each row of a weight, which meets a few rows of `x`.
extern const Family matvec_family;
/// A matrix unit multiplies a quantized weight from the registers that it is unpacked in.
extern const Family unpacking_family;

/// Orders a GPU's tilings by a rough estimate of their time at these sizes.
[[nodiscard]] Candidates shortlist(std::vector<Tiling> tilings, const Target& target, const Form& form,
                                   const Sizes& sizes);
/// The workgroups that cover the output.
[[nodiscard]] std::int64_t count_tiles(const Form& form, const Tiling& tiling, const Sizes& sizes);

/// The right operand: of `matmul`, of `linear`, or of `linear` and quantized.
enum class RightKind : std::uint8_t { matrix, weight, packed_weight };

/// The first family that suits. It follows from these alone, since families differ in their bits.
[[nodiscard]] const Family& choose_family(const Target& target, DType dtype, bool exact, RightKind right,
                                          const Sizes& sizes);

}  // namespace giz::tensor::product
