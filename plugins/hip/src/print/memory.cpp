// Loads, stores and atomics.
#include <algorithm>

#include "codegen/src/ir/constants.hpp"
#include "codegen/src/ir/split_index.hpp"
#include "codegen/src/llvm/atomics.hpp"
#include "plugins/hip/src/print/emitter.hpp"

namespace giz::hip::print {
namespace {

using ir::Op;
using llvm_ir::Label;

/// The address of one indexed element, and of the bytes after it.
class Address {
 public:
  Address(Emitter& out, ir::Id memory, ir::Id index) : out_(out), memory_(out.program().memories[memory]) {
    const ir::SplitIndex parts = ir::split_index(out.program(), index);
    const std::int64_t size = size_of(memory_.dtype);
    const Value first = out.resize(out.value(parts.value), memory_.is_buffer() ? DType::i64 : DType::i32);
    base_ = memory_.is_buffer() ? out.offset(buffer_parameter(memory_.parameter), memory_.dtype, first)
                                : out.binary("mul", first, size);
    constant_ = parts.constant * size;
  }

  [[nodiscard]] const ir::Memory& memory() const { return memory_; }
  [[nodiscard]] Value pointer(std::int64_t byte = 0) const {
    if (!memory_.is_buffer()) return lds_address(out_, memory_, base_, constant_ + byte);
    return constant_ + byte == 0 ? base_ : out_.offset(base_, DType::u8, constant_i32(constant_ + byte));
  }

 private:
  Emitter& out_;
  const ir::Memory& memory_;
  Value base_;  // A pointer into a buffer, or a byte of workgroup memory.
  std::int64_t constant_ = 0;
};

/// A load or store, cut into the pieces that lie together in memory and share a condition.
class Transfer {
 public:
  Transfer(Emitter& out, const ir::Instruction& instruction, ir::Type moved)
      : out_(out),
        operands_(out.program().operands_of(instruction)),
        address_(out, operands_[0], operands_[1]),
        type_(llvm_ir::type_of(moved)),
        guard_(operands_.size() == 4 ? std::optional(guard_of(operands_[3])) : std::nullopt),
        alignment_(has_one_guard() ? instruction.immediate : size_of(moved.dtype)) {
    const bool is_whole = has_one_guard() && address_.memory().swizzle == 0;
    piece_ = type_.times(is_whole ? type_.count : static_cast<int>(alignment_ / size_of(moved.dtype)));
    // LLVM gives each narrow element that crosses a branch a register of its own.
    const int bits = piece_.count * piece_.element_bits();
    carrier_ = piece_.element_bits() < 32 && alignment_ >= 4 ? Type{DType::u32, bits / 32} : piece_;
  }

  [[nodiscard]] Value load() {
    std::vector<Value> pieces;
    for (int first = 0; first < type_.count; first += piece_.count) {
      const auto read = [&] { return out_.load(carrier_, pointer(first), alignment_); };
      if (!guard_) {
        pieces.push_back(read());
        continue;
      }
      const Value fallback = given(first);
      const Label before = out_.current_block();
      Value loaded;
      const Label loading = guarded(first, [&] { loaded = read(); });
      pieces.push_back(out_.phi(loaded, loading, fallback, before));
    }
    return out_.bitcast(out_.concatenate(pieces), type_);
  }

  /// For a load whose fallback is zeros. With no branch, several such loads can be under way before the first is used.
  [[nodiscard]] Value load_or_zeros() {
    if (!has_one_guard()) return load();
    const Value source = out_.select(*guard_, pointer(0), out_.zeros());
    return out_.bitcast(out_.load(carrier_, source, alignment_), type_);
  }

  void store() {
    for (int first = 0; first < type_.count; first += piece_.count) {
      const auto write = [&] { out_.store(given(first), pointer(first), alignment_); };
      guard_ ? static_cast<void>(guarded(first, write)) : write();
    }
  }

 private:
  [[nodiscard]] Value guard_of(ir::Id condition) const {
    return out_.value(ir::without_splat(out_.program(), condition));
  }
  [[nodiscard]] bool has_one_guard() const { return !guard_ || guard_->type.count == 1; }
  [[nodiscard]] Value pointer(int first) const { return address_.pointer(first * size_of(type_.dtype)); }
  /// A piece of the stored value, or of a load's fallback.
  [[nodiscard]] Value given(int first) const {
    return out_.bitcast(out_.slice(out_.value(operands_[2]), first, piece_.count), carrier_);
  }

  /// Prints `access` under the condition of the piece, in the block that it returns.
  template <class F>
  Label guarded(int first, F access) {
    Label inside = out_.label("access");
    const Label after = out_.label("accessed");
    out_.branch(out_.extract(*guard_, constant_i32(first)), inside, after);
    out_.begin(inside);
    access();
    out_.continue_at(after);
    return inside;
  }

  Emitter& out_;
  ir::Table<ir::Id> operands_;
  Address address_;
  Type type_;
  std::optional<Value> guard_;
  std::int64_t alignment_;
  Type piece_, carrier_;
};

/// Whether this load_if copies a buffer's bytes, or zeros, to workgroup memory.
bool is_copy(const ir::Program& program, const ir::Instruction& load) {
  const ir::Table<ir::Id> in = program.operands_of(load);
  const auto stores_it = [&](const ir::Instruction& later) {
    const ir::Table<ir::Id> stored = program.operands_of(later);
    return later.op == Op::store && !program.memories[stored[0]].is_buffer() &&
           &program.instructions[stored[2]] == &load;
  };
  return program.memories[in[0]].is_buffer() && load.type.bytes() <= zero_bytes &&
         ir::constant_of(program, in[2]) == 0 && std::any_of(&load, program.instructions.end(), stores_it);
}

Value print_atomic(Emitter& out, const ir::Instruction& instruction) {
  const ir::Table<ir::Id> operands = out.program().operands_of(instruction);
  const Address address(out, operands[0], operands[1]);
  std::vector<Value> values;
  for (std::size_t at = 2; at < operands.size(); ++at) values.push_back(out.value(operands[at]));
  return llvm_ir::atomic(out, instruction, address.pointer(), values,
                         address.memory().is_buffer() ? "agent" : "workgroup");
}

}  // namespace

// The swizzle xors address bits 4 and up with bits 7 and up, and so repeats every 8 rows. What lies beyond that is
// added last, where the instruction's own offset can hold it.
Value lds_address(Emitter& out, const ir::Memory& memory, const Value& byte, std::int64_t constant) {
  const std::int64_t within = memory.swizzle == 0 ? 0 : constant % (8 * memory.swizzle);
  Value place = within == 0 ? byte : out.binary("add", byte, within);
  if (memory.swizzle != 0)
    place = out.binary("xor", place, out.binary("and", out.binary("lshr", place, 3), memory.swizzle - 16));
  const Value pointer = out.offset({lds_pointer, std::string(lds_name)}, DType::u8, place);
  return out.offset(pointer, DType::u8, constant_i32(memory.offset + constant - within));
}

Value print_memory_access(Emitter& out, const ir::Instruction& instruction) {
  switch (instruction.op) {
    case Op::load: return Transfer(out, instruction, instruction.type).load();
    case Op::load_if: {
      Transfer transfer(out, instruction, instruction.type);
      return is_copy(out.program(), instruction) ? transfer.load_or_zeros() : transfer.load();
    }
    case Op::store:
    case Op::store_if:
      Transfer(out, instruction, out.program().type_of(out.program().operands_of(instruction)[2])).store();
      return {};
    default: return print_atomic(out, instruction);
  }
}

}  // namespace giz::hip::print
