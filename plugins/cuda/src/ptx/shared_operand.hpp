// Either operand of a tile product, in workgroup memory.
#pragma once

#include <map>

#include "plugins/cuda/src/ptx/emitter.hpp"

namespace giz::cuda::ptx {

/// It is seen as [outer, k]: outer is the left one's row and the right one's column.
class SharedOperand {
 public:
  SharedOperand(Emitter& out, const ir::TileOperand& tile, ir::Id first, bool is_right);

  /// Whether neighbours in k are not neighbours in memory.
  [[nodiscard]] bool transposed() const { return tile_.transposed; }
  /// The elements of 16 bytes. A block has 8 rows of that length.
  [[nodiscard]] int run() const { return 16 / element_bytes_; }

  /// Loads blocks from (outer, k), one register each. Each count is 1 or 2. They come in the order that mma takes, or
  /// the assembler would move them: `outer` runs fastest in the left operand, and k in the right.
  [[nodiscard]] Registers load_blocks(int outer, int k, int outer_count, int k_count);
  /// A lane's four f64 of 8 rows and 16 k.
  [[nodiscard]] Registers load_doubles(int outer, int k);
  /// What tells wgmma where the operand lies from (outer, k) on.
  [[nodiscard]] Register descriptor(int outer, int k);

 private:
  [[nodiscard]] std::int64_t bytes_to(int outer, int k) const { return tile_.offset(outer, k) * element_bytes_; }
  [[nodiscard]] std::string operand(const Register& lane_address, int outer, int k) const;
  [[nodiscard]] Register lane_bit(int bit) const;
  [[nodiscard]] Register lane_row(int outer_count, int k_count) const;
  [[nodiscard]] Register lane_element(int k_for_lane, const Register& from) const;
  [[nodiscard]] Registers load_words(int outer, int k, int outer_count, int k_count);

  Emitter& out_;
  ir::TileOperand tile_;
  const ir::Memory& memory_;
  bool is_right_;
  int element_bytes_;
  Register start_, start_field_;
  std::int64_t constant_ = 0;
  std::map<std::pair<int, int>, Register> lane_rows_;
  Registers lane_elements_;
};

}  // namespace giz::cuda::ptx
