// The owner of a program's tables.
#pragma once

#include <giz/ir/program.hpp>

#include <string>
#include <vector>

namespace giz {
class Program;
}

namespace giz::ir {

/// See ir::Program for the fields.
struct Module {
  std::string name;
  std::int32_t threads = 0, cluster = 1, resident_blocks = 0;
  std::int64_t shared_bytes = 0, max_global_threads = INT64_MAX;

  std::vector<Instruction> instructions;
  std::vector<Id> operands;
  std::vector<Memory> memories;
  std::vector<ScalarParameter> scalars;
  std::vector<TiledView> views;
  std::vector<Product> products;
  std::vector<SourceLine> lines;
  std::vector<char> text;

  /// Valid until this module changes or moves.
  [[nodiscard]] Program view() const;
};

/// A usage error if the program is empty.
[[nodiscard]] const Module& module_of(const giz::Program& program);

}  // namespace giz::ir
