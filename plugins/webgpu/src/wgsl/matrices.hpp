// Matrix units, through Dawn's subgroup matrices.
//
// WGSL does not say which thread holds which sum. So an accumulator is a grid of its opaque matrices, and the threads
// get or set their elements through workgroup memory, in the layout that the unit states. That takes barriers.
#pragma once

#include <set>

#include "codegen/src/source/body.hpp"
#include "plugins/webgpu/src/wgsl/storage.hpp"

namespace giz::webgpu::wgsl {

/// Of each block. They lie side by side in a row.
inline constexpr int sums_for_thread = 8;
/// The workgroup memory that a target with a unit keeps from its kernels: one block of sums, and a condition.
inline constexpr std::int64_t bytes_kept_for_matrices = 16 * 16 * 4 + 16;

/// `side` is 8 or 16.
[[nodiscard]] MatrixUnit matrix_unit(int side);
/// A shader that does nothing, with all that the printer writes for that unit.
[[nodiscard]] std::string sample_with_matrices(int side, int threads);

class Matrices {
 public:
  /// What the exchange of sums needs at least.
  [[nodiscard]] static std::int64_t least_bytes(const ir::Program& program);

  /// It takes `spare_bytes` of workgroup memory at most.
  Matrices(const ir::Program& program, const Storage& storage, std::int64_t spare_bytes);

  // Both are empty for a program with no product.
  [[nodiscard]] std::string_view directives() const;
  [[nodiscard]] std::string declarations() const;

  [[nodiscard]] bool is_accumulator(ir::Id variable) const { return accumulators_.contains(variable); }
  /// For `tile_multiply`, and for `variable`, `get` and `set` of an accumulator, whose "elements" are its blocks.
  source::Elements print(source::Body& body, const ir::Instruction& instruction) const;

 private:
  void multiply(source::Body& body, ir::Table<ir::Id> operands) const;
  [[nodiscard]] std::string load(source::Body& body, std::string_view kind, const ir::TileOperand& tile,
                                 const std::string& first, int row, int column) const;
  [[nodiscard]] source::Elements get(source::Body& body, const source::Elements& blocks) const;
  void set(source::Body& body, const source::Elements& blocks, ir::Id value) const;
  /// Each subgroup runs `write`, and then `read`, on a slot of the exchange.
  void exchange(source::Body& body, const std::string& write, const std::string& read) const;
  [[nodiscard]] std::string sums_type() const;

  const Storage& storage_;
  std::set<ir::Id> accumulators_;
  MatrixUnit unit_;
  /// With fewer slots than subgroups, those take turns.
  int subgroups_ = 0, slots_ = 0;
};

}  // namespace giz::webgpu::wgsl
