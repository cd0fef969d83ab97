// i16 and u64 travel as u16 and i64. Only the operations whose bits depend on the sign are rewritten.
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"

namespace giz::ir {
namespace {

DType twin_of(DType dtype) { return dtype == DType::i16 ? DType::u16 : dtype == DType::u64 ? DType::i64 : dtype; }

// These take and give the bits of u64 values as i64.

/// In signed order what it was in unsigned order, and the other way round.
Value reordered(const Value& a) { return a ^ INT64_MIN; }
Value is_below_unsigned(const Value& a, const Value& b) { return reordered(a) < reordered(b); }
Value halved(const Value& a) { return a >> 1 & INT64_MAX; }

Value shifted_right_unsigned(const Value& a, const Value& count) {
  const Value sign_copies = INT64_MIN >> count << 1;
  return a >> count & ~sign_copies;
}

/// Half the dividend is not negative, and twice its quotient is right or one short.
Value unsigned_quotient(const Value& a, const Value& b) {
  const Value even = select(b < 0, 0, halved(a) / b << 1);
  const Value is_right = is_below_unsigned(a - even * b, b);
  return select(b == 0, 0, select(is_right, even, even + 1));
}

/// The bit that halving drops still decides a tie.
Value unsigned_to_real(const Value& a, DType dtype) {
  const Value is_large = a < 0, half = halved(a);
  const Value real = cast(select(is_large, half | (a & 1), a), dtype);
  return select(is_large, real + real, real);
}

Value real_to_unsigned(const Value& x) {
  const Value is_large = x >= 0x1p63F;
  const Value whole = max(cast(select(is_large, x - 0x1p63F, x), DType::i64), 0);
  return select(is_large, whole | INT64_MIN, whole);
}

Value cast_twin(const Value& held, DType from, DType to) {
  if (from == DType::i16) return cast(cast(held, DType::i32) << 16 >> 16, twin_of(to));
  if (from == DType::u64 && is_float(to)) return unsigned_to_real(held, to);
  if (is_float(from) && to == DType::u64) return real_to_unsigned(held);
  return cast(held, twin_of(to));
}

std::optional<Value> unsigned_form(const Rewriter& rewriter, Op op) {
  const auto a = [&] { return rewriter.value(0); };
  const auto b = [&] { return rewriter.value(1); };
  switch (op) {
    case Op::div: return unsigned_quotient(a(), b());
    case Op::rem: {
      const Value rest = a() - unsigned_quotient(a(), b()) * b();
      return select(b() == 0, 0, rest);
    }
    case Op::min: return select(is_below_unsigned(a(), b()), a(), b());
    case Op::max: return select(is_below_unsigned(a(), b()), b(), a());
    case Op::shift_right: return shifted_right_unsigned(a(), b());
    case Op::less: return is_below_unsigned(a(), b());
    case Op::less_equal: return !is_below_unsigned(b(), a());
    case Op::subgroup_min: return reordered(subgroup_min(reordered(a())));
    case Op::subgroup_max: return reordered(subgroup_max(reordered(a())));
    default: return std::nullopt;
  }
}

}  // namespace

Module lower_signedness(const Module& module) {
  if (!uses_any(module, {DType::i16, DType::u64})) return module;
  Rewriter rewriter(module);
  for (Memory& memory : rewriter.module().memories) memory.dtype = twin_of(memory.dtype);
  return rewriter.run([&](const Instruction& instruction) {
    const Op op = instruction.op;
    const DType to = instruction.type.dtype;
    if (instruction.operand_count != 0 && info_of(op).names_instruction(0)) {
      const DType from = rewriter.source().type_of(rewriter.source_operand(0)).dtype;
      if (op == Op::bitcast) return bitcast(rewriter.value(0), twin_of(to));
      if (op == Op::cast) return cast_twin(rewriter.value(0), from, to);
      if (const std::optional<Value> form = from == DType::u64 ? unsigned_form(rewriter, op) : std::nullopt)
        return *form;
    }
    return rewriter.emit(op, {twin_of(to), instruction.type.elements}, rewriter.operands(), instruction.immediate);
  });
}

}  // namespace giz::ir
