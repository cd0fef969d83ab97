// Casts, selections, and the building and taking apart of vectors. Many of them only rename registers.
#include <algorithm>

#include "plugins/cuda/src/ptx/emitter.hpp"

namespace giz::cuda::ptx {
namespace {

using ir::Op;

Register widen_integer(Emitter& out, DType from, const Place& at) {
  if (size_of(from) >= 4) return at.word;
  return out.word(is_signed_integer(from) ? "bfe.s32" : "bfe.u32", at.word, 8 * at.byte, 8 * size_of(from));
}

/// That half of a word.
Register half_of(Emitter& out, const Place& at) {
  const Registers halves = {out.fresh_half(), out.fresh_half()};
  out.emit("mov.b32 {}, {};", braced(halves, 0, 2), at.word);
  return halves[static_cast<std::size_t>(at.byte / 2)];
}

Register widen_float(Emitter& out, DType from, const Place& at) {
  if (is_float8(from)) {
    const Register pair = out.word(formatted("cvt.rn.f16x2.{}x2", float8_type(from)), half_of(out, at));
    return widen_float(out, DType::f16, {pair, at.byte % 2 * 2});
  }
  if (from == DType::bf16)
    return at.byte == 0 ? out.word("shl.b32", at.word, 16) : out.word("and.b32", at.word, "0xFFFF0000");
  return out.word("cvt.f32.f16", half_of(out, at));
}

Place cast_element(Emitter& out, DType from, DType to, const Place& at) {
  if (is_integer(from) && is_integer(to)) {
    if (from == DType::i64) return {to == DType::i64 ? at.word : out.word("cvt.u32.u64", at.word)};
    if (size_of(to) <= size_of(from)) return at;
    const Register wide = widen_integer(out, from, at);
    if (to != DType::i64) return {wide};
    return {out.compute(to, is_signed_integer(from) ? "cvt.s64.s32" : "cvt.u64.u32", wide)};
  }
  const auto convert = [&](std::string_view rounding) {
    return out.compute(to, formatted("cvt{}.{}.{}", rounding, number_type(to), number_type(from)), at.word);
  };
  if (is_integer(from) || (from == DType::f64 && to == DType::f32)) return {convert(".rn")};
  if (to == DType::f64) return {convert("")};
  if (to == DType::f32) return {widen_float(out, from, at)};
  const Register whole = convert(".rzi");
  if (from == DType::f32 && to != DType::i64) return {whole};
  // With 64 bits on either side, a NaN becomes the top bit alone.
  const Register is_nan = out.test(formatted("setp.nan.{}", number_type(from)), at.word, at.word);
  return {out.compute(to, formatted("selp.{}", register_type(to)), 0, whole, is_nan)};
}

Register narrow_pair(Emitter& out, DType to, const Register& low, const Register& high) {
  if (out.dialect().capability >= 80) return out.word(formatted("cvt.rn.{}x2.f32", name_of(to)), high, low);
  const Registers halves = {out.fresh_half(), out.fresh_half()};
  out.emit("cvt.rn.f16.f32 {}, {};", halves[0], low);
  out.emit("cvt.rn.f16.f32 {}, {};", halves[1], high);
  return out.word("mov.b32", braced(halves, 0, 2));
}

Registers narrow_to_float8(Emitter& out, DType to, const Registers& singles) {
  const auto single = [&](std::size_t at) { return singles[std::min(at, singles.size() - 1)]; };
  Registers words;
  for (std::size_t first = 0; first < singles.size(); first += 4) {
    const Registers halves = {out.fresh_half(), out.fresh_half()};
    for (std::size_t at = first; const Register& half : halves) {
      out.emit("cvt.rn.satfinite.{}x2.f32 {}, {}, {};", float8_type(to), half, single(at + 1), single(at));
      at += 2;
    }
    words.push_back(out.word("mov.b32", braced(halves, 0, 2)));
  }
  return words;
}

Registers cast(Emitter& out, ir::Id value, ir::Type to) {
  const DType from = out.program().type_of(value).dtype;
  if (is_float8(to.dtype)) return narrow_to_float8(out, to.dtype, out.registers(value));
  if (from == DType::f32 && is_float(to.dtype) && to.dtype != DType::f64) {
    const Registers& singles = out.registers(value);
    Registers pairs;
    for (std::size_t at = 0; at < singles.size(); at += 2)
      pairs.push_back(narrow_pair(out, to.dtype, singles[at], singles[std::min(at + 1, singles.size() - 1)]));
    return pairs;
  }
  std::vector<Place> elements(to.elements);
  for (int at = 0; Place & element : elements) element = cast_element(out, from, to.dtype, out.place(value, at++));
  return out.assemble(to.dtype, elements);
}

Registers bitcast(Emitter& out, ir::Id value, DType to) {
  const Registers& from = out.registers(value);
  if ((size_of(out.program().type_of(value).dtype) == 8) == (size_of(to) == 8)) return from;
  Registers result;
  for (std::size_t at = 0; at < from.size(); ++at) {
    if (size_of(to) == 8) {
      result.push_back(out.compute(to, "mov.b64", braced(from, at++, 2)));
    } else {
      result.insert(result.end(), {out.fresh(to), out.fresh(to)});
      out.emit("mov.b64 {}, {};", braced(result, 2 * at, 2), from[at]);
    }
  }
  return result;
}

Register choose(Emitter& out, DType dtype, const Register& condition, const Register& then, const Register& otherwise) {
  if (dtype != DType::boolean)
    return out.compute(dtype, size_of(dtype) == 8 ? "selp.b64" : "selp.b32", then, otherwise, condition);
  Register result = out.test("mov.pred", otherwise);
  out.emit("@{} mov.pred {}, {};", condition, result, then);
  return result;
}

Registers select(Emitter& out, ir::Table<ir::Id> operands, ir::Type type) {
  const Registers &conditions = out.registers(operands[0]), &thens = out.registers(operands[1]);
  std::vector<Place> elements;
  if (std::ranges::count(conditions, conditions[0]) == type.elements) {
    Registers words(thens.size());
    for (std::size_t at = 0; at < words.size(); ++at)
      words[at] = choose(out, type.dtype, conditions[0], thens[at], out.registers(operands[2])[at]);
    return words;
  }
  for (int at = 0; const Register& condition : conditions) {
    const Place then = out.place(operands[1], at), otherwise = out.place(operands[2], at++);
    elements.push_back({choose(out, type.dtype, condition, then.word, otherwise.word), then.byte});
  }
  return out.assemble(type.dtype, elements);
}

/// A word of narrow constants is made here, since the assembler does not fold the permutations that would join them.
Registers join(Emitter& out, DType dtype, const std::vector<ir::Id>& parts) {
  const auto size = static_cast<std::size_t>(size_of(dtype)),
             in_word = dtype == DType::boolean || size >= 4 ? 1 : 4 / size;
  Registers words;
  for (std::size_t first = 0; first < parts.size(); first += in_word) {
    std::vector<Place> elements;
    std::int64_t bits = 0;
    bool is_constant = in_word > 1;
    for (std::size_t at = first; at < std::min(first + in_word, parts.size()); ++at) {
      elements.push_back(out.place(parts[at], 0));
      const std::optional<std::int64_t> part = out.constant_bits(parts[at]);
      is_constant = is_constant && part;
      if (is_constant) bits |= *part << 8 * size * (at - first);
    }
    words.push_back(is_constant ? out.word("mov.b32", bits) : out.assemble(dtype, elements).front());
  }
  return words;
}

}  // namespace

Registers print_rearrangement(Emitter& out, const ir::Instruction& instruction) {
  const ir::Table<ir::Id> operands = out.program().operands_of(instruction);
  const ir::Type type = instruction.type;
  switch (instruction.op) {
    case Op::cast: return cast(out, operands[0], type);
    case Op::bitcast: return bitcast(out, operands[0], type.dtype);
    case Op::select: return select(out, operands, type);
    case Op::extract: return {out.element(operands[0], static_cast<int>(instruction.immediate))};
    case Op::splat: return join(out, type.dtype, std::vector<ir::Id>(type.elements, operands[0]));
    default: return join(out, type.dtype, {operands.begin(), operands.end()});
  }
}

}  // namespace giz::cuda::ptx
