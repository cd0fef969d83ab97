// The table of processor families, and which of them this machine runs.
#include "plugins/cpu/src/architecture.hpp"

#include <giz/plugin/status.hpp>

#include <algorithm>
#include <vector>

#include "codegen/src/support/fail.hpp"
#include "plugins/cpu/src/host/machine.hpp"
#include "plugins/cpu/src/host/x86_features.hpp"
#include "plugins/cpu/src/kernel_abi.hpp"

namespace giz::cpu {
namespace {

constexpr int no_size = 16;  // Larger than any element.

// The best of each instruction set comes first.
constexpr Architecture architectures[] = {
    {"amx", InstructionSet::x86, "x86-64-v4", 64, 32, true, 1, 4, ByteDots::quads,
     "+avx512vnni,+amx-tile,+amx-bf16,+amx-int8", Units::amx},
    {"avx512bf16", InstructionSet::x86, "x86-64-v4", 64, 32, true, 1, 4, ByteDots::quads, "+avx512vnni,+avx512bf16",
     Units::bf16_dots},
    {"avx512vnni", InstructionSet::x86, "x86-64-v4", 64, 32, true, 1, 4, ByteDots::quads, "+avx512vnni"},
    {"avx512", InstructionSet::x86, "x86-64-v4", 64, 32, true, 1, 4, ByteDots::pairs},
    {"avxvnni", InstructionSet::x86, "x86-64-v3", 32, 16, true, 4, no_size, ByteDots::quads, "+avxvnni"},
    {"avx2", InstructionSet::x86, "x86-64-v3", 32, 16, true, 4, no_size, ByteDots::pairs},
    {"sse2", InstructionSet::x86, "x86-64", 16, 16, false, no_size, no_size},
    {"bfdot", InstructionSet::arm, "generic", 16, 32, true, no_size, no_size, ByteDots::quads, "+dotprod,+i8mm,+bf16",
     Units::bf16_dots},
    {"i8mm", InstructionSet::arm, "generic", 16, 32, true, no_size, no_size, ByteDots::quads, "+dotprod,+i8mm"},
    {"dotprod", InstructionSet::arm, "generic", 16, 32, true, no_size, no_size, ByteDots::signed_quads, "+dotprod"},
    {"neon", InstructionSet::arm, "generic", 16, 32, true, no_size, no_size},
};

/// Half of the registers hold sums.
void add_units(ir::TargetInfo& target, const Architecture& architecture) {
  const auto add = [&](const MatrixUnit& unit) {
    target.ops = target.ops.with({ir::Op::multiply_in_memory});
    target.matrix_units[target.matrix_unit_count++] = unit;
  };
  if (architecture.units == Units::amx) {
    for (const DType input : {DType::bf16, DType::i8}) add(memory_unit(input, 16, 16, 4 * 16 * 16));
  } else if (architecture.units == Units::bf16_dots) {
    const int lanes = architecture.vector_bytes / 4, sums = architecture.vector_registers / 2 * lanes;
    const int columns = std::max(lanes, 8);
    add(memory_unit(DType::bf16, sums / (2 * columns), columns, sums));
  }
}

/// A processor with AMX multiplies f32 faster than pairs of bf16, so those are no stand-in for tiles that are refused.
bool suits_host(const Architecture& architecture) {
  return host_can_run(architecture) && !(architecture.units == Units::bf16_dots && has_amx());
}

}  // namespace

bool host_can_run(const Architecture& architecture) {
#ifdef __aarch64__
  if (architecture.byte_dots != ByteDots::none && !has_arm_dotprod()) return false;
  if (architecture.byte_dots == ByteDots::quads && !has_arm_i8mm()) return false;
  if (architecture.units == Units::bf16_dots && !has_arm_bf16()) return false;
  return architecture.instruction_set == InstructionSet::arm;
#else
  if (architecture.byte_dots == ByteDots::quads && !has_vnni(architecture.vector_bytes)) return false;
  if (architecture.units == Units::bf16_dots && !has_avx512_bf16()) return false;
  if (architecture.units == Units::amx && !(has_amx() && request_amx())) return false;
  return architecture.instruction_set == InstructionSet::x86 && architecture.vector_bytes <= x86_vector_bytes();
#endif
}

const Architecture& find_architecture(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Architecture& architecture : architectures) {
    if (name.empty() ? suits_host(architecture) : name == architecture.name) return architecture;
    known.push_back(architecture.name);
  }
  if (name.empty()) throw_unavailable("the cpu device needs an x86-64 or a 64-bit Arm processor");
  throw_unavailable("\"{}\" is no architecture of the cpu device, which knows {}", name, joined(known));
}

const Architecture* best_for_host(ir::Table<const char*> names) {
  for (const Architecture& architecture : architectures)
    if (host_can_run(architecture) && std::ranges::count(names, architecture.name) > 0) return &architecture;
  return nullptr;
}

ir::TargetInfo target_of(const Architecture& architecture, int threads) {
  using enum ir::Op;
  ir::TargetInfo target;
  plugin::set_text(target.arch, architecture.name);
  target.ops =
      target.ops.with(ir::Tier::subgroup).with({lane, subgroup, prefetch, subgroup_sum, subgroup_min, subgroup_max});
  if (architecture.byte_dots != ByteDots::none) target.ops = target.ops.with({dot_bytes});
  add_units(target, architecture);
  target.subgroup_size = subgroup_size;
  target.max_buffers = 256;
  target.shared_bytes = std::int64_t{4} << 20;
  target.compute_units = threads;
  target.vector_bytes = architecture.vector_bytes;
  target.vector_registers = architecture.vector_registers;
  const DataCaches caches = data_caches();
  target.l1_bytes = caches.l1_bytes;
  target.l2_bytes = caches.l2_bytes;
  target.dtypes = target.dtypes.with({DType::f64});
  // LLVM would convert these by calling functions that the C library may lack.
  target.dtypes = target.dtypes.without({DType::bf16});
  if (!architecture.converts_f16) target.dtypes = target.dtypes.without({DType::f16});
  target.has_addresses = target.has_ordered_atomics = true;
  return target;
}

}  // namespace giz::cpu
