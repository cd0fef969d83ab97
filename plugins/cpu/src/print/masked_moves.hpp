// Moving one LLVM vector to or from memory under a mask, in the way that suits the processor.
#pragma once

#include <functional>

#include "plugins/cpu/src/architecture.hpp"
#include "plugins/cpu/src/print/subgroup.hpp"

namespace giz::cpu {

/// Prints one side of a branch, and gives its results.
using Arm = std::function<Parts()>;

/// Prints `condition ? then() : otherwise()`. Both give the same number of parts, which may be none.
Parts either(llvm_ir::Writer& out, const Value& condition, const Arm& then, const Arm& otherwise,
             llvm_ir::Writer::Odds odds = llvm_ir::Writer::Odds::unknown);

/// `address` is one pointer to consecutive elements, or one for each element. A mask has one boolean for them all, or
/// one for each.
class MaskedMoves {
 public:
  MaskedMoves(Subgroup& subgroup, const Architecture& architecture)
      : subgroup_(subgroup), out_(subgroup.out), architecture_(architecture) {}

  /// Gives `fallback`'s elements where the mask is false.
  Value load(const Value& address, const Mask& mask, const Value& fallback);
  void store(const Value& address, const Mask& mask, const Value& value);
  /// Whether one instruction moves consecutive elements of this dtype under a mask.
  [[nodiscard]] bool has_masked_runs(DType dtype) const { return size_of(dtype) >= architecture_.least_masked_bytes; }

 private:
  enum class Direction : std::uint8_t { load, store };
  Parts move(Direction direction, const Value& address, const Mask& mask, const Value& data);
  static Parts call_intrinsic(llvm_ir::Writer& out, Direction direction, const Value& address, const Value& mask,
                              const Value& data);
  Parts call_outlined(Direction direction, const Value& address, const Value& mask, const Value& data);

  Subgroup& subgroup_;
  llvm_ir::Writer& out_;
  const Architecture& architecture_;
};

}  // namespace giz::cpu
