// Programs and targets as bytes, for cache keys.
#include <type_traits>

#include "codegen/src/ir/inspect.hpp"

namespace giz::ir {
namespace {

/// Writes fields one by one, so that a struct's padding never gets in.
class Fields {
 public:
  template <class... T>
  void add(const T&... fields) {
    (add_one(fields), ...);
  }
  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  template <class T>
    requires std::has_unique_object_representations_v<T>
  void add_one(const T& field) {
    bytes_.append(reinterpret_cast<const char*>(&field), sizeof field);
  }
  template <class T>
  void add_one(const Table<T>& table) {
    add(table.size());
    for (const T& row : table) add(row);
  }
  void add_one(std::string_view text) { add(Table<char>{text.data(), static_cast<std::uint32_t>(text.size())}); }
  void add_one(const Instruction& row) {
    add(row.op, row.type.dtype, row.type.elements, row.operand_count, row.immediate);
  }
  void add_one(const Memory& row) {
    add(row.space, row.dtype, row.early, row.swizzle, row.arrivals, row.count, row.offset, row.parameter);
  }
  void add_one(const Extent& extent) { add(extent.scalar, extent.constant); }
  void add_one(const TiledView& row) {
    add(row.memory, row.rank, row.swizzle, row.mode);
    for (int axis = 0; axis < row.rank; ++axis) add(row.box[axis], row.sizes[axis], row.strides[axis]);
    for (const PixelRange& range : row.pixels) add(range.lower, range.upper, range.step);
  }
  void add_one(const TileOperand& tile) { add(tile.memory, tile.pitch, tile.panel_stride, tile.transposed); }
  void add_one(const Product& row) { add(row.unit, row.rows, row.columns, row.depth, row.left, row.right); }

  std::string bytes_;
};

}  // namespace

std::string fingerprint(const Program& program) {
  Fields fields;
  fields.add(program.ir_version, std::string_view(program.name), program.threads, program.cluster,
             program.resident_blocks, program.shared_bytes, program.max_global_threads);
  fields.add(program.instructions, program.operands, program.memories, program.scalars, program.views, program.products,
             program.text);
  return fields.take();
}

std::string fingerprint(const TargetInfo& target) {
  Fields fields;
  fields.add(std::string_view(target.arch), target.ops, target.subgroup_size, target.vector_bytes,
             target.vector_registers, target.dtypes, target.converts_f16_pairs, target.has_fused_fma,
             Table<MatrixUnit>{target.matrix_units, static_cast<std::uint32_t>(target.matrix_unit_count)});
  return fields.take();
}

}  // namespace giz::ir
