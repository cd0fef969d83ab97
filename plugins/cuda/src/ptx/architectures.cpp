#include "plugins/cuda/src/ptx/architectures.hpp"

#include <giz/plugin/status.hpp>

#include "codegen/src/support/text.hpp"

namespace giz::cuda {
namespace {

using ir::Op;

struct Architecture {
  Dialect dialect;
  int shared_kib;  // The most that one workgroup can ask for.
  int multiprocessors;
  int max_cluster;
};

// clang-format off
constexpr Architecture architectures[] = {
    {{75, 70},        64,  40, 1},
    {{80, 71},       163, 108, 1},
    {{86, 71},        99,  82, 1},
    {{87, 74},       163,  16, 1},
    {{89, 84},        99, 128, 1},
    {{90, 80, true}, 227, 132, 8},
    {{100, 86},      227, 148, 1},
    {{103, 88},      227, 148, 1},
    {{110, 90},      227,  20, 1},
    {{120, 87},       99, 170, 1},
    {{121, 88},       99,  48, 1},
};
// clang-format on

std::string name_of(const Architecture& architecture) { return formatted("sm_{}", architecture.dialect.capability); }

const Architecture* find(std::string_view arch) {
  for (const Architecture& architecture : architectures) {
    const std::string name = name_of(architecture);
    if (arch == name || (architecture.dialect.chip_specific && arch == name + "a")) return &architecture;
  }
  return nullptr;
}

int highest_ptx_version(int driver_version) {
  const int major = driver_version / 1000, minor = driver_version % 1000 / 10;
  const int lag = major == 12 && minor >= 6 ? 1 : 0;  // CUDA 12.6 brought no new PTX.
  return (major - 4) * 10 + minor - lag;
}

/// That of mma.sync. One instruction takes 32 bytes of K, but for f64.
MatrixUnit subgroup_unit(DType input, DType right_input) {
  constexpr int tf32_fraction_bits = 10, float8_sum_fraction_bits = 13;
  const auto bytes = static_cast<int>(size_of(input));
  MatrixUnit unit = portable_matrix_unit(input);
  unit.right_input = right_input;
  unit.sum = input == DType::i8 ? DType::i32 : input == DType::f64 ? DType::f64 : DType::f32;
  unit.depth = input == DType::f64 ? 16 : 32 / bytes;
  unit.chains = bytes == 2;
  unit.left.is_k_major = unit.right.is_k_major = bytes == 1;
  if (input == DType::f32) unit.input_fraction_bits = tf32_fraction_bits;
  if (is_float8(input)) unit.sum_fraction_bits = float8_sum_fraction_bits;
  return unit;
}

/// That of wgmma: four subgroups, each of which holds 16 rows as it would alone.
MatrixUnit for_four_subgroups(MatrixUnit unit) {
  unit.reads_shared = true;
  unit.threads = 128;
  unit.rows = 64;
  unit.layout.thread_bits[5] = {16, 0};
  unit.layout.thread_bits[6] = {32, 0};
  unit.left.is_k_major = unit.right.is_k_major = size_of(unit.input) != 2;
  if (unit.input != DType::i8) return unit;
  unit.columns = 16;
  unit.layout.element_bits[2] = {0, 8};
  return unit;
}

void add_matrix_units(ir::TargetInfo& target, const Dialect& dialect) {
  using enum DType;
  const auto add = [&](const MatrixUnit& unit) { target.matrix_units[target.matrix_unit_count++] = unit; };
  if (dialect.capability < 80) {
    MatrixUnit turing = subgroup_unit(f16, f16);
    turing.depth = 8;
    return add(turing);
  }
  for (const DType input : {f16, bf16, i8, f32}) {
    if (dialect.chip_specific) add(for_four_subgroups(subgroup_unit(input, input)));
    add(subgroup_unit(input, input));
  }
  add(subgroup_unit(f64, f64));
  if (dialect.capability < 89) return;
  // Beside wgmma, mma.sync only imitates 8-bit floats, and with other bits.
  for (const DType left : {f8_e4m3, f8_e5m2})
    for (const DType right : {f8_e4m3, f8_e5m2})
      add(dialect.chip_specific ? for_four_subgroups(subgroup_unit(left, right)) : subgroup_unit(left, right));
}

ir::OpSet ops_of(const Architecture& architecture) {
  ir::OpSet ops = ir::OpSet{}.with(ir::Tier::plain).with(ir::Tier::subgroup).with(ir::Tier::matrix);
  ops = ops.with({Op::lane, Op::subgroup, Op::fast_exp2, Op::fast_log2, Op::fast_reciprocal, Op::fast_rsqrt,
                  Op::fast_tanh, Op::fast_fma, Op::permute_bytes, Op::dot_bytes, Op::prefetch});
  ops = ops.with({Op::break_loop, Op::continue_loop, Op::exit, Op::ballot});
  if (architecture.dialect.capability >= 80) ops = ops.with({Op::copy_async, Op::commit_copies, Op::await_copies});
  if (architecture.dialect.capability >= 90) {
    ops = ops.with({Op::await_grid, Op::publish_shared, Op::barrier_among, Op::arrive, Op::arrive_expecting,
                    Op::await_phase, Op::tensor_load, Op::tensor_store, Op::await_tensor_stores});
  }
  if (architecture.max_cluster > 1) ops = ops.with({Op::arrive_at, Op::cluster_barrier});
  if (architecture.dialect.chip_specific) ops = ops.with({Op::set_registers});
  return ops;
}

}  // namespace

std::optional<ir::TargetInfo> describe_architecture(std::string_view arch) {
  const Architecture* architecture = find(arch);
  if (architecture == nullptr) return std::nullopt;
  ir::TargetInfo target;
  plugin::set_text(target.arch, name_of(*architecture));
  target.ops = ops_of(*architecture);
  target.subgroup_size = 32;
  target.max_cluster = architecture->max_cluster;
  target.max_buffers = 256;  // Half of the 4 KiB that a kernel's parameters may take.
  target.shared_bytes = std::int64_t{architecture->shared_kib} * 1024;
  target.compute_units = architecture->multiprocessors;
  target.dtypes = target.dtypes.with({DType::f64});
  if (architecture->dialect.capability < 80) target.dtypes = target.dtypes.without({DType::bf16});
  if (architecture->dialect.capability >= 89) target.dtypes = target.dtypes.with({DType::f8_e4m3, DType::f8_e5m2});
  target.has_addresses = target.has_ordered_atomics = target.has_forward_progress = true;
  add_matrix_units(target, architecture->dialect);
  return target;
}

std::optional<std::string> architecture_for(int capability, int driver_version) {
  const Architecture* best = nullptr;
  for (const Architecture& architecture : architectures) {
    const Dialect& dialect = architecture.dialect;
    const bool chip_takes = dialect.chip_specific ? capability == dialect.capability : capability >= dialect.capability;
    if (chip_takes && dialect.ptx_version <= highest_ptx_version(driver_version)) best = &architecture;
  }
  return best != nullptr ? std::optional(name_of(*best)) : std::nullopt;
}

std::optional<Dialect> dialect_of(std::string_view arch) {
  const Architecture* architecture = find(arch);
  return architecture != nullptr ? std::optional(architecture->dialect) : std::nullopt;
}

}  // namespace giz::cuda
