// A device's matrix instructions, as plain data.
#pragma once

#include <giz/dtype.hpp>

#include <cstdint>

namespace giz {

/// A place in a tile, or a step between two places.
struct TilePosition {
  std::int16_t row = 0, column = 0;
  bool operator==(const TilePosition&) const = default;
};

/// Who holds what in one block of a matrix. Element `e` of thread `t` lies at the sum of `thread_bits[b]` for each bit
/// set in `t` and of `element_bits[b]` for each bit set in `e`.
struct TileLayout {
  TilePosition thread_bits[8] = {};
  TilePosition element_bits[8] = {};
  bool operator==(const TileLayout&) const = default;
};

/// Where a matrix may lie while a unit uses it.
struct TilePlaces {
  bool registers = false, shared = false, buffer = false;
  /// The unit's own: NVIDIA's tensor memory, AMX's tile registers.
  bool unit_memory = false;
  bool operator==(const TilePlaces&) const = default;
};

/// How a unit takes its left or its right operand.
struct MatrixOperand {
  TilePlaces places = {.shared = true};
  /// In memory its stored rows must run along K. Otherwise they may run either way.
  bool is_k_major = false;
  /// Above 1, each stored row holds that many steps of K in turn for each row or column of the result (VNNI's order).
  std::uint8_t interleave = 1;
  /// In `registers`: which thread holds which element of one block.
  TileLayout layout = {};
  bool operator==(const MatrixOperand&) const = default;
};

/// Factors that the unit applies to both operands by itself, as in the MX formats.
struct BlockScales {
  /// The run along K that shares a scale; 0 for a unit without scales.
  std::uint8_t depth = 0;
  DType dtype = DType::f32;
  TilePlaces places = {};
  bool operator==(const BlockScales&) const = default;
};

/// One family of matrix instructions: `threads` consecutive threads add [rows, depth] x [depth, columns] to a block of
/// sums. An accumulator is a grid of such blocks, and each thread numbers its elements block by block, row-major.
///
/// A Target lists only those that kernels can use: operands of one dtype or of two 8-bit floats, from workgroup memory,
/// into sums of 32 or 64 bits in registers of a known layout. Or else it is a `memory_unit`.
struct MatrixUnit {
  /// The dtypes of the left operand, of the right one and of the sums.
  DType input = DType::f16, right_input = input, sum = DType::f32;
  /// The workgroups of a cluster that multiply together, each for `rows` rows and with its share of the right operand.
  std::uint8_t cluster = 1;
  /// A left operand may come from registers, in the accumulator's layout.
  bool chains = false;
  /// The unit reads workgroup memory by itself while the threads go on. Its tiles must be swizzled and start at a
  /// multiple of 8 stored rows, and what threads stored there needs `publish_shared` first.
  bool reads_shared = false;
  /// One thread starts a multiply for all of them.
  bool has_one_issuer = false;
  /// No `layout` is known, so threads reach the sums only through memory.
  bool hides_layout = false;
  /// The threads that work together, and the shape of one block.
  std::int32_t threads = 0, rows = 0, columns = 0, depth = 0;
  /// The widest accumulator.
  std::int32_t max_columns = 0;
  /// Which thread holds which sum, or gets it from the unit's memory.
  TileLayout layout = {};

  TilePlaces sum_places = {.registers = true};
  MatrixOperand left = {}, right = {};
  BlockScales scales = {};
  /// The fraction bits that it keeps of an operand (10 for tf32) and of a running sum, where it cuts some off; else 0.
  std::uint8_t input_fraction_bits = 0, sum_fraction_bits = 0;
  /// The unit's own memory, for one compute unit.
  std::int32_t memory_bytes = 0;

  /// What one thread holds of one block.
  [[nodiscard]] constexpr int elements() const { return rows * columns / threads; }

  /// Where a thread's `element` lies in an accumulator that is `width` columns wide.
  [[nodiscard]] constexpr TilePosition position(int thread, int element, int width) const {
    const int block = element / elements(), blocks_across = width / columns;
    int row = block / blocks_across * rows, column = block % blocks_across * columns;
    const auto add_steps = [&](const TilePosition* steps, int bits) {
      for (; bits != 0; bits >>= 1, ++steps) {
        row += (bits & 1) * steps->row;
        column += (bits & 1) * steps->column;
      }
    };
    add_steps(layout.thread_bits, thread % threads);
    add_steps(layout.element_bits, element % elements());
    return {static_cast<std::int16_t>(row), static_cast<std::int16_t>(column)};
  }

  bool operator==(const MatrixUnit&) const = default;
};

/// The unit that any program may use, for f16 or bf16. It runs on matrix hardware with the same layout, and as plain
/// arithmetic everywhere else.
[[nodiscard]] constexpr MatrixUnit portable_matrix_unit(DType input) {
  return {.input = input,
          .threads = 32,
          .rows = 16,
          .columns = 8,
          .depth = 16,
          .max_columns = 256,
          .layout = {.thread_bits = {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}, .element_bits = {{0, 1}, {8, 0}}}};
}

/// A unit that one thread drives from workgroup memory to workgroup memory, for bf16 or i8: Intel's AMX, or a
/// processor's dot products of bf16. A row of an operand's block is `columns` words, and it has room for so many
/// `sums`. It runs as plain arithmetic where the Target lacks it.
[[nodiscard]] constexpr MatrixUnit memory_unit(DType input, int rows, int columns, int sums) {
  const int in_word = input == DType::i8 ? 4 : 2;
  return {.input = input,
          .sum = input == DType::i8 ? DType::i32 : DType::f32,
          .hides_layout = true,
          .threads = 1,
          .rows = rows,
          .columns = columns,
          .depth = in_word * columns,
          .max_columns = 2 * columns,
          .sum_places = {.shared = true},
          .left = {.is_k_major = true},
          .right = {.interleave = static_cast<std::uint8_t>(in_word)},
          .memory_bytes = 4 * sums};
}

}  // namespace giz
