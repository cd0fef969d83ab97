// The matrix tier: tiles and accumulators.
#include <algorithm>
#include <bit>
#include <giz/error.hpp>

#include "codegen/src/build/writer.hpp"
#include "codegen/src/support/fail.hpp"

namespace giz {
namespace {

using detail::Access;
using detail::one_i32;
using detail::Site;
using ir::Op;

bool is_portable(const MatrixUnit& unit) {
  return unit == portable_matrix_unit(DType::f16) || unit == portable_matrix_unit(DType::bf16);
}

}  // namespace

Tile::Tile(const Memory& memory, Operand first, int rows, int columns, int pitch)
    : memory_(memory), stored_rows_(rows), stored_columns_(columns), pitch_(pitch != 0 ? pitch : columns) {
  const Site site("Tile", Access::handle(memory).writer, Access::location(first));
  const ir::Memory row = site.module().memories[site.id(memory)];
  if (row.space != ir::Space::shared) site.fail("a tile must lie in workgroup memory");
  if (row.swizzle != 0) {
    pitch_ = static_cast<int>(row.swizzle / size_of(row.dtype));
    if (pitch != 0 && pitch != pitch_) site.fail("`pitch` is {}, but the swizzle makes it {}", pitch, pitch_);
  }
  const bool whole_panels = row.swizzle != 0 && columns % pitch_ == 0;
  if (rows < 1 || columns < 1 || (columns > pitch_ && !whole_panels) ||
      std::int64_t{rows} * std::max(columns, pitch_) > std::min<std::int64_t>(row.count, INT32_MAX))
    site.fail("{} rows of {} columns with pitch {} do not fit {} elements", rows, columns, pitch_, row.count);
  panel_stride_ = rows * pitch_;
  first_ = site.value(first, one_i32);
}

Value Tile::index(Operand row, Operand column) const {
  const Site site("Tile::index", Access::handle(memory_).writer, Access::location(row));
  const Value down = site.value(transposed_ ? column : row, one_i32);
  const Value across = site.value(transposed_ ? row : column, one_i32);
  const Value row_start = first_ + down * pitch_;
  if (stored_columns_ <= pitch_) return row_start + across;
  // Only swizzled tiles have several panels, and their pitch is a power of two.
  const Value panel_start = (across >> std::countr_zero(static_cast<unsigned>(pitch_))) * panel_stride_;
  return row_start + panel_start + (across & (pitch_ - 1));
}

Tile Tile::slice(Operand row, Operand column, int rows, int columns) const {
  const Site site("Tile::slice", Access::handle(memory_).writer, Access::location(row));
  const auto check = [&](const Operand& start, int size, int whole, std::string_view axis) {
    const double first = Access::number(start) != nullptr ? Access::number(start)->to_double() : 0;
    if (size < 1 || first < 0 || first + size > whole)
      site.fail("{} {} from {} lie outside the tile's {}", size, axis, first, whole);
  };
  check(row, rows, this->rows(), "rows");
  check(column, columns, this->columns(), "columns");
  Tile part = *this;
  part.first_ = index(row, column);
  part.stored_rows_ = transposed_ ? columns : rows;
  part.stored_columns_ = transposed_ ? rows : columns;
  if (const Scalar* across = Access::number(transposed_ ? row : column)) {
    const int within = static_cast<int>(across->to_double()) % pitch_;
    if (within != 0 && within + part.stored_columns_ > pitch_)
      site.fail("the part starts inside a panel of {} columns and ends outside it", pitch_);
  }
  return part;
}

Tile Tile::transposed() const {
  Tile turned = *this;
  turned.transposed_ = !transposed_;
  return turned;
}

// A multiply changes the sums without a `set`, so a copy could not tell that it is stale.
Accumulator::Accumulator(const Accumulator& other)
    : sums_(Access::make<Variable>(Access::handle(other.sums_))),
      unit_(other.unit_),
      rows_(other.rows_),
      columns_(other.columns_) {}

Accumulator Builder::accumulator(const MatrixUnit& unit, int rows, int columns, Location location) {
  const Site site("accumulator", writer_, location);
  const std::optional<Target>& target = writer_->target;
  if (!is_portable(unit) && (!target || std::ranges::count(target->matrix_units, unit) == 0))
    site.fail("the unit is neither one of the Builder's Target nor portable_matrix_unit of f16 or bf16");
  if (rows < 1 || columns < 1 || rows % unit.rows != 0 || columns % unit.columns != 0)
    site.fail("{}x{} is no multiple of the unit's {}x{}", rows, columns, unit.rows, unit.columns);
  const std::int64_t elements = std::int64_t{rows} * columns / unit.threads;
  if (elements > ir::max_elements)
    site.fail("{}x{} gives each thread {} elements, but it can hold {}", rows, columns, elements, ir::max_elements);
  return {variable(splat(constant(unit.sum, 0), static_cast<int>(elements))), unit, rows, columns};
}

void Builder::await_multiplies(int pending, Location location) {
  Site("await_multiplies", writer_, location).emit(Op::await_multiplies, {}, {}, pending);
}

void Builder::multiply_in_memory(const MatrixUnit& unit, const Tile& sums, const Tile& left, const Tile& right,
                                 Operand keep, Location location) {
  const Site site("multiply_in_memory", writer_, location);
  if (!ir::is_memory_unit(unit)) site.fail("the unit is no memory_unit of bf16 or i8");
  const ir::Id sums_memory = site.id(sums.memory_);
  const auto describe = [&](const Tile& tile) { return ir::TileOperand{site.id(tile.memory_), tile.pitch_}; };
  const ir::Product product = {unit, sums.rows(), sums.columns(), left.columns(), describe(left), describe(right)};
  if (sums.transposed_ || left.transposed_ || right.transposed_) site.fail("it takes no transposed tile");
  const int in_word = unit.right.interleave;
  if (left.rows() != product.rows || right.rows() != product.depth / in_word ||
      right.columns() != product.columns * in_word) {
    site.fail("sums of {}x{} and a depth of {} take tiles of {}x{} and {}x{}, not {}x{} and {}x{}", product.rows,
              product.columns, product.depth, product.rows, product.depth, product.depth / in_word,
              product.columns * in_word, left.rows(), left.columns(), right.rows(), right.columns());
  }
  site.check(ir::check_product(site.module().view(), product));
  std::vector<ir::Product>& products = site.module().products;
  products.push_back(product);
  site.emit(Op::multiply_in_memory, {},
            {static_cast<ir::Id>(products.size() - 1), sums_memory, site.id(sums.first_), site.id(left.first_),
             site.id(right.first_), site.id(site.value(keep, DType::boolean))},
            sums.pitch_);
}

int Accumulator::elements() const {
  if (!*this) throw_usage("the Accumulator is empty: take one from a Builder");
  return rows_ * columns_ / unit_.threads;
}

TilePosition Accumulator::offset(int element) const {
  if (element < 0 || element >= elements())
    throw_usage("Accumulator: `element` is {}, but each thread holds {}", element, elements());
  return unit_.position(0, element, columns_);
}

Value Accumulator::coordinate(int element, std::int16_t TilePosition::* axis, Location location) const {
  const Site site("Accumulator", Access::handle(sums_).writer, location);
  const Value thread = site.builder().thread();
  const auto step = [&](int bit) { return 1 << bit < unit_.threads ? unit_.layout.thread_bits[bit].*axis : 0; };
  Value place = site.constant(DType::i32, 0);
  // Neighbouring bits whose steps double are taken as one field.
  for (int bit = 0, width = 1; 1 << bit < unit_.threads; bit += width) {
    for (width = 1; step(bit) != 0 && step(bit + width) == step(bit) << width;) ++width;
    if (step(bit) != 0) place = place + (thread >> bit & ((1 << width) - 1)) * step(bit);
  }
  return place + offset(element).*axis;
}

Value Accumulator::row(int element, Location location) const {
  return coordinate(element, &TilePosition::row, location);
}

Value Accumulator::column(int element, Location location) const {
  return coordinate(element, &TilePosition::column, location);
}

void Accumulator::multiply(const Tile& left, const Tile& right, Operand keep, Location location) const {
  issue(&left, left.first_, right, keep, location);
}

void Accumulator::multiply(Operand left, const Tile& right, Operand keep) const {
  issue(nullptr, Access::value(left), right, keep, Access::location(left));
}

void Accumulator::issue(const Tile* left_tile, const Value& left, const Tile& right, const Operand& keep,
                        Location location) const {
  const Site site("multiply", Access::handle(sums_).writer, location);
  const auto describe = [&](const Tile& tile) {
    // Only the lowering may put halves in words.
    if (tile.memory_.dtype() == DType::u32)
      site.fail("the tile holds u32, but the unit multiplies {}", name_of(unit_.input));
    return ir::TileOperand{site.id(tile.memory_), tile.pitch_, tile.panel_stride_, tile.transposed_};
  };
  const ir::Product product = {
      unit_,          rows_, columns_, right.rows(), left_tile != nullptr ? describe(*left_tile) : ir::TileOperand{},
      describe(right)};
  const int left_rows = left_tile != nullptr ? left_tile->rows() : rows_;
  const int left_columns = left_tile != nullptr ? left_tile->columns() : product.depth;
  if (left_rows != rows_ || left_columns != product.depth || right.columns() != columns_) {
    site.fail("{}x{} times {}x{} does not give the accumulator's {}x{}", left_rows, left_columns, right.rows(),
              right.columns(), rows_, columns_);
  }
  site.check(ir::check_product(site.module().view(), product));
  std::vector<ir::Product>& products = site.module().products;
  products.push_back(product);
  site.emit(Op::tile_multiply, {},
            {static_cast<ir::Id>(products.size() - 1), site.id(sums_), site.id(left), site.id(right.first_),
             site.id(site.value(keep, DType::boolean))});
}

}  // namespace giz
