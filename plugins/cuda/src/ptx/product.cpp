// Tile products: mma.sync for units of one subgroup, and wgmma for those of four.
#include <algorithm>
#include <map>

#include "codegen/src/ir/split_index.hpp"
#include "plugins/cuda/src/ptx/emitter.hpp"

namespace giz::cuda::ptx {
namespace {

constexpr int element_bytes = 2;

/// Either operand of a product in workgroup memory, seen as [outer, k]: outer is the left one's row and the right one's
/// column.
class SharedOperand {
 public:
  SharedOperand(Emitter& out, const ir::TileOperand& tile, ir::Id first, bool is_right)
      : out_(out), tile_(tile), memory_(out.program().memories[tile.memory]), is_right_(is_right) {
    tile_.transposed = tile.transposed != is_right;
    // Tiles that lie a constant apart then share the registers of their addresses.
    const ir::SplitIndex parts =
        memory_.swizzle == 0 ? ir::split_index(out.program(), first) : ir::SplitIndex{first, 0};
    start_ = out.linear_address(memory_, parts.value, element_bytes);
    constant_ = parts.constant;
  }

  /// Whether neighbours in k are not neighbours in memory.
  [[nodiscard]] bool transposed() const { return tile_.transposed; }

  /// Loads 8x8 blocks from (outer, k), one register each. Each count is 1 or 2. They come in the order that mma
  /// takes, or the assembler would move them: `outer` runs fastest in the left operand, and k in the right.
  [[nodiscard]] Registers load_blocks(int outer, int k, int outer_count, int k_count) {
    Register& rows = lane_rows_[{outer_count, k_count}];
    if (rows.empty()) rows = lane_row(outer_count, k_count);
    Registers blocks(static_cast<std::size_t>(outer_count * k_count));
    std::ranges::generate(blocks, [&] { return out_.fresh(DType::u32); });
    const std::string from = out_.shared_operand(memory_, rows, constant_ * element_bytes + bytes_to(outer, k));
    out_.emit("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {};", blocks.size(), transposed() ? ".trans" : "",
              braced(blocks, 0, blocks.size()), from);
    return blocks;
  }

  /// What tells wgmma where the operand lies from (outer, k) on. Its fields count 16 bytes.
  [[nodiscard]] Register descriptor(int outer, int k) {
    if (start_field_.empty()) start_field_ = out_.word("bfe.u32", start_, 4, 14);
    const std::int64_t between_panels = transposed() ? tile_.panel_stride * element_bytes / 16 % (1 << 14) : 1;
    const std::uint32_t between_eight_rows = 8U * memory_.swizzle / 16;
    const std::uint32_t swizzle_code = memory_.swizzle == 128 ? 1 : memory_.swizzle == 64 ? 2 : 3;
    const Register low = out_.word("add.s32", start_field_, bytes_to(outer, k) / 16 + (between_panels << 16));
    return out_.compute(DType::i64, "mov.b64", formatted("{{{}, {}}}", low, swizzle_code << 30 | between_eight_rows));
  }

 private:
  [[nodiscard]] std::int64_t bytes_to(int outer, int k) const { return tile_.offset(outer, k) * element_bytes; }

  /// For ldmatrix, lane l points at stored row l % 8 of block l / 8.
  Register lane_row(int outer_count, int k_count) {
    const Register lane = out_.word("mov.u32", "%tid.x");  // Unlike %laneid, the assembler reads it once.
    Register address = out_.word("mad.lo.s32", out_.word("and.b32", lane, 7), tile_.pitch * element_bytes, start_);
    const auto step_by = [&](int bit, std::int64_t bytes) {
      address = out_.word("mad.lo.s32", out_.word("bfe.u32", lane, bit, 1), bytes, address);
    };
    if (outer_count == 2) step_by(is_right_ && k_count == 2 ? 4 : 3, bytes_to(8, 0));
    if (k_count == 2) step_by(!is_right_ && outer_count == 2 ? 4 : 3, bytes_to(0, 8));
    return address;
  }

  Emitter& out_;
  ir::TileOperand tile_;
  const ir::Memory& memory_;
  bool is_right_;
  Register start_, start_field_;
  std::int64_t constant_ = 0;
  std::map<std::pair<int, int>, Register> lane_rows_;
};

class ProductPrinter {
 public:
  ProductPrinter(Emitter& out, const ir::Instruction& instruction)
      : out_(out),
        operands_(out.program().operands_of(instruction)),
        product_(out.program().products[operands_[0]]),
        sums_(out.registers(operands_[1])),
        right_(out, product_.right, operands_[3], true) {
    if (product_.left.memory != ir::no_id) left_.emplace(out, product_.left, operands_[2], false);
  }

