// The state that the parts of the PTX printer share: the text so far, and the registers that hold each value.
#pragma once

#include <giz/ir/program.hpp>
#include <optional>
#include <string>
#include <vector>

#include "codegen/src/ir/constants.hpp"
#include "codegen/src/support/text.hpp"
#include "plugins/cuda/src/ptx/architectures.hpp"

namespace giz::cuda::ptx {

using Register = std::string;

/// A value's registers. A boolean takes a predicate, and an i64 or f64 a 64-bit register. All else lies in 32-bit words
/// as it would in memory, so narrow elements share one; bits past the last element are undefined.
using Registers = std::vector<Register>;

/// Where one narrow element lies.
struct Place {
  Register word;
  int byte = 0;
};

class Emitter {
 public:
  Emitter(const ir::Program& program, const Dialect& dialect);

  [[nodiscard]] const ir::Program& program() const { return program_; }
  [[nodiscard]] const Dialect& dialect() const { return dialect_; }

  /// Adds one line.
  template <class... Args>
  void emit(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
    body_ += "  ";
    append_formatted<Args...>(body_, pattern, arguments...);
    body_ += '\n';
  }
  /// Adds "instruction result, operands;" for a new result of that dtype.
  template <class... Args>
  Register compute(DType dtype, std::string_view instruction, const Args&... operands) {
    Register result = fresh(dtype);
    append_formatted(body_, "  {} {}", instruction, result);
    (append_formatted(body_, ", {}", operands), ...);
    body_ += ";\n";
    return result;
  }
  template <class... Args>
  Register word(std::string_view instruction, const Args&... operands) {
    return compute(DType::u32, instruction, operands...);
  }
  template <class... Args>
  Register test(std::string_view instruction, const Args&... operands) {
    return compute(DType::boolean, instruction, operands...);
  }

  [[nodiscard]] Register fresh(DType dtype);
  [[nodiscard]] Register fresh_half() { return formatted("%h{}", halves_++); }
  [[nodiscard]] std::string fresh_label() { return formatted("$L{}", labels_++); }
  void place_label(std::string_view label) { append_formatted(body_, "{}:\n", label); }
  /// New registers with the same contents.
  [[nodiscard]] Registers copy(DType dtype, const Registers& from);

  void define(Registers registers) { values_.push_back(std::move(registers)); }
  [[nodiscard]] const Registers& registers(ir::Id value) const { return values_[value]; }
  [[nodiscard]] const Register& single(ir::Id value) const { return values_[value].front(); }
  [[nodiscard]] std::optional<std::int64_t> constant_bits(ir::Id value) const {
    return ir::constant_of(program_, value);
  }

  [[nodiscard]] Place place(ir::Id value, int element) const;
  /// A register whose low bits are that element.
  [[nodiscard]] Register element(ir::Id value, int element);
  /// A value's registers, from its elements.
  [[nodiscard]] Registers assemble(DType dtype, const std::vector<Place>& elements);

  /// The address in workgroup memory of a byte of `memory`, before any swizzle.
  [[nodiscard]] Register linear_address(const ir::Memory& memory, ir::Id index, std::int64_t element_bytes);
  /// The operand, "[...]", for the byte that lies `constant` after a linear address, which may start a swizzled row.
  [[nodiscard]] std::string shared_operand(const ir::Memory& memory, const Register& linear, std::int64_t constant,
                                           bool starts_row = false);

  /// The register declarations and all that was emitted.
  [[nodiscard]] std::string body() const;

 private:
  const ir::Program& program_;
  Dialect dialect_;
  std::string body_;
  std::vector<Registers> values_;
  int predicates_ = 0, halves_ = 0, words_ = 0, longs_ = 0, labels_ = 0;
};

// Registers that the prologue fills.
inline constexpr std::string_view shared_base = "%shared", subgroup_index = "%subgroup";
[[nodiscard]] inline Register buffer_address(const ir::Memory& memory) {
  return formatted("%buffer{}", memory.parameter);
}
[[nodiscard]] inline Register map_address(ir::Id view) { return formatted("%map{}", view); }

/// "s32", "u32", "s64", "f32" or "f64".
[[nodiscard]] std::string_view number_type(DType dtype);
/// "pred", "b32" or "b64": the kind of register.
[[nodiscard]] std::string_view register_type(DType dtype);
[[nodiscard]] inline std::string_view float8_type(DType dtype) { return dtype == DType::f8_e4m3 ? "e4m3" : "e5m2"; }
/// "{a, b, c}", of `count` registers from `first`.
[[nodiscard]] std::string braced(const Registers& registers, std::size_t first, std::size_t count);

// Each part prints one instruction of its kind, and gives the registers of its result.
[[nodiscard]] Registers print_arithmetic(Emitter& out, const ir::Instruction& instruction);
[[nodiscard]] Registers print_rearrangement(Emitter& out, const ir::Instruction& instruction);
[[nodiscard]] Registers print_memory_access(Emitter& out, const ir::Instruction& instruction);
void print_product(Emitter& out, const ir::Instruction& instruction);
void print_async(Emitter& out, const ir::Instruction& instruction);
/// Readies the arrival barriers and tensor maps, before the first instruction.
void print_async_prologue(Emitter& out);

}  // namespace giz::cuda::ptx
