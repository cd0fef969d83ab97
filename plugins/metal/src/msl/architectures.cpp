#include "plugins/metal/src/msl/architectures.hpp"

#include <giz/plugin/status.hpp>

#include "codegen/src/support/text.hpp"
#include "plugins/metal/src/kernel_abi.hpp"

namespace giz::metal {
namespace {

std::string name_of_family(int family) { return formatted("apple{}", family); }

/// `simdgroup_matrix`. Metal does not promise its layout, so a device confirms it before the first product.
MatrixUnit simdgroup_unit(DType input) {
  return {.input = input,
          .chains = true,
          .threads = subgroup_size,
          .rows = 8,
          .columns = 8,
          .depth = 8,
          .max_columns = 256,
          .layout = {.thread_bits = {{0, 2}, {1, 0}, {2, 0}, {0, 4}, {4, 0}}, .element_bits = {{0, 1}}}};
}

}  // namespace

std::optional<int> family_named(std::string_view arch) {
  if (arch == name_of_family(paravirtual_family)) return paravirtual_family;
  for (int family = oldest_family; family <= newest_family; ++family)
    if (arch == name_of_family(family)) return family;
  return std::nullopt;
}

ir::TargetInfo target_of(int family) {
  using enum ir::Op;
  ir::TargetInfo target;
  plugin::set_text(target.arch, name_of_family(family));
  // Metal's fast tanh is NaN for large arguments, and its subgroup sums have no stated order.
  target.ops = target.ops.with({fast_exp2, fast_log2, fast_rsqrt});
  target.max_buffers = words_slot;
  target.shared_bytes = 32 << 10;
  target.compute_units = 8;
  target.exact_f32 = false;  // Subnormals may become zero.
  if (family == paravirtual_family) return target;

  target.ops = target.ops.with(ir::Tier::subgroup).with(ir::Tier::matrix);
  target.subgroup_size = subgroup_size;
  for (const DType input : {DType::f16, DType::bf16})
    target.matrix_units[target.matrix_unit_count++] = simdgroup_unit(input);
  return target;
}

}  // namespace giz::metal
