// The amdgcn intrinsics that the printer may call, and the chips that have each.
//
// comgr aborts the process on an intrinsic that the chip lacks, and may miscompile one with a wrong operand. Nothing
// is printed that does not match a row here or in matrix_instructions.cpp.
#pragma once

#include <string_view>

#include "codegen/src/llvm/writer.hpp"
#include "plugins/hip/src/architectures.hpp"

namespace giz::hip {

struct Intrinsic {
  /// After "llvm.amdgcn.".
  std::string_view name;
  /// As LLVM writes them.
  std::string_view result, parameters;
  /// The generations that have it.
  MatrixCore first = MatrixCore::none, last = MatrixCore::rdna4;

  [[nodiscard]] bool is_on(const Architecture& chip) const {
    return chip.matrix_core >= first && chip.matrix_core <= last;
  }
};

namespace intrinsics {
inline constexpr Intrinsic thread_x = {"workitem.id.x", "i32", ""};
inline constexpr Intrinsic block_x = {"workgroup.id.x", "i32", ""};
inline constexpr Intrinsic block_y = {"workgroup.id.y", "i32", ""};
inline constexpr Intrinsic barrier = {"s.barrier", "void", ""};
/// (4 x the source lane, this lane's word).
inline constexpr Intrinsic read_lane = {"ds.bpermute", "i32", "i32, i32"};
// These are right to one unit in the last place, and count subnormals as zero.
inline constexpr Intrinsic exp2 = {"exp2.f32", "float", "float"};
inline constexpr Intrinsic log2 = {"log.f32", "float", "float"};
inline constexpr Intrinsic reciprocal = {"rcp.f32", "float", "float"};
inline constexpr Intrinsic rsqrt = {"rsq.f32", "float", "float"};
inline constexpr Intrinsic sqrt = {"sqrt.f32", "float", "float"};
}  // namespace intrinsics

/// Prints the call. A `compile` error unless the chip has the intrinsic and the types are its own.
llvm_ir::Value call_intrinsic(llvm_ir::Writer& out, const Architecture& chip, const Intrinsic& intrinsic,
                              std::optional<llvm_ir::Type> result, List<llvm_ir::Value> arguments);

}  // namespace giz::hip
