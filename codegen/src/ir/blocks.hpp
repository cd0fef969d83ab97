// The operations that begin and end blocks. if_else divides one, and is neither.
#pragma once

#include <giz/ir/ops.hpp>

namespace giz::ir {

[[nodiscard]] constexpr bool opens_loop(Op op) { return op == Op::loop_begin || op == Op::while_begin; }
[[nodiscard]] constexpr bool closes_loop(Op op) { return op == Op::loop_end || op == Op::while_end; }
[[nodiscard]] constexpr bool opens_block(Op op) { return op == Op::if_begin || opens_loop(op); }
[[nodiscard]] constexpr bool closes_block(Op op) { return op == Op::if_end || closes_loop(op); }

}  // namespace giz::ir
