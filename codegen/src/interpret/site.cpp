#include "codegen/src/interpret/site.hpp"

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/support/fail.hpp"

namespace giz::ir {
namespace {

std::string line_text(const Program& program, Id line) {
  return line < program.lines.size() ? to_string(program.lines[line]) : "an unknown line";
}

}  // namespace

std::string line_of(const Program& program, Id instruction) {
  return line_text(program, program.instructions[instruction].line);
}

std::string describe(const Program& program, const Site& site) {
  return formatted("{}, workgroup {}, thread {}", line_of(program, site.instruction), site.block, site.thread);
}

std::string describe_memory(const Program& program, Id memory) {
  const Memory& row = program.memories[memory];
  const std::string line = line_text(program, row.line);
  if (row.is_buffer()) return formatted("buffer {} ({}, declared at {})", row.parameter, name_of(row.dtype), line);
  if (row.space == Space::barriers) return formatted("the arrival barriers declared at {}", line);
  return formatted("workgroup memory ({}, declared at {})", name_of(row.dtype), line);
}

std::string_view action_of(const Program& program, Id instruction) {
  switch (const Op op = program.instructions[instruction].op) {
    case Op::load_if: return "load";
    case Op::store_if: return "store";
    case Op::subgroup_scan: return "scan";
    case Op::tile_multiply:
    case Op::multiply_in_memory: return "multiply";
    default: return info_of(op).name;
  }
}

std::string fault_text(const Program& program, const Site& site, std::string_view problem) {
  return formatted("kernel `{}`, {}: {}", program.name, describe(program, site), problem);
}

void throw_fault(const Program& program, const Site& site, std::string_view problem) {
  throw GpuError(GpuError::Kind::fault, fault_text(program, site, problem));
}

}  // namespace giz::ir
