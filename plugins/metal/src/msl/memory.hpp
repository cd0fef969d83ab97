// Loads, stores and atomics.
#pragma once

#include "plugins/metal/src/msl/vectors.hpp"

namespace giz::metal::msl {

/// The kernel's pointer to a row of Program::memories.
[[nodiscard]] std::string memory_name(ir::Id memory);
/// Such as "device const float*".
[[nodiscard]] std::string pointer_type(const ir::Memory& memory, std::string_view pointee);

/// The elements from one index on.
class Place {
 public:
  Place(const ir::Program& program, ir::Id memory, std::string index)
      : memory_(program.memories[memory]), name_(memory_name(memory)), index_(std::move(index)) {}

  [[nodiscard]] DType dtype() const { return memory_.dtype; }
  /// An expression that can be read or assigned.
  [[nodiscard]] std::string element(std::int64_t step) const;
  /// The address of that element, as a pointer to another type of at most 16 bytes.
  [[nodiscard]] std::string pointer_to(std::string_view pointee, std::int64_t step) const;

 private:
  const ir::Memory& memory_;
  std::string name_, index_;
};

[[nodiscard]] Elements print_load(Body& body, const ir::Instruction& instruction);
void print_store(Body& body, const ir::Instruction& instruction);
[[nodiscard]] Elements print_atomic(Body& body, const ir::Instruction& instruction);

}  // namespace giz::metal::msl
