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

}  // namespace

Value atomic(Writer& out, Op op, const Value& address, List<Value> operands, std::string_view scope) {
  const Type type = operands[0].type;
  const std::string ordering = scope.empty() ? "monotonic" : formatted(R"(syncscope("{}") monotonic)", scope);
  if (op != Op::compare_exchange) {
    return out.compute(type, "atomicrmw {} {}, {} {}", operation_of(op, type.dtype), address.typed(),
                       operands[0].typed(), ordering);
  }
  const Value outcome = out.compute(type, "cmpxchg {}, {}, {} {} monotonic", address.typed(), operands[0].typed(),
                                    operands[1].typed(), ordering);
  return out.compute(type, "extractvalue {{ {}, i1 }} {}, 0", type.text(), outcome.name);
}

}  // namespace giz::llvm_ir
