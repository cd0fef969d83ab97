// Tile products on targets that lack their matrix unit.
#include <map>
#include <span>

#include "codegen/src/ir/verify.hpp"
#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"

namespace giz::ir {
namespace {

bool is_portable(const MatrixUnit& unit) { return unit == portable_matrix_unit(unit.input); }

/// The target's unit that gives every thread the elements that the program expects, if there is one.
const MatrixUnit* native_unit(const Product& product, const TargetInfo& target) {
  const MatrixUnit& wanted = product.unit;
  for (const MatrixUnit& unit : std::span(target.matrix_units, static_cast<std::size_t>(target.matrix_unit_count))) {
    const bool stands_in = is_portable(wanted) && is_usable(unit) && unit.input == wanted.input &&
                           unit.layout == wanted.layout && unit.threads == wanted.threads && !unit.reads_shared &&
                           product.depth % unit.depth == 0 && product.columns <= unit.max_columns;
    if (unit == wanted || stands_in) return &unit;
  }
  return nullptr;
}

/// The row or column of the thread's element 0.
Value first_coordinate(const Value& thread, const MatrixUnit& unit, std::int16_t TilePosition::* axis) {
  Value place = thread & 0;
  for (int bit = 0; 1 << bit < unit.threads; ++bit)
    place = place + (thread >> bit & 1) * (unit.layout.thread_bits[bit].*axis);
  return place;
}

Value load_element(const Rewriter& rewriter, const TileOperand& tile, const Value& first, const Value& row,
                   const Value& column) {
  const Value &across = tile.transposed ? row : column, &down = tile.transposed ? column : row;
  const Value panel_start = first + across / tile.pitch * tile.panel_stride;
  const Value row_start = panel_start + down * tile.pitch;
  return cast(rewriter.memory(tile.memory).load(row_start + across % tile.pitch), DType::f32);
}

/// Each thread reads the rows and columns of its own sums, so the threads exchange nothing.
void multiply_plainly(Rewriter& rewriter, const Product& product) {
  Builder& builder = rewriter.builder();
  const Variable sums = rewriter.variable(1);
  const Value row = first_coordinate(builder.thread(), product.unit, &TilePosition::row);
  const Value column = first_coordinate(builder.thread(), product.unit, &TilePosition::column);
  sums.set(select(rewriter.value(4), sums, 0));
  builder.loop(0, product.depth, 1, [&](const Value& k) {
    std::map<int, Value> of_row, of_column;
    std::vector<Value> lefts, rights;
    for (int element = 0; element < product.rows * product.columns / product.unit.threads; ++element) {
      const TilePosition step = product.unit.position(0, element, product.columns);
      if (!of_row.contains(step.row))
        of_row[step.row] = load_element(rewriter, product.left, rewriter.value(2), row + step.row, k);
      if (!of_column.contains(step.column))
        of_column[step.column] = load_element(rewriter, product.right, rewriter.value(3), k, column + step.column);
      lefts.push_back(of_row[step.row]);
      rights.push_back(of_column[step.column]);
    }
    const Value left = pack(lefts), right = pack(rights);
    sums.set(fma(left, right, sums));
  });
}

void multiply_plainly_in_memory(Rewriter& rewriter, const Product& product, std::int64_t pitch) {
  Builder& builder = rewriter.builder();
  const giz::Memory sums = rewriter.memory(rewriter.source_operand(1));
  const int in_word = product.unit.right.interleave;
  const auto element = [&](const TileOperand& tile, const Value& first, const Value& row, const Value& column) {
    const Value row_start = first + row * tile.pitch;
    return cast(rewriter.memory(tile.memory).load(row_start + column), sums.dtype());
  };
  builder.loop(0, product.rows * product.columns, 1, [&](const Value& at) {
    const Value row = at / product.columns, column = at % product.columns, row_start = rewriter.value(2) + row * pitch;
    const Value index = row_start + column, word = column * in_word;
    const Variable sum = builder.variable(sums.load(index, rewriter.value(5), 0));
    builder.loop(0, product.depth, 1, [&](const Value& k) {
      const Value left = element(product.left, rewriter.value(3), row, k), line = k / in_word;
      const Value right = element(product.right, rewriter.value(4), line, word + k % in_word);
      sum.set(is_float(sums.dtype()) ? fma(left, right, sum) : left * right + sum);
    });
    sums.store(index, sum);
  });
}

}  // namespace

Module lower_products(const Module& module, const TargetInfo& target) {
  Module moved = module;
  bool all_native = true;
  for (Product& product : moved.products) {
    const MatrixUnit* unit = native_unit(product, target);
    if (unit != nullptr) product.unit = *unit;
    all_native = all_native && unit != nullptr;
  }
  if (all_native) return moved;

  Rewriter rewriter(moved);
  std::vector<Product>& kept = rewriter.module().products;
  kept.clear();
  return rewriter.run([&](const Instruction& instruction) -> std::optional<Value> {
    if (instruction.op != Op::tile_multiply && instruction.op != Op::multiply_in_memory) return std::nullopt;
    const Product& product = moved.products[rewriter.source_operand(0)];
    if (native_unit(product, target) != nullptr) {
      std::vector<Id> operands = rewriter.operands();
      operands[0] = static_cast<Id>(kept.size());
      kept.push_back(product);
      return rewriter.emit(instruction.op, instruction.type, operands, instruction.immediate);
    }
    if (instruction.op == Op::multiply_in_memory) {
      multiply_plainly_in_memory(rewriter, product, instruction.immediate);
      return Value();
    }
    if (!is_portable(product.unit)) {
      refuse(rewriter.source(), instruction.line,
             formatted("uses a {}x{}x{} matrix unit for {}, which {} lacks", product.unit.rows, product.unit.columns,
                       product.unit.depth, name_of(product.unit.input), target.arch));
    }
    multiply_plainly(rewriter, product);
    return Value();
  });
}

}  // namespace giz::ir
