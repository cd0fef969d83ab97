// Printing dot_bytes with the processor's own instructions.
#pragma once

#include <map>

#include "plugins/cpu/src/architecture.hpp"
#include "plugins/cpu/src/print/subgroup.hpp"

namespace giz::cpu {

class DotPrinter {
 public:
  DotPrinter(Subgroup& subgroup, const Architecture& architecture)
      : subgroup_(subgroup), out_(subgroup.out), architecture_(architecture) {}

  Parts print(ir::Id id);

 private:
  /// Whole vector registers of i32.
  using Registers = std::vector<Value>;

  /// Products that are still sums of 16 bits. Bytes of over 7 bits would overflow those, and so go as two digits.
  struct Chain {
    Registers start = {};
    /// The sums for the low digits, and for any high ones.
    Registers low = {}, high = {};
    /// The greatest digits so far, added up.
    int load = 0;
  };

  Registers registers_of(ir::Id user, int operand);
  Parts parts_of(const Registers& registers, const Parts& like);
  Registers by_quads(ir::Id id);
  Value on_arm(std::string_view instruction, const Value& sums, const Value& left, const Value& right);
  Registers by_pairs(ir::Id id);
  void add_pairs(Registers& sums, std::size_t at, const Value& digits, const Value& bytes);
  Value widen(const Value& pairs, int factor);
  [[nodiscard]] Type filled_with(DType dtype) const;

  Subgroup& subgroup_;
  llvm_ir::Writer& out_;
  const Architecture& architecture_;
  std::map<ir::Id, Chain> chains_;
};

}  // namespace giz::cpu
