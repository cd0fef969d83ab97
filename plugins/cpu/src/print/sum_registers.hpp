// The registers in which a memory unit keeps its sums, and the instructions that multiply into them.
#pragma once

#include <memory>

#include "plugins/cpu/src/architecture.hpp"
#include "plugins/cpu/src/print/subgroup.hpp"

namespace giz::cpu {

/// Rows of 32-bit words in memory.
struct WordRows {
  Value address;
  std::int64_t pitch_bytes = 0;

  [[nodiscard]] Value at(llvm_ir::Writer& out, int row, int word) const {
    return out.offset(address, DType::u8, llvm_ir::constant({DType::i64}, row * pitch_bytes + std::int64_t{4} * word));
  }
};

/// For the sums of one product.
class SumRegisters {
 public:
  [[nodiscard]] static std::unique_ptr<SumRegisters> make(llvm_ir::Writer& out, const Architecture& architecture,
                                                          const ir::Product& product);
  virtual ~SumRegisters() = default;

  virtual void clear() = 0;
  virtual void load(const WordRows& sums) = 0;
  virtual void multiply(const WordRows& left, const WordRows& right) = 0;
  virtual void store(const WordRows& sums) = 0;
};

/// Makes each of AMX's tiles 16 rows of 64 bytes. It gives the address of the shapes that the thread had before.
[[nodiscard]] Value configure_tiles(llvm_ir::Writer& out);
/// Other libraries set a thread's shapes only once. If it had none this releases the tiles, which then cost the system
/// nothing to switch.
void restore_tiles(llvm_ir::Writer& out, const Value& earlier);

}  // namespace giz::cpu
