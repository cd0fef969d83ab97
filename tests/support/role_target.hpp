// A target with all three tiers, for kernels that need no real architecture.
#pragma once

#include <giz/ir/target_info.hpp>

namespace giz::test {

/// Two subgroups that multiply straight from workgroup memory.
constexpr MatrixUnit wide_unit(DType input) {
  MatrixUnit unit = portable_matrix_unit(input);
  unit.chains = unit.reads_shared = true;
  unit.threads = 64;
  unit.rows = 32;
  unit.layout.thread_bits[5] = {16, 0};
  return unit;
}

constexpr ir::TargetInfo role_target() {
  using enum ir::Tier;
  return {.arch = "roles",
          .ops = ir::OpSet{}.with(plain).with(subgroup).with(optional).with(matrix).with(async),
          .subgroup_size = 32,
          .max_cluster = 4,
          .matrix_unit_count = 4,
          .matrix_units = {wide_unit(DType::f16), wide_unit(DType::bf16), portable_matrix_unit(DType::f16),
                           portable_matrix_unit(DType::bf16)},
          .has_addresses = true,
          .has_ordered_atomics = true};
}

}  // namespace giz::test
