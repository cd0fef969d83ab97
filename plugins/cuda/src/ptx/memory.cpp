// Loads, stores, atomics and asynchronous copies.
#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/src/ir/split_index.hpp"
#include "plugins/cuda/src/ptx/emitter.hpp"

namespace giz::cuda::ptx {
namespace {

using ir::Op;

/// A power of two, up to 128, that divides an index whatever its value.
std::int64_t known_factor(const ir::Program& program, ir::Id index, int depth = 8) {
  constexpr std::int64_t largest = 128;
  const ir::Instruction& source = program.instructions[index];
  if (source.op == Op::constant) return std::gcd(source.immediate % largest, largest);
  if (depth == 0 || (source.op != Op::add && source.op != Op::mul)) return 1;
  const ir::Table<ir::Id> terms = program.operands_of(source);
  const std::int64_t a = known_factor(program, terms[0], depth - 1), b = known_factor(program, terms[1], depth - 1);
  return source.op == Op::add ? std::min(a, b) : std::min(a * b, largest);
}

/// The address of one indexed element, and of the bytes after it.
class Address {
 public:
  Address(Emitter& out, ir::Id memory, ir::Id index) : out_(out), memory_(out.program().memories[memory]) {
    const ir::SplitIndex parts = ir::split_index(out.program(), index);
    const std::int64_t size = size_of(memory_.dtype);
    base_ = memory_.is_buffer() ? in_buffer(parts.value, size) : out.linear_address(memory_, parts.value, size);
    constant_ = parts.constant * size;
    starts_row_ = memory_.swizzle != 0 && known_factor(out.program(), parts.value) * size % memory_.swizzle == 0;
  }

  [[nodiscard]] std::string_view space() const { return memory_.is_buffer() ? "global" : "shared"; }
  [[nodiscard]] std::string operand(std::int64_t byte = 0) const {
    return memory_.is_buffer() ? formatted("[{}+{}]", base_, constant_ + byte)
                               : out_.shared_operand(memory_, base_, constant_ + byte, starts_row_);
  }

 private:
  [[nodiscard]] Register in_buffer(ir::Id index, std::int64_t size) const {
    const DType dtype = out_.program().type_of(index).dtype;
    if (dtype != DType::i64) {
      return out_.compute(DType::i64, formatted("mad.wide.{}", number_type(dtype)), out_.single(index), size,
                          buffer_address(memory_));
    }
    // The assembler makes two instructions of these, and up to five of a 64-bit mad.
    const Register bytes =
        out_.compute(dtype, "shl.b64", out_.single(index), std::countr_zero(static_cast<std::uint64_t>(size)));
    return out_.compute(dtype, "add.s64", bytes, buffer_address(memory_));
  }

  Emitter& out_;
  const ir::Memory& memory_;
  Register base_;
  std::int64_t constant_ = 0;
  bool starts_row_ = false;
};

/// A load or store, cut into the pieces that single instructions move.
class Transfer {
 public:
  Transfer(Emitter& out, const ir::Instruction& instruction, ir::Type moved)
      : out_(out),
        operands_(out.program().operands_of(instruction)),
        address_(out, operands_[0], operands_[1]),
        type_(moved) {
    if (operands_.size() == 4) guards_ = out.registers(operands_[3]);
    const bool one_guard = guards_.empty() || std::ranges::count(guards_, guards_[0]) == std::ssize(guards_);
    piece_bytes_ = one_guard && instruction.immediate >= 4 ? instruction.immediate : size_of(moved.dtype);
    piece_registers_ = static_cast<std::size_t>(std::max<std::int64_t>(piece_bytes_ / register_bytes(), 1));
  }

  /// Never with `.nc`: even an input may overlap an output, and an acquire does not reach that cache.
  [[nodiscard]] Registers load() {
    // A piece that is masked off still needs its value, so the fallback goes in first.
    Registers loaded = guards_.empty() ? Registers(pieces() * piece_registers_) : out_.copy(type_.dtype, given());
    if (guards_.empty()) std::ranges::generate(loaded, [&] { return out_.fresh(type_.dtype); });
    for (std::size_t piece = 0; piece < pieces(); ++piece) {
      const std::string from = address_.operand(static_cast<std::int64_t>(piece) * piece_bytes_);
      out_.emit("{}ld.{}.{} {}, {};", guard(piece), address_.space(), piece_type(), data(loaded, piece), from);
    }
    if (piece_bytes_ >= 4) return loaded;
    std::vector<Place> elements;
    for (const Register& element : loaded) elements.push_back({element});
    return out_.assemble(type_.dtype, elements);
  }

