// Printing branches, loops and variables for lanes that may part.
#pragma once

#include <map>

#include "plugins/cpu/src/print/subgroup.hpp"

namespace giz::cpu {

/// A uniform block is a plain branch or loop. A divergent one runs under a mask, and only while a lane is left in it.
class ControlFlow {
 public:
  explicit ControlFlow(Subgroup& subgroup) : subgroup_(subgroup), out_(subgroup.out) {}

  void begin_if(ir::Id id);
  void begin_else();
  void end_if();
  void begin_loop(ir::Id id);
  void end_loop();
  void begin_while(ir::Id id);
  void test_while(ir::Id id);
  void end_while();

  void declare_variable(ir::Id id);
  Parts get(ir::Id id);
  void set(ir::Id id);

 private:
  struct Block {
    ir::Id opening = ir::no_id;
    llvm_ir::Label head = {}, exit = {};
    std::optional<Cell> mask = {};       // The lanes inside a divergent block.
    std::optional<Cell> else_mask = {};  // Those that wait for its `else`.
    Cell counter = {};
  };

  Cell make_cell(const Block& block, const Parts& initial);
  void open_loop(Block block);
  void stay_if(const Value& condition);
  void close(const llvm_ir::Label& next);

  Subgroup& subgroup_;
  llvm_ir::Writer& out_;
  std::vector<Block> blocks_;
  std::map<ir::Id, Cell> variables_;
};

}  // namespace giz::cpu
