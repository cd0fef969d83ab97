#include "codegen/src/llvm/atomics.hpp"

namespace giz::llvm_ir {
namespace {

using ir::Op;

std::string_view operation_of(Op op, DType dtype) {
  switch (op) {
    case Op::atomic_add: return is_float(dtype) ? "fadd" : "add";
    case Op::atomic_min: return is_signed_integer(dtype) ? "min" : "umin";
    case Op::atomic_max: return is_signed_integer(dtype) ? "max" : "umax";
    default: return "xchg";
  }
}

std::string_view ordering_of(MemoryOrder order) {
  constexpr std::string_view names[] = {"monotonic", "acquire", "release", "acq_rel"};
  return names[static_cast<std::size_t>(order)];
}

}  // namespace

Value atomic(Writer& out, const ir::Instruction& instruction, const Value& address, List<Value> operands,
             std::string_view scope) {
  const Op op = instruction.op;
  const MemoryOrder order = instruction.order();
  const Type type = operands[0].type;
  const std::string ordering =
      scope.empty() ? std::string(ordering_of(order)) : formatted(R"(syncscope("{}") {})", scope, ordering_of(order));
  if (op != Op::compare_exchange) {
    return out.compute(type, "atomicrmw {} {}, {} {}", operation_of(op, type.dtype), address.typed(),
                       operands[0].typed(), ordering);
  }
  const MemoryOrder on_failure = acquires(order) ? MemoryOrder::acquire : MemoryOrder::relaxed;
  const Type bits = type.with(unsigned_of_size(size_of(type.dtype)));
  const Value expected = out.bitcast(operands[0], bits), desired = out.bitcast(operands[1], bits);
  const Value outcome = out.compute(bits, "cmpxchg {}, {}, {} {} {}", address.typed(), expected.typed(),
                                    desired.typed(), ordering, ordering_of(on_failure));
  return out.bitcast(out.compute(bits, "extractvalue {{ {}, i1 }} {}, 0", bits.text(), outcome.name), type);
}

}  // namespace giz::llvm_ir