  void store() {
    const Registers stored = given();
    for (std::size_t piece = 0; piece < pieces(); ++piece) {
      const std::string to = address_.operand(static_cast<std::int64_t>(piece) * piece_bytes_);
      out_.emit("{}st.{}.{} {}, {};", guard(piece), address_.space(), piece_type(), to, data(stored, piece));
    }
  }

 private:
  [[nodiscard]] std::int64_t register_bytes() const { return std::max<std::int64_t>(size_of(type_.dtype), 4); }
  [[nodiscard]] std::size_t pieces() const { return static_cast<std::size_t>(type_.bytes() / piece_bytes_); }

  /// The stored value or the fallback, with a register of its own for each piece that is less than a word.
  [[nodiscard]] Registers given() const {
    if (piece_bytes_ >= 4) return out_.registers(operands_[2]);
    Registers elements(type_.elements);
    for (int at = 0; Register & element : elements) element = out_.element(operands_[2], at++);
    return elements;
  }

  [[nodiscard]] std::string piece_type() const {
    if (piece_registers_ > 1) return formatted("v{}.{}", piece_registers_, register_type(type_.dtype));
    return formatted("u{}", 8 * piece_bytes_);
  }
  [[nodiscard]] std::string data(const Registers& all, std::size_t piece) const {
    return piece_registers_ > 1 ? braced(all, piece * piece_registers_, piece_registers_) : all[piece];
  }
  [[nodiscard]] std::string guard(std::size_t piece) const {
    return guards_.empty() ? "" : formatted("@{} ", guards_[std::min(piece, guards_.size() - 1)]);
  }

  Emitter& out_;
  ir::Table<ir::Id> operands_;
  Address address_;
  ir::Type type_;
  Registers guards_;
  std::int64_t piece_bytes_ = 0;
  std::size_t piece_registers_ = 0;
};

std::string atomic_operation(Op op, DType dtype) {
  switch (op) {
    case Op::atomic_add: return formatted("add.{}", dtype == DType::i64 ? "u64" : number_type(dtype));
    case Op::atomic_min: return formatted("min.{}", number_type(dtype));
    case Op::atomic_max: return formatted("max.{}", number_type(dtype));
    case Op::atomic_exchange: return formatted("exch.{}", register_type(dtype));
    default: return formatted("cas.{}", register_type(dtype));
  }
}

std::string_view semantics_of(MemoryOrder order) {
  constexpr std::string_view names[] = {"", ".acquire.gpu", ".release.gpu", ".acq_rel.gpu"};
  return names[static_cast<std::size_t>(order)];
}

Register atomic(Emitter& out, const ir::Instruction& instruction) {
  const ir::Table<ir::Id> operands = out.program().operands_of(instruction);
  const Address address(out, operands[0], operands[1]);
  Registers in = {address.operand()};
  for (std::size_t position = 2; position < operands.size(); ++position) in.push_back(out.single(operands[position]));
  const DType dtype = instruction.type.dtype;
  const std::string operation = atomic_operation(instruction.op, dtype);
  return out.compute(dtype, formatted("atom{}.{}.{}", semantics_of(instruction.order()), address.space(), operation),
                     joined(in));
}

void copy_async(Emitter& out, const ir::Instruction& instruction) {
  const ir::Table<ir::Id> operands = out.program().operands_of(instruction);
  const std::int64_t bytes = instruction.immediate;
  const std::string to = Address(out, operands[0], operands[1]).operand();
  const std::string from = Address(out, operands[2], operands[3]).operand();
  // The last operand says how many of the bytes are read; the rest become zeros. Only 16 bytes can pass the L1 cache
  // by.
  const Register read = out.word("selp.b32", bytes, 0, out.single(operands[4]));
  out.emit("cp.async.{}.shared.global {}, {}, {}, {};", bytes == 16 ? "cg" : "ca", to, from, bytes, read);
}

}  // namespace

Registers print_memory_access(Emitter& out, const ir::Instruction& instruction) {
  const ir::Table<ir::Id> operands = out.program().operands_of(instruction);
  switch (instruction.op) {
    case Op::load:
    case Op::load_if: return Transfer(out, instruction, instruction.type).load();
    case Op::store:
    case Op::store_if: Transfer(out, instruction, out.program().type_of(operands[2])).store(); return {};
    case Op::prefetch:
      if (out.program().memories[operands[0]].is_buffer())
        out.emit("prefetch.global.L2 {};", Address(out, operands[0], operands[1]).operand());
      return {};
    case Op::copy_async: copy_async(out, instruction); return {};
    default: return {atomic(out, instruction)};
  }
}

}  // namespace giz::cuda::ptx
