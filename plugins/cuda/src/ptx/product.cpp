// Tile products: mma.sync for units of one subgroup, and wgmma for those of four.
#include <algorithm>

#include "plugins/cuda/src/ptx/shared_operand.hpp"

namespace giz::cuda::ptx {
namespace {

std::string_view operand_type(DType dtype) {
  if (is_float8(dtype)) return float8_type(dtype);
  return dtype == DType::i8 ? "s8" : dtype == DType::f32 ? "tf32" : name_of(dtype);
}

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

  void print() {
    if (product_.unit.reads_shared) return print_wgmma();
    if (out_.constant_bits(operands_[4]) != 1) clear_unless_kept();
    product_.unit.input == DType::f64 ? print_mma_of_doubles() : print_mma();
  }

 private:
  [[nodiscard]] const Register& keep() const { return out_.single(operands_[4]); }

  /// The assembler folds a selection into the mma, and for f64 then mixes up the words of the last two sums.
  void clear_unless_kept() {
    if (product_.unit.sum != DType::f64) {
      for (const Register& sum : sums_) out_.emit("selp.b32 {0}, {0}, 0, {1};", sum, keep());
      return;
    }
    const Register mask = out_.compute(DType::i64, "selp.b64", -1, 0, keep());
    for (const Register& sum : sums_) out_.emit("and.b64 {0}, {0}, {1};", sum, mask);
  }

  /// Those of the sums and of both operands, such as "f32.e4m3.e5m2".
  [[nodiscard]] std::string types() const {
    const MatrixUnit& unit = product_.unit;
    return formatted("{}.{}.{}", number_type(unit.sum), operand_type(unit.input), operand_type(unit.right_input));
  }

  /// The thread's first sum in the block at (row, column).
  [[nodiscard]] std::size_t first_sum(int row, int column) const {
    const int block = row / product_.unit.rows * (product_.columns / 8) + column / 8;
    return 4 * static_cast<std::size_t>(block);
  }

  /// The left operand's registers for one unit's rows and `k_count` blocks along k.
  Registers left_blocks(int row, int k, int k_count) {
    if (left_) return left_->load_blocks(row, k, 2, k_count);
    const auto first =
        out_.registers(operands_[2]).begin() + 2 * (row / product_.unit.rows * (product_.depth / 8) + k / 8);
    return {first, first + 2 * k_count};
  }

  void print_mma() {
    for (int k = 0; k < product_.depth; k += 2 * right_.run()) {
      const int k_count = std::min(2, (product_.depth - k) / right_.run());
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
    const auto blocks = static_cast<std::size_t>(product_.unit.depth / right_.run());
    for (std::size_t at = 0; at < right.size(); at += blocks) {
      emit_mma(16, product_.unit.depth, braced(sums_, first, 4), braced(left, 2 * at, 2 * blocks),
               braced(right, at, blocks));
    }
  }

  void emit_mma(int rows, int depth, std::string_view sums, std::string_view left, std::string_view right) {
    out_.emit("mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3} {4}, {5}, {6}, {4};", rows, depth, types(),
              number_type(product_.unit.sum), sums, left, right);
  }

  void print_mma_of_doubles() {
    for (int k = 0; left_ && k < product_.depth; k += product_.unit.depth) {
      std::vector<Registers> rights;
      for (int column = 0; column < product_.columns; column += 8) rights.push_back(right_.load_doubles(column, k));
      for (int row = 0; row < product_.rows; row += 16) {
        const Registers upper = left_->load_doubles(row, k), lower = left_->load_doubles(row + 8, k);
        Registers left;
        for (std::size_t at = 0; at < upper.size(); ++at) left.insert(left.end(), {upper[at], lower[at]});
        for (int column = 0; column < product_.columns; column += 8)
          multiply_doubles(first_sum(row, column), left, rights[column / 8]);
      }
    }
  }

  void multiply_doubles(std::size_t first, const Registers& left, const Registers& right) {
    if (out_.dialect().capability >= 90)
      return emit_mma(16, 16, braced(sums_, first, 4), braced(left, 0, 8), braced(right, 0, 4));
    for (std::size_t at = 0; at < left.size(); ++at)
      emit_mma(8, 4, braced(sums_, first + at % 2 * 2, 2), braced(left, at, 1), braced(right, at / 2, 1));
  }

  void print_wgmma() {
    const MatrixUnit& unit = product_.unit;
    const Register always = out_.test("mov.pred", 1);
    std::string options = is_float(unit.input) ? ", 1, 1" : "";  // Neither operand is negated.
    if (left_ && !unit.left.is_k_major) append_formatted(options, ", {:d}", left_->transposed());
    if (!unit.right.is_k_major) append_formatted(options, ", {:d}", right_.transposed());
    out_.emit("wgmma.fence.sync.aligned;");
    for (int k = 0; k < product_.depth; k += unit.depth) {
      const Register right = right_.descriptor(0, k);
      for (int row = 0; row < product_.rows; row += 64) {
        const std::string left = left_ ? left_->descriptor(row, k) : braced(left_blocks(row, k, 2), 0, 4);
        out_.emit("wgmma.mma_async.sync.aligned.m64n{}k{}.{} {}, {}, {}, {}{};", product_.columns, unit.depth, types(),
                  braced(sums_, first_sum(row, 0), first_sum(64, 0)), left, right, k == 0 ? keep() : always, options);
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
