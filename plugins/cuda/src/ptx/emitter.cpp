#include "plugins/cuda/src/ptx/emitter.hpp"

#include <span>

namespace giz::cuda::ptx {
namespace {

bool is_narrow(DType dtype) { return dtype != DType::boolean && size_of(dtype) < 4; }

}  // namespace

std::string_view number_type(DType dtype) {
  return dtype == DType::i32 ? "s32" : dtype == DType::i64 ? "s64" : name_of(dtype);
}

std::string_view register_type(DType dtype) {
  return dtype == DType::boolean ? "pred" : size_of(dtype) == 8 ? "b64" : "b32";
}

std::string braced(const Registers& registers, std::size_t first, std::size_t count) {
  return formatted("{{{}}}", joined(std::span(registers).subspan(first, count)));
}

Emitter::Emitter(const ir::Program& program, const Dialect& dialect) : program_(program), dialect_(dialect) {
  values_.reserve(program.instructions.size());
}

Register Emitter::fresh(DType dtype) {
  if (dtype == DType::boolean) return formatted("%p{}", predicates_++);
  return size_of(dtype) == 8 ? formatted("%d{}", longs_++) : formatted("%r{}", words_++);
}

Registers Emitter::copy(DType dtype, const Registers& from) {
  const std::string move = formatted("mov.{}", register_type(dtype));
  Registers copies;
  for (const Register& source : from) copies.push_back(compute(dtype, move, source));
  return copies;
}

Place Emitter::place(ir::Id value, int element) const {
  const ir::Instruction& source = program_.instructions[value];
  if (!is_narrow(source.type.dtype)) return {values_[value][static_cast<std::size_t>(element)]};
  if (source.op == ir::Op::extract) return place(program_.operands_of(source)[0], static_cast<int>(source.immediate));
  const std::int64_t byte = element * size_of(source.type.dtype);
  return {values_[value][static_cast<std::size_t>(byte / 4)], static_cast<int>(byte % 4)};
}

Register Emitter::element(ir::Id value, int element) {
  const Place at = place(value, element);
  return at.byte == 0 ? at.word : word("shr.b32", at.word, 8 * at.byte);
}

Registers Emitter::assemble(DType dtype, const std::vector<Place>& elements) {
  const int size = is_narrow(dtype) ? static_cast<int>(size_of(dtype)) : 4;
  Registers words;
  int byte = 0;
  for (const Place& next : elements) {
    if (byte == 0) words.push_back(next.word);
    if (next.word != words.back() || next.byte != byte) {
      // Each hex digit of prmt's selector picks a byte: 0 to 3 of the word so far, 4 to 7 of the new one.
      unsigned selector = 0x3210;
      for (int part = 0; part < size; ++part) {
        const int digit = 4 * (byte + part);
        selector = (selector & ~(0xFU << digit)) | static_cast<unsigned>(4 + next.byte + part) << digit;
      }
      words.back() = word("prmt.b32", words.back(), next.word, selector);
    }
    byte = (byte + size) % 4;
  }
  return words;
}

Register Emitter::linear_address(const ir::Memory& memory, ir::Id index, std::int64_t element_bytes) {
  const bool is_long = program_.type_of(index).dtype == DType::i64;
  const Register short_index = is_long ? word("cvt.u32.u64", single(index)) : single(index);
  return word("mad.lo.s32", short_index, element_bytes, word("add.s32", shared_base, memory.offset));
}

std::string Emitter::shared_operand(const ir::Memory& memory, const Register& linear, std::int64_t constant,
                                    bool starts_row) {
  if (memory.swizzle == 0) return formatted("[{}+{}]", linear, constant);
  // The swizzle xors address bits 4 and up with bits 7 and up, and so repeats every 8 rows.
  const std::int64_t within = constant % (8 * memory.swizzle);
  // From a row's start, adding is xoring. So all of the row's accesses share its flips.
  const std::int64_t in_row = starts_row ? within % memory.swizzle : 0;
  const Register address = within == in_row ? linear : word("add.s32", linear, within - in_row);
  const Register flips = word("and.b32", word("shr.u32", address, 3), memory.swizzle - 16);
  const Register flipped = word("xor.b32", address, flips);
  return formatted("[{}+{}]", in_row == 0 ? flipped : word("xor.b32", flipped, in_row), constant - within);
}

std::string Emitter::body() const {
  return formatted("  .reg .pred %p<{}>;\n  .reg .b16 %h<{}>;\n  .reg .b32 %r<{}>;\n  .reg .b64 %d<{}>;\n{}",
                   predicates_ + 1, halves_ + 1, words_ + 1, longs_ + 1, body_);
}

}  // namespace giz::cuda::ptx
