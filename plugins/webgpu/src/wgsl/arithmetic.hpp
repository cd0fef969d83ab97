// WGSL for the operations that work element by element.
//
// WGSL lets a compiler reorder and fuse float arithmetic, and assume that no value is NaN or infinite. The math library
// relies on each rounding. So a result that must stay as written has its bits xored with `zero`, an argument of the
// kernel, and no compiler can see through that.
#pragma once

#include <vector>

#include "codegen/src/source/body.hpp"
#include "codegen/src/source/library.hpp"

namespace giz::webgpu::wgsl {

[[nodiscard]] std::span<const source::Spelling> spellings();
[[nodiscard]] std::span<const source::Function> library();
[[nodiscard]] std::string constant(DType dtype, std::uint64_t bits);

/// The patterns that depend on an instruction's operands or users.
class SpecialPatterns {
 public:
  explicit SpecialPatterns(const ir::Program& program);
  /// For the instruction that is being printed. Empty if it has none.
  [[nodiscard]] std::string_view find(const source::Body& body, const ir::Instruction& instruction) const;

 private:
  /// The values that a compiler could merge with the sum that takes them.
  std::vector<bool> is_summed_;
};

}  // namespace giz::webgpu::wgsl
