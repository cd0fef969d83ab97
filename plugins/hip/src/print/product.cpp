// Tile products, by MFMA and WMMA.
//
// The hardware gives each lane one column of D = A x B, but takes each lane's share of A from one row. So we have it
// work out the transposed product: A is our right operand and B our left, each seen as [outer, k]. A lane then holds
// consecutive columns of one of our rows, which it can store as a vector, and feed to the next multiply as they are.
//
// A right operand that is stored as [k, outer] would take a load for each element. There, the hardware's blocks take
// turns at our columns, so that one load serves several of them. The sums then lie in other registers of the same lane.
#include <algorithm>

#include "plugins/hip/src/matrix_instructions.hpp"
#include "plugins/hip/src/print/emitter.hpp"

namespace giz::hip::print {
namespace {

/// Words of e4m3 as the FNUZ codes of half their values. Only -0 and the NaNs change, to 0 and 0x80. No sum here
/// carries out of its byte.
Value as_fnuz(Emitter& out, const Value& words) {
  constexpr std::int64_t ones = 0x01010101, magnitudes = 0x7F * ones, signs = 0x80 * ones;
  const Value magnitude = out.binary("and", words, magnitudes);
  const Value is_nan = out.binary("and", out.binary("lshr", out.binary("add", magnitude, ones), 7), ones);
  const Value is_nonzero = out.binary("and", out.binary("add", magnitude, magnitudes), signs);
  return out.binary("or", out.binary("add", magnitude, is_nan), out.binary("and", words, is_nonzero));
}

/// What a lane supplies of a block of an operand: `count` consecutive k of one outer row. Any order of k will do, as
/// long as both operands have the same.
struct Share {
  Value outer, first_k;
  int count;
};

/// Either operand in workgroup memory.
class SharedOperand {
 public:
  SharedOperand(Emitter& out, const ir::TileOperand& tile, const Value& first, bool is_right, const Share& share)
      : out_(out), tile_(tile), memory_(out.program().memories[tile.memory]), count_(share.count) {
    tile_.transposed = tile.transposed != is_right;
    // No block crosses a panel, so within one the index is linear.
    const Value& down = tile_.transposed ? share.first_k : share.outer;
    const Value& across = tile_.transposed ? share.outer : share.first_k;
    const Value own = out.binary("add", out.binary("mul", down, tile_.pitch), across);
    start_ = out.binary("mul", out.binary("add", first, own), element_bytes());
  }

  /// The lane's shares of interleaved blocks from (outer, k), element by element.
  [[nodiscard]] Value load(int outer, int k, int blocks = 1) const {
    const Type run = {memory_.dtype, tile_.transposed ? blocks : std::min(count_, 16 / element_bytes())};
    std::vector<Value> runs;
    for (int step = 0; step < count_; step += run.count / blocks) {
      const Value pointer = lds_address(out_, memory_, start_, tile_.offset(outer, k + step) * element_bytes());
      runs.push_back(out_.load(run, pointer, run.count * size_of(run.dtype)));
    }
    return out_.concatenate(runs);
  }

 private:
  [[nodiscard]] int element_bytes() const { return static_cast<int>(size_of(memory_.dtype)); }

  Emitter& out_;
  ir::TileOperand tile_;
  const ir::Memory& memory_;
  int count_;
  Value start_;
};

class ProductPrinter {
 public:
  ProductPrinter(Emitter& out, const ir::Instruction& instruction)
      : out_(out),
        operands_(out.program().operands_of(instruction)),
        product_(out.program().products[operands_[0]]),
        accumulator_(out.variable(operands_[1])),
        matrix_(matrix_instruction(out.chip(), product_.unit)),
        lane_(out.lane()) {}

  void print() {
    std::vector<Value> sums;
    for (const Value& address : accumulator_.addresses) {
      const Value old = out_.load(accumulator_.piece, address);
      sums.push_back(out_.select(out_.value(operands_[4]), old, llvm_ir::constant(old.type, 0)));
    }
    add_products(sums);
    // MFMA's chips have registers to spare, and their sums may lie in ones from which settling would copy them.
    for (const Value& sum : sums)
      if (!out_.chip().has_mfma()) out_.settle(sum);
    for (std::size_t block = 0; block < sums.size(); ++block) out_.store(sums[block], accumulator_.addresses[block]);
  }

 private:
  /// On gfx11 both halves of the wave supply all of k. Elsewhere each run of 16 lanes supplies a part.
  [[nodiscard]] bool repeats_operands() const { return out_.chip().matrix_core == MatrixCore::rdna3; }

  Share left_share() {
    const Value row = out_.binary("and", lane_, block_side - 1);
    if (repeats_operands()) return {row, constant_i32(0), matrix_.depth};
    const int count = matrix_.depth * block_side / product_.unit.threads;
    return {row, out_.binary("mul", out_.binary("lshr", lane_, 4), count), count};
  }

  /// gfx11 deals the rows of D to the two halves of the wave in turn. With our columns 0 to 7 as the even rows of A,
  /// and 8 to 15 as the odd ones, each half still gets consecutive columns.
  Value own_column() {
    Value row_of_a = out_.binary("and", lane_, block_side - 1);
    if (!repeats_operands()) return row_of_a;
    return out_.binary("or", out_.binary("shl", out_.binary("and", row_of_a, 1), 3), out_.binary("lshr", row_of_a, 1));
  }

