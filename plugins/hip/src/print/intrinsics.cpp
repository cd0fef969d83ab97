#include "plugins/hip/src/print/intrinsics.hpp"

#include <vector>

#include "codegen/src/support/fail.hpp"

namespace giz::hip {
namespace {

struct MatrixRow {
  DType input;
  Intrinsic intrinsic;
};

// clang-format off
constexpr MatrixRow matrix_rows[] = {
    {DType::f16,  {"mfma.f32.16x16x16f16", "<4 x float>",
                   "<4 x half>, <4 x half>, <4 x float>, i32, i32, i32", MatrixCore::mfma}},
    {DType::bf16, {"mfma.f32.16x16x16bf16.1k", "<4 x float>",
                   "<4 x i16>, <4 x i16>, <4 x float>, i32, i32, i32", MatrixCore::mfma}},
    {DType::f16,  {"wmma.f32.16x16x16.f16.v8f32.v16f16", "<8 x float>",
                   "<16 x half>, <16 x half>, <8 x float>", MatrixCore::wmma_gfx11}},
    {DType::bf16, {"wmma.f32.16x16x16.bf16.v8f32.v16i16", "<8 x float>",
                   "<16 x i16>, <16 x i16>, <8 x float>", MatrixCore::wmma_gfx11}},
    {DType::f16,  {"wmma.f32.16x16x16.f16.v8f32.v8f16", "<8 x float>",
                   "<8 x half>, <8 x half>, <8 x float>", MatrixCore::wmma_gfx12}},
    {DType::bf16, {"wmma.f32.16x16x16.bf16.v8f32.v8i16", "<8 x float>",
                   "<8 x i16>, <8 x i16>, <8 x float>", MatrixCore::wmma_gfx12}},
};
// clang-format on

}  // namespace

const Intrinsic& matrix_intrinsic(MatrixCore core, DType input) {
  for (const MatrixRow& row : matrix_rows)
    if (row.input == input && row.intrinsic.needs == core) return row.intrinsic;
  throw_error(GpuError::Kind::compile, "the chip has no matrix instruction for {}", name_of(input));
}

llvm_ir::Value call_intrinsic(llvm_ir::Writer& out, const Architecture& chip, const Intrinsic& intrinsic,
                              std::optional<llvm_ir::Type> result, List<llvm_ir::Value> arguments) {
  const std::string function = formatted("llvm.amdgcn.{}", intrinsic.name);
  if (intrinsic.needs != MatrixCore::none && intrinsic.needs != chip.matrix_core)
    throw_error(GpuError::Kind::compile, "{} lacks {}", chip.name, function);

  std::vector<std::string> types;
  for (const llvm_ir::Value& argument : arguments) types.push_back(argument.type.text());
  const std::string given = joined(types), returned = result ? result->text() : "void";
  if (given != intrinsic.parameters || returned != intrinsic.result)
    throw_error(GpuError::Kind::compile, "{} is {} ({}), but was called as {} ({})", function, intrinsic.result,
                intrinsic.parameters, returned, given);
  return out.call(result, function, arguments);
}

}  // namespace giz::hip
