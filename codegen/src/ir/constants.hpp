// What a printer can know of a value before the program runs.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <optional>

namespace giz::ir {

/// The one element that a splat repeats. Any other value is itself.
[[nodiscard]] inline Id without_splat(const Program& program, Id value) {
  const Instruction& source = program.instructions[value];
  return source.op == Op::splat ? without_splat(program, program.operands_of(source)[0]) : value;
}

/// The bits of each element, if they are all one constant. An i32 is extended by its sign.
[[nodiscard]] inline std::optional<std::int64_t> constant_of(const Program& program, Id value) {
  const Instruction& source = program.instructions[without_splat(program, value)];
  if (source.op != Op::constant) return std::nullopt;
  return source.type.dtype == DType::i32 ? static_cast<std::int32_t>(source.immediate) : source.immediate;
}

}  // namespace giz::ir
