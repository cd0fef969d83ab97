// Printing multiply_in_memory. Sums that nothing else in a loop touches stay in registers until it ends.
#pragma once

#include <map>

#include "plugins/cpu/src/print/memory_access.hpp"
#include "plugins/cpu/src/print/sum_registers.hpp"

namespace giz::cpu {

class MemoryProducts {
 public:
  MemoryProducts(Subgroup& subgroup, const Architecture& architecture, MemoryAccess& memory);

  // Around all of the kernel's workgroups.
  void begin_kernel();
  void end_kernel();
  // Before a loop_begin, and after a loop_end.
  void enter_loop(ir::Id begin);
  void leave_loop(ir::Id end);
  void multiply(ir::Id id);

 private:
  using Body = std::function<void()>;
  /// One multiply's sums.
  struct Held {
    ir::Id multiply;
    std::unique_ptr<SumRegisters> registers;
    /// Whether the registers have them yet.
    Cell is_loaded;
  };

  [[nodiscard]] bool keeps_sums(ir::Id multiply, ir::Id begin, ir::Id end) const;
  [[nodiscard]] const ir::Product& product_of(ir::Id multiply) const;
  WordRows rows_of(ir::Id memory, ir::Id index, std::int64_t pitch);
  WordRows sums_of(ir::Id multiply);
  void hold(ir::Id multiply);
  void release();
  void when(const Value& condition, const Body& then, const Body& otherwise = {});

  Subgroup& subgroup_;
  llvm_ir::Writer& out_;
  const ir::Program& program_;
  const Architecture& architecture_;
  MemoryAccess& memory_;
  std::map<ir::Id, ir::Id> kept_;  // The multiply, by both ends of a loop that keeps its sums.
  std::optional<Held> held_;
  std::optional<Value> earlier_tiles_;
};

}  // namespace giz::cpu
