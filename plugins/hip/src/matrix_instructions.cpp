#include "plugins/hip/src/matrix_instructions.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::hip {
namespace {

using enum MatrixCore;

constexpr DType e4m3 = DType::f8_e4m3, e5m2 = DType::f8_e5m2;
constexpr std::string_view mfma_float8 = "i64, i64, <4 x float>, i32, i32, i32",
                           wmma_float8 = "<2 x i32>, <2 x i32>, <8 x float>";

// CDNA 1's instruction for bf16 has half the depth. CDNA 3's e5m2 has no infinities, so no code stands for ours.
// clang-format off
constexpr MatrixInstruction matrix_rows[] = {
    {DType::f16,  DType::f16,  16, {"mfma.f32.16x16x16f16", "<4 x float>",
                                    "<4 x half>, <4 x half>, <4 x float>, i32, i32, i32", cdna1, cdna4}},
    {DType::bf16, DType::bf16, 16, {"mfma.f32.16x16x16bf16.1k", "<4 x float>",
                                    "<4 x i16>, <4 x i16>, <4 x float>, i32, i32, i32", cdna2, cdna4}},
    {DType::i8,   DType::i8,   16, {"mfma.i32.16x16x16i8", "<4 x i32>",
                                    "i32, i32, <4 x i32>, i32, i32, i32", cdna1, cdna2}},
    {DType::i8,   DType::i8,   32, {"mfma.i32.16x16x32.i8", "<4 x i32>",
                                    "i64, i64, <4 x i32>, i32, i32, i32", cdna3, cdna4}},
    {e4m3, e4m3, 32, {"mfma.f32.16x16x32.fp8.fp8", "<4 x float>", mfma_float8, cdna3, cdna3}, true},
    {e4m3, e4m3, 32, {"mfma.f32.16x16x32.fp8.fp8", "<4 x float>", mfma_float8, cdna4, cdna4}},
    {e5m2, e4m3, 32, {"mfma.f32.16x16x32.bf8.fp8", "<4 x float>", mfma_float8, cdna4, cdna4}},
    {e4m3, e5m2, 32, {"mfma.f32.16x16x32.fp8.bf8", "<4 x float>", mfma_float8, cdna4, cdna4}},
    {e5m2, e5m2, 32, {"mfma.f32.16x16x32.bf8.bf8", "<4 x float>", mfma_float8, cdna4, cdna4}},

    {DType::f16,  DType::f16,  16, {"wmma.f32.16x16x16.f16.v8f32.v16f16", "<8 x float>",
                                    "<16 x half>, <16 x half>, <8 x float>", rdna3, rdna3}},
    {DType::bf16, DType::bf16, 16, {"wmma.f32.16x16x16.bf16.v8f32.v16i16", "<8 x float>",
                                    "<16 x i16>, <16 x i16>, <8 x float>", rdna3, rdna3}},
    {DType::i8,   DType::i8,   16, {"wmma.i32.16x16x16.iu8.v8i32.v4i32", "<8 x i32>",
                                    "i1, <4 x i32>, i1, <4 x i32>, <8 x i32>, i1", rdna3, rdna3}},

    {DType::f16,  DType::f16,  16, {"wmma.f32.16x16x16.f16.v8f32.v8f16", "<8 x float>",
                                    "<8 x half>, <8 x half>, <8 x float>", rdna4, rdna4}},
    {DType::bf16, DType::bf16, 16, {"wmma.f32.16x16x16.bf16.v8f32.v8i16", "<8 x float>",
                                    "<8 x i16>, <8 x i16>, <8 x float>", rdna4, rdna4}},
    {DType::i8,   DType::i8,   16, {"wmma.i32.16x16x16.iu8.v8i32.v2i32", "<8 x i32>",
                                    "i1, <2 x i32>, i1, <2 x i32>, <8 x i32>, i1", rdna4, rdna4}},
    {e4m3, e4m3, 16, {"wmma.f32.16x16x16.fp8.fp8.v8f32.v2i32", "<8 x float>", wmma_float8, rdna4, rdna4}},
    {e5m2, e4m3, 16, {"wmma.f32.16x16x16.bf8.fp8.v8f32.v2i32", "<8 x float>", wmma_float8, rdna4, rdna4}},
    {e4m3, e5m2, 16, {"wmma.f32.16x16x16.fp8.bf8.v8f32.v2i32", "<8 x float>", wmma_float8, rdna4, rdna4}},
    {e5m2, e5m2, 16, {"wmma.f32.16x16x16.bf8.bf8.v8f32.v2i32", "<8 x float>", wmma_float8, rdna4, rdna4}},
};
// clang-format on

}  // namespace

// A lane holds consecutive columns of one row. That is the hardware's layout turned over.
MatrixUnit MatrixInstruction::unit(int wave_size) const {
  MatrixUnit made = {.input = b,
                     .right_input = a,
                     .sum = is_float(a) ? DType::f32 : DType::i32,
                     .chains = size_of(a) == 2,
                     .threads = wave_size,
                     .rows = block_side,
                     .columns = block_side,
                     .depth = depth,
                     .max_columns = 256,
                     .layout = {.thread_bits = {{1, 0}, {2, 0}, {4, 0}, {8, 0}}}};
  TilePosition* element_bit = made.layout.element_bits;
  TilePosition* thread_bit = made.layout.thread_bits + 4;
  for (int step = 1; step < block_side; step *= 2)
    (step < made.elements() ? element_bit : thread_bit)++->column = static_cast<std::int16_t>(step);
  return made;
}

// The 8-bit intrinsics came one by one during ROCm 5. From 6 on, a comgr that knows a chip has all of that chip's.
std::vector<MatrixUnit> matrix_units_of(const Architecture& chip, int rocm_release) {
  std::vector<MatrixUnit> units;
  for (const MatrixInstruction& row : matrix_rows)
    if (row.intrinsic.is_on(chip) && (size_of(row.a) > 1 || rocm_release >= 6))
      units.push_back(row.unit(chip.wave_size));
  return units;
}

const MatrixInstruction& matrix_instruction(const Architecture& chip, const MatrixUnit& unit) {
  for (const MatrixInstruction& row : matrix_rows)
    if (row.intrinsic.is_on(chip) && row.unit(chip.wave_size) == unit) return row;
  throw_error(GpuError::Kind::compile, "it multiplies on a matrix unit that {} lacks", chip.name);
}

}  // namespace giz::hip
