// Printing the operations that touch no memory: arithmetic, rearranging vectors, and exchanges between lanes.
#pragma once

#include <map>

#include "plugins/cpu/src/print/subgroup.hpp"

namespace giz::cpu {

/// Spread parts as another dtype of the same total size.
Parts bitcast_parts(llvm_ir::Writer& out, const Parts& parts, DType to);

class Computation {
 public:
  explicit Computation(Subgroup& subgroup) : subgroup_(subgroup), out_(subgroup.out) {}

  Parts elementwise(ir::Id id);
  Parts bitcast(ir::Id id);
  Parts splat(ir::Id id);
  Parts pack(ir::Id id);
  Parts extract(ir::Id id);
  Parts shuffle(ir::Id id);
  /// For subgroup_sum, subgroup_min and subgroup_max, whose step is `op`.
  Parts reduce(ir::Id id, ir::Op op);

 private:
  std::optional<Value> pack_by_shuffle(ir::Table<ir::Id> elements);

  Subgroup& subgroup_;
  llvm_ir::Writer& out_;
  std::map<ir::Id, Value> extracted_from_;
};

}  // namespace giz::cpu
