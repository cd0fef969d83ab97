// Upper bounds on what running a program takes.
#pragma once

#include <giz/ir/program.hpp>

#include <cstdint>
#include <optional>

namespace giz::cpu {

struct Cost {
  /// Vector operations in one workgroup; nothing if the program has a loop.
  std::optional<std::int64_t> operations;
  /// No data that it reads decides how often a loop runs, so launches with the same scalars do the same work.
  bool is_steady = false;
  /// As if every value were on the stack at once.
  std::int64_t stack_bytes = 0;
};

[[nodiscard]] Cost cost_of(const ir::Program& program);

}  // namespace giz::cpu