  Share right_share() {
    Share share = left_share();
    const int elements = product_.unit.elements();
    const Value column = own_column(), holders_first = out_.binary("and", column, -elements);
    const Value element = out_.binary("mul", out_.binary("and", column, elements - 1), accumulator_.interleaved);
    const Value block_start = out_.binary("mul", out_.binary("udiv", element, elements), block_side);
    share.outer =
        out_.binary("or", out_.binary("or", block_start, holders_first), out_.binary("urem", element, elements));
    return share;
  }

  void add_products(std::vector<Value>& sums) {
    const SharedOperand right(out_, product_.right, out_.value(operands_[3]), true, right_share());
    std::optional<SharedOperand> left;
    if (product_.left.memory != ir::no_id)
      left.emplace(out_, product_.left, out_.value(operands_[2]), false, left_share());

    const int blocks_across = product_.columns / block_side, interleaved = accumulator_.interleaved;
    for (int k = 0; k < product_.depth; k += matrix_.depth) {
      std::vector<Value> lefts;
      for (int row = 0; row < product_.rows; row += block_side)
        lefts.push_back(as_operand(left ? left->load(row, k) : held_block(row, k)));
      Value loaded;
      for (int across = 0; across < blocks_across; ++across) {
        if (across % interleaved == 0) loaded = right.load(across * block_side, k, interleaved);
        const Value columns = as_operand(every_nth(loaded, across % interleaved, interleaved));
        for (std::size_t down = 0; down < lefts.size(); ++down) {
          Value& block = sums[down * blocks_across + across];
          block = multiply(columns, lefts[down], block);
        }
      }
    }
  }

  Value every_nth(const Value& vector, int first, int step) {
    std::vector<int> positions;
    for (int at = first; at < vector.type.count; at += step) positions.push_back(at);
    return step == 1 ? vector : out_.shuffle(vector, positions);
  }

  /// The lane's share of a block of a left operand in registers.
  Value held_block(int row, int k) {
    const int count = product_.unit.elements();
    const int block = row / block_side * (product_.depth / block_side) + k / block_side;
    const Value own = out_.slice(out_.value(operands_[2]), block * count, count);
    return repeats_operands() ? with_other_half(own) : own;
  }

  Value with_other_half(const Value& own) {
    const Value words = out_.bitcast(own, {DType::u32, own.type.count / 2}), mate = out_.binary("xor", lane_, 16);
    std::vector<Value> fetched;
    fetched.reserve(static_cast<std::size_t>(words.type.count));
    for (int at = 0; at < words.type.count; ++at) fetched.push_back(out_.from_lane(out_.slice(words, at, 1), mate));
    const Value other = out_.concatenate(fetched), is_first = out_.compare("ult", lane_, constant_i32(16));
    const Value both = out_.concatenate({out_.select(is_first, words, other), out_.select(is_first, other, words)});
    return out_.bitcast(both, own.type.times(block_side));
  }

  /// The instructions take bf16 as its bits, and bytes in words. MFMA takes those as one integer.
  Value as_operand(const Value& share) {
    if (share.type.dtype == DType::f16) return out_.bitcast(share, llvm_ir::halves(share.type.count));
    if (size_of(share.type.dtype) > 1) return share;
    Value words = out_.bitcast(share, {DType::u32, share.type.count / 4});
    if (matrix_.takes_fnuz) words = as_fnuz(out_, words);
    return out_.chip().has_mfma() ? out_.bitcast(words, {llvm_ir::unsigned_of_size(share.type.count)}) : words;
  }

  Value multiply(const Value& a, const Value& b, const Value& c) {
    const auto call = [&](List<Value> operands) { return out_.amdgcn(matrix_.intrinsic, c.type, operands); };
    const Value no_broadcast = constant_i32(0);
    if (out_.chip().has_mfma()) return call({a, b, c, no_broadcast, no_broadcast, no_broadcast});
    if (is_float(c.type.dtype)) return call({a, b, c});
    const Value is_signed = llvm_ir::constant({DType::boolean}, 1), no_clamp = llvm_ir::constant({DType::boolean}, 0);
    return call({is_signed, a, is_signed, b, c, no_clamp});
  }

  Emitter& out_;
  ir::Table<ir::Id> operands_;
  const ir::Product& product_;
  const Variable& accumulator_;
  const MatrixInstruction& matrix_;
  Value lane_;
};

/// How many blocks one load of the right operand can serve. They lie in one panel, and wait in registers.
int most_interleaved(const ir::Product& product, MatrixCore core) {
  int blocks = product.right.transposed ? 1 : core == MatrixCore::rdna3 ? 2 : 4;
  while (blocks > 1 && (product.columns % (blocks * block_side) != 0 || product.right.pitch < blocks * block_side))
    blocks /= 2;
  return blocks;
}

}  // namespace

// An accumulator is kept block by block, as the matrix instructions take it, and booleans one by one. Where each
// operand counts half, the sums are kept at a quarter, so that a loop of multiplies need not scale them.
Variable plan_variable(const Emitter& out, ir::Id variable) {
  const ir::Program& program = out.program();
  const Type type = llvm_ir::type_of(program.type_of(variable));
  std::optional<Variable> plan;
  for (const ir::Id row : out.products_into(variable)) {
    const ir::Product& product = program.products[row];
    const int blocks = most_interleaved(product, out.chip().matrix_core);
    const float scale = matrix_instruction(out.chip(), product.unit).takes_fnuz ? 0.25F : 1;
    plan = {type.times(product.unit.elements()), plan ? std::min(plan->interleaved, blocks) : blocks, scale};
  }
  return plan.value_or(Variable{type.dtype == DType::boolean ? type.times(1) : type});
}

void print_product(Emitter& out, const ir::Instruction& instruction) { ProductPrinter(out, instruction).print(); }

}  // namespace giz::hip::print
