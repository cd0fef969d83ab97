#include "codegen/src/lower/lower.hpp"

#include <algorithm>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/verify.hpp"
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"
#include "codegen/src/support/fail.hpp"

namespace giz::ir {
namespace {

void check_shared_memory(const Program& program, const TargetInfo& target) {
  if (program.shared_bytes <= target.shared_bytes) return;
  Id culprit = 0;
  for (const Memory& memory : program.memories)
    if (!memory.is_buffer() && memory.offset <= target.shared_bytes) culprit = memory.line;
  refuse(program, culprit,
         formatted("needs {} bytes of workgroup memory, but {} has {}", program.shared_bytes, target.arch,
                   target.shared_bytes));
}

void check_ops(const Program& program, const TargetInfo& target, bool lowered) {
  for (const Instruction& instruction : program.instructions) {
    const OpInfo& info = info_of(instruction.op);
    if (!target.ops.has(instruction.op) && (lowered || info.tier == Tier::async))
      refuse(program, instruction.line, formatted("uses `{}`, which {} lacks", info.name, target.arch));
    if (instruction.order() != MemoryOrder::relaxed && !target.has_ordered_atomics)
      refuse(program, instruction.line, formatted("uses an atomic with a memory order, which {} lacks", target.arch));
  }
}

void check_f64(const Program& program, const TargetInfo& target) {
  if (target.dtypes.has(DType::f64)) return;
  const auto check = [&](DType dtype, Id line) {
    if (dtype == DType::f64) refuse(program, line, formatted("uses f64, which {} lacks", target.arch));
  };
  for (const Memory& memory : program.memories) check(memory.dtype, memory.line);
  for (const Instruction& instruction : program.instructions) check(instruction.type.dtype, instruction.line);
  for (const ScalarParameter& scalar : program.scalars) check(scalar.dtype, 0);
}

/// Throws `unavailable` for a limit or a capability that no rewriting can make up for.
void check_fit(const Program& program, const TargetInfo& target) {
  const auto limit = [&](std::int64_t needed, std::int64_t most, std::string_view what) {
    if (needed > most) refuse(program, 0, formatted("has {} {}, but {} takes {}", needed, what, target.arch, most));
  };
  limit(program.threads, target.max_threads, "threads in a workgroup");
  limit(program.cluster, target.max_cluster, "workgroups in a cluster");
  limit(program.buffer_count(), target.max_buffers, "buffers");
  check_shared_memory(program, target);
  check_ops(program, target, false);
  check_f64(program, target);
  if (!program.views.empty() && !target.ops.has(Op::tensor_load))
    refuse(program, 0, formatted("has a tiled view, which {} lacks", target.arch));
  for (const Memory& memory : program.memories) {
    if (memory.space == Space::barriers && !target.ops.has(Op::await_phase))
      refuse(program, memory.line, formatted("has arrival barriers, which {} lacks", target.arch));
  }
}

/// Such a kernel can be launched early like any other, which costs a driver less too.
Module awaiting_grid_first(const Module& module) {
  Rewriter rewriter(module);
  rewriter.builder().await_grid();
  return rewriter.run([](const Instruction&) { return std::nullopt; });
}

Lowered with_hidden_parameters(Module module) {
  const bool reads_grid = module.view().uses(Op::block_along) || module.view().uses(Op::blocks_along);
  const bool prints = module.view().uses(Op::print);
  if (reads_grid) module = lower_grid(module);
  if (prints) module = lower_printing(module);
  Lowered lowered = lower_requirements(module);
  lowered.reads_grid = reads_grid;
  lowered.prints = prints;
  return lowered;
}

}  // namespace

void refuse(const Program& program, Id line, std::string_view problem) {
  throw_unavailable("{}: kernel `{}` {}", to_string(program.lines[line]), program.name, problem);
}

bool uses_any(const Module& module, DTypes dtypes) {
  return std::ranges::any_of(module.memories, [&](const Memory& memory) { return dtypes.has(memory.dtype); }) ||
         std::ranges::any_of(module.instructions, [&](const Instruction& row) { return dtypes.has(row.type.dtype); });
}

void refuse_bulk_access(const Program& program, DTypes missing, const TargetInfo& target) {
  const auto check = [&](Id row) {
    if (row == no_id || !missing.has(program.memories[row].dtype)) return;
    const Memory& memory = program.memories[row];
    refuse(program, memory.line, formatted("has tiles of {}, which {} lacks", name_of(memory.dtype), target.arch));
  };
  for (const TiledView& view : program.views) check(view.memory);
  for (const Product& product : program.products)
    if (size_of(product.unit.input) != 2) check(product.right.memory);
}

Lowered lower(const Module& source, const TargetInfo& target) {
  Lowered lowered = with_hidden_parameters(simplify(source));
  Module& module = lowered.module;
  check_fit(module.view(), target);
  module = lower_jumps(std::move(module), target);
  module = lower_collectives(std::move(module), target);
  check_shared_memory(module.view(), target);
  module = lower_products(module, target);
  module = lower_signedness(module);
  module = lower_optional_ops(module, target);
  module = lower_narrow_floats(module, target);
  lower_narrow_types(lowered, target);
  module = lower_wide_integers(module, target);
  module = simplify(module);
  if (target.ops.has(Op::await_grid) && !module.view().uses(Op::await_grid)) module = awaiting_grid_first(module);
  check_ops(module.view(), target, true);
  verify(module.view());
  return lowered;
}

}  // namespace giz::ir