  void print() { product_.unit.reads_shared ? print_wgmma() : print_mma(); }

 private:
  [[nodiscard]] const Register& keep() const { return out_.single(operands_[4]); }

  /// The thread's first sum in the block at (row, column).
  [[nodiscard]] std::size_t first_sum(int row, int column) const {
    const int block = row / product_.unit.rows * (product_.columns / 8) + column / 8;
    return 4 * static_cast<std::size_t>(block);
  }

  /// The left operand's registers for one unit's rows and `k_count` times 8 columns.
  Registers left_blocks(int row, int k, int k_count) {
    if (left_) return left_->load_blocks(row, k, 2, k_count);
    const auto first =
        out_.registers(operands_[2]).begin() + 2 * (row / product_.unit.rows * (product_.depth / 8) + k / 8);
    return {first, first + 2 * k_count};
  }

  void print_mma() {
    if (out_.constant_bits(operands_[4]) != 1)
      for (const Register& sum : sums_) out_.emit("selp.b32 {0}, {0}, 0, {1};", sum, keep());
    for (int k = 0; k < product_.depth; k += 16) {
      const int k_count = std::min(2, (product_.depth - k) / 8);
      std::vector<Registers> lefts;
      for (int row = 0; row < product_.rows; row += 16) lefts.push_back(left_blocks(row, k, k_count));
      for (int column = 0; column < product_.columns; column += 16) {
        const int column_count = std::min(2, (product_.columns - column) / 8);
        const Registers rights = right_.load_blocks(column, k, column_count, k_count);
        for (int across = 0; across < column_count; ++across) {
          const auto first = rights.begin() + std::ptrdiff_t{across} * k_count;
          const Registers right(first, first + k_count);
          for (int row = 0; row < product_.rows; row += 16)
            multiply_block(first_sum(row, column + 8 * across), lefts[row / 16], right);
        }
      }
    }
  }

  void multiply_block(std::size_t first, const Registers& left, const Registers& right) {
    const auto blocks = static_cast<std::size_t>(product_.unit.depth / 8);
    for (std::size_t at = 0; at < right.size(); at += blocks) {
      out_.emit("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {2}, {3}, {4}, {2};", product_.unit.depth,
                name_of(product_.unit.input), braced(sums_, first, 4), braced(left, 2 * at, 2 * blocks),
                braced(right, at, blocks));
    }
  }

  void print_wgmma() {
    const Register always = out_.test("mov.pred", 1);
    const std::string transposes = left_ ? formatted("{:d}, {:d}", left_->transposed(), right_.transposed())
                                         : formatted("{:d}", right_.transposed());
    out_.emit("wgmma.fence.sync.aligned;");
    for (int k = 0; k < product_.depth; k += 16) {
      const Register right = right_.descriptor(0, k);
      for (int row = 0; row < product_.rows; row += 64) {
        const std::string left = left_ ? left_->descriptor(row, k) : braced(left_blocks(row, k, 2), 0, 4);
        out_.emit("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, {4}, {5}, 1, 1, {6};",
                  product_.columns, name_of(product_.unit.input), braced(sums_, first_sum(row, 0), first_sum(64, 0)),
                  left, right, k == 0 ? keep() : always, transposes);
      }
    }
    out_.emit("wgmma.commit_group.sync.aligned;");
  }

  Emitter& out_;
  ir::Table<ir::Id> operands_;
  const ir::Product& product_;
  const Registers& sums_;
  std::optional<SharedOperand> left_;
  SharedOperand right_;
};

}  // namespace

void print_product(Emitter& out, const ir::Instruction& instruction) {
  if (instruction.op == ir::Op::tile_multiply) return ProductPrinter(out, instruction).print();
  // mma.sync has ended by the time that its result is used; only wgmma is waited for.
  const auto runs_by_itself = [](const ir::Product& product) { return product.unit.reads_shared; };
  const ir::Table<ir::Product> products = out.program().products;
  if (std::ranges::none_of(products, runs_by_itself)) return;
  out.emit("wgmma.wait_group.sync.aligned {};",
           std::ranges::all_of(products, runs_by_itself) ? instruction.immediate : 0);
}

}  // namespace giz::cuda::ptx
