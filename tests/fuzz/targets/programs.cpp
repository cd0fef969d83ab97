// The flat form of a kernel. Whatever the verifier accepts, the passes behind it must be able to take.
#include <giz/kernel.hpp>

#include <algorithm>
#include <cstring>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/verify.hpp"
#include "codegen/src/lower/lower.hpp"
#include "tests/fuzz/targets/targets.hpp"
#include "tests/support/role_target.hpp"

namespace giz::fuzz {
namespace {

using enum DType;

/// An input is these fields' bytes in turn, and before each table one byte that counts its rows.
template <class Visitor>
void visit_fields(ir::Module& module, Visitor visit) {
  visit(module.threads), visit(module.cluster), visit(module.resident_blocks), visit(module.shared_bytes);
  const auto table = [&](auto& rows) {
    auto count = static_cast<std::uint8_t>(rows.size());
    visit(count);
    rows.resize(count);
    std::ranges::for_each(rows, std::ref(visit));
  };
  table(module.memories), table(module.scalars), table(module.views), table(module.products);
  table(module.text), table(module.operands), table(module.instructions);
}

std::string encoded(const Program& program) {
  std::string bytes;
  ir::Module module = ir::module_of(program);
  visit_fields(module, [&](auto& field) { bytes.append(reinterpret_cast<const char*>(&field), sizeof field); });
  return bytes;
}

void make_valid(bool& flag) {
  std::uint8_t byte = 0;
  std::memcpy(&byte, &flag, 1);
  flag = (byte & 1) != 0;
}

ir::Module decoded(std::string_view bytes) {
  ir::Module module;
  visit_fields(module,
               [&](auto& field) { bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&field), sizeof field)); });
  module.lines.resize(64);
  for (ir::Memory& memory : module.memories) make_valid(memory.early);
  for (ir::Product& product : module.products) {
    MatrixUnit& unit = product.unit;
    for (bool* flag :
         {&unit.chains, &unit.reads_shared, &unit.has_one_issuer, &unit.hides_layout, &unit.left.is_k_major,
          &unit.right.is_k_major, &product.left.transposed, &product.right.transposed})
      make_valid(*flag);
    for (TilePlaces* places : {&unit.sum_places, &unit.left.places, &unit.right.places, &unit.scales.places})
      for (bool* flag : {&places->registers, &places->shared, &places->buffer, &places->unit_memory}) make_valid(*flag);
  }
  return module;
}

ir::TargetInfo target_of_words() {
  ir::TargetInfo target;
  target.dtypes = {boolean, i32, u32, f32};
  return target;
}

Verdict run(std::string_view input) {
  const ir::Module module = decoded(input);
  try {
    ir::verify(module.view());
  } catch (const GpuError& error) {
    if (error.kind() != GpuError::Kind::usage) throw;
    return Verdict::refused;
  }
  require(!ir::listing(module.view()).empty() && !ir::fingerprint(module.view()).empty(), "a program can be listed");
  for (const ir::TargetInfo& target : {target_of_words(), test::role_target()}) {
    try {
      ir::verify(ir::lower(module, target).module.view());
    } catch (const GpuError& error) {
      if (error.kind() != GpuError::Kind::unavailable) throw;
    }
  }
  return Verdict::accepted;
}

Program with_control_flow() {
  Builder k("control", 64);
  const Memory out = k.output(i64), in = k.input(f16);
  const Value count = k.scalar(i32);
  const Variable sum = k.variable(0.5F);
  k.require(count > 0, "no count");
  k.loop(k.thread(), count, 64, [&](const Value& at) { sum.set(sum + cast(in.load(at), f32)); });
  k.loop_while([&] { return sum > 9; }, [&] { sum.set(sum / 3); });
  const Value total = cast(subgroup_sum(sum), i64);
  k.when(k.lane() == 0, [&] { out.store(k.block(), total * 3); }, [&] { out.store(k.global_index(), total >> 2); });
  return k.finish();
}

Program with_tiles() {
  Builder k("tiles", 32, ir::to_target(test::role_target(), "fuzz"));
  const Memory out = k.output(f32), in = k.input(bf16), tile = k.shared(bf16, 256);
  const Value rows = k.scalar(i32);
  const ArrivalBarriers full = k.arrival_barriers(1, 1);
  full.arrive_expecting(0, 512);
  k.tiled_view(in, {rows, 16}, {16}, {16, 16}).tensor_load(tile, 0, {0, 0}, full, 0);
  full.await_phase(0, 0);
  Accumulator sums = k.accumulator(portable_matrix_unit(bf16), 16, 16);
  sums.multiply(Tile(tile, 0, 16, 16), Tile(tile, 0, 16, 16).transposed());
  k.await_multiplies();
  out.store_vector(k.thread() * 8, sums.get());
  return k.finish();
}

}  // namespace

Target program_target() { return {"program", run, {encoded(with_control_flow()), encoded(with_tiles())}}; }

}  // namespace giz::fuzz
