// What the parts of the printer share: the text so far, and the LLVM value of each instruction.
#pragma once

#include <giz/ir/program.hpp>

#include <map>
#include <vector>

#include "plugins/hip/src/print/intrinsics.hpp"

namespace giz::hip::print {

using llvm_ir::constant_i32;
using llvm_ir::Type;
using llvm_ir::Value;

inline constexpr Type i32 = {DType::i32}, f32 = {DType::f32};
inline constexpr Type global_pointer = llvm_ir::pointer_in(1), lds_pointer = llvm_ir::pointer_in(3),
                      private_pointer = llvm_ir::pointer_in(5);

/// The size of the zeros that a kernel may load in place of what it must not touch.
inline constexpr int zero_bytes = 16;

/// A variable in pieces of one type, each of which LLVM turns into registers of its own.
struct Variable {
  Type piece;
  /// Each run of this many pieces is stored turned over: their element 0s are the first elements of the value, and so
  /// on.
  int interleaved = 1;
  /// The pieces hold the f32 value times this power of two.
  float scale = 1;
  std::vector<Value> addresses = {};
};

class Emitter : public llvm_ir::Writer {
 public:
  Emitter(const ir::Program& program, Architecture chip) : program_(program), chip_(std::move(chip)) {
    for (const ir::Instruction& instruction : program.instructions) {
      const ir::Table<ir::Id> operands = program.operands_of(instruction);
      if (instruction.op == ir::Op::tile_multiply) products_[operands[1]].push_back(operands[0]);
    }
  }

  [[nodiscard]] const ir::Program& program() const { return program_; }
  [[nodiscard]] const Architecture& chip() const { return chip_; }

  /// Gives the next instruction its value.
  void define(Value value) { values_.push_back(std::move(value)); }
  [[nodiscard]] const Value& value(ir::Id instruction) const { return values_[instruction]; }
  [[nodiscard]] Variable& variable(ir::Id instruction) { return variables_[instruction]; }
  /// The rows of the products that add to a variable.
  [[nodiscard]] List<ir::Id> products_into(ir::Id variable) const {
    const auto found = products_.find(variable);
    return found == products_.end() ? List<ir::Id>() : List<ir::Id>(found->second);
  }

  Value amdgcn(const Intrinsic& which, std::optional<Type> result, List<Value> arguments = {}) {
    return call_intrinsic(*this, chip_, which, result, arguments);
  }
  Value thread() { return amdgcn(intrinsics::thread_x, i32); }
  Value lane() { return binary("and", thread(), chip_.wave_size - 1); }
  /// The word that the lane `source` of this wave holds.
  Value from_lane(const Value& word, const Value& source) {
    const Value byte = binary("shl", binary("and", source, chip_.wave_size - 1), 2);
    return amdgcn(intrinsics::read_lane, word.type, {byte, word});
  }

  /// Has the value worked out by here. LLVM would move that past later branches to where it is used, and keep all of
  /// its operands in registers until then.
  void settle(const Value& value) { emit(R"(call void asm sideeffect "", "v"({}))", value.typed()); }

  Value zeros() {
    has_zeros_ = true;
    return {global_pointer, "@zeros"};
  }
  [[nodiscard]] bool has_zeros() const { return has_zeros_; }

 private:
  const ir::Program& program_;
  Architecture chip_;
  std::vector<Value> values_;
  std::map<ir::Id, Variable> variables_;
  std::map<ir::Id, std::vector<ir::Id>> products_;
  bool has_zeros_ = false;
};

// The parts of the printer. Each gives the instruction's result, if it has one.
Value print_arithmetic(Emitter& out, const ir::Instruction& instruction);
Value print_memory_access(Emitter& out, const ir::Instruction& instruction);
void print_product(Emitter& out, const ir::Instruction& instruction);
/// How a variable is best kept, with no addresses yet.
[[nodiscard]] Variable plan_variable(const Emitter& out, ir::Id variable);

/// The address in workgroup memory of byte `byte + constant` of `memory`, after its swizzle.
[[nodiscard]] Value lds_address(Emitter& out, const ir::Memory& memory, const Value& byte, std::int64_t constant);

/// The names of what the kernel's heading declares.
inline constexpr std::string_view lds_name = "@workgroup_memory";
[[nodiscard]] inline Value buffer_parameter(ir::Id position) {
  return {global_pointer, formatted("%buffer{}", position)};
}

}  // namespace giz::hip::print
