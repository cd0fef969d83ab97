#include "plugins/check/src/inspect/race_remedy.hpp"

namespace giz::check {
namespace {

using ir::Op;

bool is_in_loop(const ir::Program& program, ir::Id instruction) {
  int depth = 0;
  for (ir::Id id = 0; id < instruction; ++id) {
    const Op op = program.instructions[id].op;
    if (op == Op::loop_begin || op == Op::while_begin) ++depth;
    if (op == Op::loop_end || op == Op::while_end) --depth;
  }
  return depth > 0;
}

}  // namespace

std::string_view remedy_for_race(const ir::Program& program, const ir::Memory& memory, const ir::Site& earlier,
                                 const ir::Site& later) {
  const Op op = program.instructions[earlier.instruction].op;
  if (memory.is_buffer() && op == Op::tensor_store) return "Nothing in a kernel waits for a box to be written";
  if (earlier.block / program.cluster != later.block / program.cluster) {
    const Op later_op = program.instructions[later.instruction].op;
    if (later_op == Op::tensor_load || later_op == Op::tensor_store)
      return "No atomic orders a box after another workgroup. Use plain loads and stores, or separate kernels";
    return "Nothing orders these two workgroups. Make both accesses atomic, as with atomic_add, put them in separate "
           "kernels, or follow the first with a release and precede the second with an acquire. Threads other than the "
           "atomic's own need a barrier in between";
  }
  if (is_plain_store(op) && earlier.instruction == later.instruction)
    return is_in_loop(program, later.instruction)
               ? "Let only one thread store there or use an atomic, or put a barrier between the loop's trips if the "
                 "two are on different ones"
               : "Let only one thread store there, or use an atomic";
  if (memory.is_buffer() && earlier.block != later.block) return "Put a cluster_barrier between them";
  switch (op) {
    case Op::copy_async: return "A copy runs until its await_copies, and other threads need a barrier after that";
    case Op::tensor_load: return "A box is copied until its phase ends, which await_phase waits for";
    case Op::tensor_store:
      return "A box is read until await_tensor_stores, and other threads need a barrier after that";
    case Op::tile_multiply: return "A tile is read until await_multiplies, and other units need a barrier after that";
    default: return "Put a barrier between them";
  }
}

}  // namespace giz::check
