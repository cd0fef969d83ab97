// The atomic operations, as LLVM IR for any processor.
#pragma once

#include <giz/ir/program.hpp>

#include <string_view>

#include "codegen/src/llvm/writer.hpp"

namespace giz::llvm_ir {

/// Gives the old value. `operands` are those after the index. `scope` is LLVM's name for the threads that may take
/// part, or empty for all.
Value atomic(Writer& out, const ir::Instruction& instruction, const Value& address, List<Value> operands,
             std::string_view scope = {});

}  // namespace giz::llvm_ir
