// A program decoded for the interpreter: where each value lives, where control goes, and who must meet.
#pragma once

#include <giz/ir/program.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "codegen/src/interpret/arithmetic.hpp"

namespace giz::ir {

/// What is worked out ahead for one instruction.
struct Step {
  /// Its value: `bytes` for each thread in turn, from `offset` in the workgroup's registers.
  std::size_t offset = 0, bytes = 0;
  /// For arithmetic, the operation. For an atomic, a reduction, a scan or a loop, what combines two values.
  Elementwise compute = nullptr;
  /// For if_begin, its if_else or if_end; for if_else, its if_end. A loop's two ends name each other, and while_test
  /// names the while_end. break_loop and continue_loop name the start of their loop.
  Id partner = no_id;
  /// If it is not 0, each run of this many threads executes the instruction together.
  int team = 0;
  /// The loops around it, less the one that it opens or closes.
  int loop_depth = 0;
  /// On the ends of a loop: threads meet inside, so their trips must be counted.
  bool counts_trips = false;
  /// On the ends of a loop: it holds an atomic, and so may spin until another thread gets its turn.
  bool may_spin = false;
  /// A multiply adds to the variable that this makes, gets or sets.
  bool touches_accumulator = false;
};

/// For each element of each of a unit's threads in turn, its place in the row-major matrix.
struct ProductLayout {
  std::vector<std::int32_t> sums, left;
};

struct Plan {
  Plan(const Program& program, int subgroup_size);

  std::vector<Step> steps;
  std::vector<ProductLayout> layouts;
  std::size_t register_bytes = 0;
  int max_loop_depth = 0;
};

/// How many threads reach await_multiplies together: those of the program's smallest unit.
[[nodiscard]] int multiply_team(const Program& program);

}  // namespace giz::ir
