// The rules that every program keeps. Printers and the interpreter rely on them and check nothing themselves.
#pragma once

#include <giz/ir/program.hpp>

#include <optional>
#include <string>
#include <vector>

namespace giz::ir {

/// What is wrong, or nothing.
using Problem = std::optional<std::string>;

/// Whether tile_multiply can drive the unit. A plugin may describe others.
[[nodiscard]] bool is_usable(const MatrixUnit& unit);
/// Whether multiply_in_memory can.
[[nodiscard]] bool is_memory_unit(const MatrixUnit& unit);

[[nodiscard]] Problem check_memory(const Memory& memory);
[[nodiscard]] Problem check_view(const Program& program, const TiledView& view);
[[nodiscard]] Problem check_product(const Program& program, const Product& product);
/// The types and immediate of one instruction, whose operands exist.
[[nodiscard]] Problem check_types(const Program& program, const Instruction& instruction);

/// Checks instructions in order, so that the builder can refuse one as it is written.
class Verifier {
 public:
  /// Takes in the instruction after the last one that it accepted. A refused one changes nothing.
  [[nodiscard]] Problem accept(const Program& program);
  /// The instruction that opened the innermost open block, if there is one.
  [[nodiscard]] std::optional<Id> open_block() const;

 private:
  struct Block {
    Id opener;
    Id scope;
    bool divided = false;  // By its if_else or while_test.
  };

  [[nodiscard]] Problem check_operands(const Program& program, const Instruction& instruction) const;
  [[nodiscard]] Problem check_place(const Program& program, const Instruction& instruction) const;
  void enter(const Instruction& instruction);

  std::vector<Block> blocks_;
  std::vector<Id> scope_of_;                  // For each instruction.
  std::vector<bool> scope_is_open_ = {true};  // Scope 0 is the whole kernel.
  std::int64_t barrier_group_ = 0;
  bool awaited_grid_ = false, may_have_exited_ = false;
};

/// Checks a whole program. Throws a usage error with the author's line.
void verify(const Program& program);

}  // namespace giz::ir
