// Printing loads, stores and atomics for all lanes of a subgroup.
#pragma once

#include "plugins/cpu/src/print/masked_moves.hpp"

namespace giz::cpu {

class MemoryAccess {
 public:
  /// `memories` has the address of each of the program's memories.
  MemoryAccess(Subgroup& subgroup, const Architecture& architecture, std::vector<Value> memories);

  /// For load and load_if.
  Parts load(ir::Id id);
  /// For store and store_if.
  void store(ir::Id id);
  void prefetch(ir::Id id);
  Parts atomic(ir::Id id);
  /// That of lane 0's element.
  Value first_address(ir::Id memory, ir::Id index);

 private:
  // The operands of a load or a store.
  struct Access {
    ir::Id memory, index;
    ir::Id data;  // What is stored, or what a load gives where `when` is false; may be no_id.
    ir::Id when;  // May be no_id.
    ir::Type type;
  };
  // The same, for lanes that differ. Narrow elements may have been joined into words.
  struct Spread {
    Parts data;
    std::vector<Mask> masks;  // One for each part.
  };

  [[nodiscard]] Access decode(ir::Id id) const;
  [[nodiscard]] bool is_uniform(ir::Id operand) const;
  [[nodiscard]] bool is_one_place(const Access& access) const;
  Mask uniform_condition(const Access& access);
  Spread spread(const Access& access);
  Value lane_addresses(const Access& access, const Spread& lanes, std::size_t part);
  Parts by_layout(const Access& access, const Spread& lanes, const std::function<Parts(const Value&)>& as_run,
                  const Arm& as_scattered);
  Mask run_mask(const Spread& lanes);
  Value update(const ir::Instruction& instruction, ir::Id memory, const Value& index, const Parts& operands);

  Subgroup& subgroup_;
  llvm_ir::Writer& out_;
  MaskedMoves moves_;
  std::vector<Value> memories_;
};

}  // namespace giz::cpu
