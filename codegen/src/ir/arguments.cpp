// What crosses between the host and a program: its target, and the arguments of a run.
#include <algorithm>
#include <iterator>

#include "codegen/src/ir/inspect.hpp"
#include "codegen/src/ir/verify.hpp"
#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/overflow.hpp"

namespace giz::ir {

Target to_target(const TargetInfo& info, std::string_view kind) {
  const auto units = [&](bool (*is_wanted)(const MatrixUnit&)) {
    std::vector<MatrixUnit> wanted;
    std::copy_if(info.matrix_units, info.matrix_units + info.matrix_unit_count, std::back_inserter(wanted), is_wanted);
    return wanted;
  };
  const std::int64_t indexed_bytes = info.dtypes.has(DType::i64) ? INT64_MAX : std::int64_t{1} << 31;
  return {.kind = std::string(kind),
          .arch = info.arch,
          .subgroup_size = info.subgroup_size,
          .max_threads = info.max_threads,
          .shared_bytes = info.shared_bytes,
          .has_tma = info.ops.has(Op::tensor_load),
          .has_async_copy = info.ops.has(Op::copy_async),
          .has_roles = info.ops.has(Op::await_phase),
          .has_register_budgets = info.ops.has(Op::set_registers),
          .has_early_start = info.ops.has(Op::await_grid),
          .max_cluster = info.max_cluster,
          .matrix_units = units(is_usable),
          .compute_units = info.compute_units,
          .vector_bytes = info.vector_bytes,
          .vector_registers = info.vector_registers,
          .l1_bytes = info.l1_bytes,
          .l2_bytes = info.l2_bytes,
          .max_blocks = info.max_blocks,
          .max_buffers = info.max_buffers,
          .max_buffer_bytes = std::min(info.max_buffer_bytes, indexed_bytes),
          .has_addresses = info.has_addresses,
          .has_narrow_stores = info.has_narrow_types(),
          .exact_f32 = info.exact_f32,
          .has_fused_fma = info.has_fused_fma,
          .has_f64 = info.dtypes.has(DType::f64),
          .has_ordered_atomics = info.has_ordered_atomics,
          .has_forward_progress = info.has_forward_progress,
          .has_byte_dots = info.ops.has(Op::dot_bytes),
          .memory_units = units(is_memory_unit)};
}

std::uint64_t encode_scalar(const ScalarParameter& parameter, const Scalar& number) {
  if (size_of(parameter.declared) == size_of(parameter.dtype)) return number.bits(parameter.declared);
  if (!is_float(parameter.declared)) return number.bits(parameter.dtype);
  return convert_float(number.bits(parameter.declared), parameter.declared, parameter.dtype);
}

std::int64_t resolve(const Program& program, const Extent& extent, Table<std::uint64_t> scalars) {
  if (extent.scalar == no_id) return extent.constant;
  const std::uint64_t slot = scalars[extent.scalar];
  return program.scalars[extent.scalar].dtype == DType::i32 ? static_cast<std::int32_t>(slot)
                                                            : static_cast<std::int64_t>(slot);
}

void check_view_arguments(const Program& program, const TiledView& view, Table<std::uint64_t> scalars,
                          std::int64_t buffer_offset, std::int64_t buffer_bytes) {
  constexpr std::int64_t alignment = 16, largest_stride = std::int64_t{1} << 40;
  const Memory& memory = program.memories[view.memory];
  const std::int64_t element = size_of(memory.dtype);
  const auto refuse = [&](const std::string& problem) {
    throw_usage("run: the tiled view of buffer {} of kernel `{}` {}", memory.parameter, program.name, problem);
  };
  if (buffer_offset % alignment != 0) refuse(formatted("starts at byte {}, not at a multiple of 16", buffer_offset));

  std::int64_t reach = element;
  for (int axis = 0; axis < view.rank; ++axis) {
    const std::int64_t size = resolve(program, view.sizes[axis], scalars);
    const std::int64_t stride = resolve(program, view.strides[axis], scalars);
    if (size < 1 || size > INT32_MAX) refuse(formatted("has size {} on axis {}, outside 1 to 2^31 - 1", size, axis));
    if (stride < 0 || stride >= largest_stride / element || (axis + 1 < view.rank && stride * element % alignment != 0))
      refuse(formatted("has stride {} on axis {}, which is not a multiple of 16 bytes under 2^40", stride, axis));
    std::int64_t span = 0;
    if (multiply_overflows(size - 1, stride * element, span) || add_overflows(reach, span, reach)) reach = INT64_MAX;
  }
  // A copy engine writes 16 bytes at a time, and would write past a row that ends between them.
  const std::int64_t row_bytes = resolve(program, view.sizes[view.rank - 1], scalars) * element;
  if (memory.space == Space::output && row_bytes % alignment != 0)
    refuse(formatted("is of an output, so its rows must be a multiple of 16 bytes, not {}", row_bytes));
  if (reach > buffer_bytes) refuse(formatted("covers {} bytes, but the buffer has {}", reach, buffer_bytes));
}

}  // namespace giz::ir
