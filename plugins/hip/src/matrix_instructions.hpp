// The MFMA and WMMA instructions that products use. Each is one matrix unit of the chips that have it.
#pragma once

#include <giz/matrix_unit.hpp>

#include <vector>

#include "plugins/hip/src/print/intrinsics.hpp"

namespace giz::hip {

/// Every one of them gives a block of this many rows and columns.
inline constexpr int block_side = 16;

/// D = A x B + C for one block. A is a product's right operand and B its left; see print/product.cpp.
struct MatrixInstruction {
  DType a, b;
  int depth;
  Intrinsic intrinsic;
  /// It takes AMD's older 8-bit floats, which have no -0, and whose bits mean half as much.
  bool takes_fnuz = false;

  [[nodiscard]] MatrixUnit unit(int wave_size) const;
};

/// The chip's units with the compiler of that major release of ROCm.
[[nodiscard]] std::vector<MatrixUnit> matrix_units_of(const Architecture& chip, int rocm_release);
/// A `compile` error if the chip lacks that unit.
[[nodiscard]] const MatrixInstruction& matrix_instruction(const Architecture& chip, const MatrixUnit& unit);

}  // namespace giz::hip
