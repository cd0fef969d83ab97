// The kernels that run an expression over a Walk. Its last axis is called the columns, and the one before it the rows.
#pragma once

#include "tensor/src/elementwise/expression.hpp"

namespace giz::tensor {

enum class Schedule : std::uint8_t {
  /// A thread takes a few vectors, a workgroup apart, and loads them all before it computes.
  stream,
  /// For transposes. A thread takes a small patch, loads each input along its own memory, and turns it in registers.
  /// The patches of a workgroup make a tile, whose rows and columns both fill cache lines.
  patch,
  /// For transposes that have no aligned vectors. A workgroup turns a square tile of each input in its memory.
  tile,
  /// For processors with wide vectors: one thread loops over a tile whose sizes are parameters.
  sweep,
};

/// What a kernel covers of a `stream` of rank 1, whose tail is the elements after the last whole vector.
enum class Stretch : std::uint8_t { all, vectors, tail };

/// A set of the operands of a Walk.
struct Operands {
  std::uint64_t bits = 0;

  void add(std::size_t operand) { bits |= std::uint64_t{1} << operand; }
  [[nodiscard]] bool has(std::size_t operand) const { return (bits >> operand & 1) != 0; }
  auto operator<=>(const Operands&) const = default;
};

/// A KernelSpec. Its buffers are the result and the inputs. Its scalars are, in order:
///
///   the expression's parameters
///   the number of tiles; for `stream`, of whole vectors
///   a Divisor for each axis but the first: the tiles along it; for `stream`, the vectors or rows
///   the number of columns and, unless it is `stream`, of rows
///   for `sweep`, the columns and rows of a tile
///   for each operand, its offset and its strides, the last one only if the operand is `strided`
struct ElementwiseKernel {
  /// Of a GPU's workgroup, and the patches of a tile.
  static constexpr int group_size = 128;
  static constexpr int patches_across = 8, tile_side = 32;

  SharedExpression expression = {};
  Schedule schedule = Schedule::stream;
  Stretch stretch = Stretch::all;
  Accuracy accuracy = Accuracy::exact;
  DType index = DType::i32;
  std::size_t rank = 1;
  /// The columns of one vector.
  int width = 1;
  /// The vectors that a thread has in hand: for `patch` and `tile`, its rows.
  int depth = 1;
  /// The operands whose columns are one element, and those whose columns lie a stride apart. The others' are adjacent.
  /// `patch` and `tile` read their strided inputs down the rows.
  Operands repeated = {}, strided = {};

  auto operator<=>(const ElementwiseKernel&) const = default;
  [[nodiscard]] static int threads(const Target& target) { return target.is_processor() ? 1 : group_size; }
  [[nodiscard]] bool may_have_tail() const { return schedule == Schedule::stream && rank == 1 && width > 1; }
  [[nodiscard]] std::string key() const;
  [[nodiscard]] Program build(const Target& target) const;
};

}  // namespace giz::tensor
