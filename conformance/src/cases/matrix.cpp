// The matrix tier, on the portable unit and on each of the device's own, against products in float64.
#include <algorithm>
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/probe.hpp"

namespace giz::conformance {
namespace {

using enum DType;

/// Two groups of threads each multiply their own rows.
constexpr int groups = 2;

struct Matrix {
  int rows, columns;
  std::vector<double> numbers;

  [[nodiscard]] Matrix times(const Matrix& right) const {
    Matrix product{rows, right.columns, std::vector<double>(static_cast<std::size_t>(rows) * right.columns)};
    for (int row = 0; row < rows; ++row)
      for (int k = 0; k < columns; ++k)
        for (int column = 0; column < right.columns; ++column)
          product.numbers[row * right.columns + column] +=
              numbers[row * columns + k] * right.numbers[k * right.columns + column];
    return product;
  }
};

/// How an operand lies in workgroup memory.
struct Storage {
  Swizzle swizzle;
  bool transposed;
};

struct Staged {
  Matrix host;
  Tile tile;
};

/// A kernel that multiplies on one unit.
class Products : public Probe {
 public:
  Products(Trial& trial, const MatrixUnit& unit, std::string_view label)
      : Probe(trial, groups * unit.threads, 1, label), trial_(trial), unit_(unit) {}

  /// Of one group: more than one block where a thread's registers allow it.
  [[nodiscard]] int rows() const { return std::max(unit_.rows, 32); }
  /// More than one panel of the widest swizzle, likewise.
  [[nodiscard]] int columns() const { return unit_.threads > 32 ? 128 : 64; }
  [[nodiscard]] const MatrixUnit& unit() const { return unit_; }

  /// Whole numbers up to `largest`, whose sums are exact in any order.
  [[nodiscard]] Staged stage_whole(int height, int width, Storage storage, int largest = 4) {
    return stage(trial_.random().integers(unit_.input, height * width, -largest, largest), height, storage);
  }

  /// The same for a right operand, whose dtype may be another.
  [[nodiscard]] Staged stage_right(int height, int width, Storage storage) {
    return stage(trial_.random().integers(unit_.right_input, height * width, -4, 4), height, storage);
  }

  [[nodiscard]] Staged stage(const Data& data, int height, Storage storage) {
    Builder& k = builder();
    const auto width = static_cast<int>(data.size() / height);
    const int stored_rows = storage.transposed ? width : height, stored_columns = storage.transposed ? height : width;
    const auto bytes = static_cast<int>(size_of(data.dtype()));
    // A swizzled row is never short, an unswizzled one is padded, and neither tile starts its memory.
    const int pitch = storage.swizzle == Swizzle::none ? stored_columns + 16 / bytes : 0, first = 1024 / bytes;
    const int count =
        first + stored_rows * std::max({pitch, stored_columns, static_cast<int>(storage.swizzle) / bytes});
    shared_bytes_ += count * size_of(data.dtype());
    trial_.need(shared_bytes_ <= trial_.target().shared_bytes,
                formatted("{} bytes of workgroup memory", shared_bytes_));
    const Memory shared = k.shared(data.dtype(), count, storage.swizzle), source = input(data);
    const Tile stored(shared, first, stored_rows, stored_columns, pitch);
    const Tile tile = storage.transposed ? stored.transposed() : stored;
    k.loop(k.thread(), height * width, groups * unit_.threads,
           [&](Value at) { shared.store(tile.index(at / width, at % width), source.load(at)); });
    k.publish_shared();
    k.barrier();
    return {{height, width, data.numbers()}, tile};
  }

  [[nodiscard]] Accumulator accumulator(int width) { return builder().accumulator(unit_, rows(), width); }
  [[nodiscard]] Tile own_rows(const Tile& left) { return left.slice(first_row(), 0, rows(), left.columns()); }

  void expect_sums(const Accumulator& sums, const Matrix& want, Tolerance tolerance = {}) {
    builder().await_multiplies();
    const Memory out = output("the product", f32, std::ssize(want.numbers));
    const Value all = cast(sums.get(), f32);
    for (int element = 0; element < sums.elements(); ++element)
      out.store((first_row() + sums.row(element)) * want.columns + sums.column(element), extract(all, element));
    run();
    trial_.expect_close(formatted("the {} x {} product", want.rows, want.columns), got("the product"), want.numbers,
                        tolerance);
  }

 private:
  Value first_row() { return builder().thread() / unit_.threads * rows(); }

  Trial& trial_;
  MatrixUnit unit_;
  std::int64_t shared_bytes_ = 0;
};

constexpr Storage by_rows = {Swizzle::bytes128, false}, by_columns = {Swizzle::bytes128, true};

/// The sums are set to `start` first.
void one_product(Products& p, Storage left_storage, Storage right_storage, int columns, int depth, int start = 0) {
  const Staged left = p.stage_whole(groups * p.rows(), depth, left_storage);
  const Staged right = p.stage_right(depth, columns, right_storage);
  const Accumulator sums = p.accumulator(columns);
  if (start != 0) sums.set(splat(p.builder().constant(p.unit().sum, start), sums.elements()));
  sums.multiply(p.own_rows(left.tile), right.tile);
  Matrix want = left.host.times(right.host);
  for (double& number : want.numbers) number += start;
  p.expect_sums(sums, want);
}

void real_numbers(Trial& trial, Products& p) {
  constexpr int depth = 64;
  const auto random = [&](int count) { return trial.random().uniform(p.unit().input, count); };
  const Staged left = p.stage(random(groups * p.rows() * depth), groups * p.rows(), by_rows);
  const Staged right = p.stage(random(depth * p.columns()), depth, by_columns);
  const Accumulator sums = p.accumulator(p.columns());
  sums.multiply(p.own_rows(left.tile), right.tile);
  // Hardware may cut off each partial sum, and those stay below 16. Sums kept in 16 bits would be far outside this.
  p.expect_sums(sums, left.host.times(right.host), {.absolute = depth * 16 * 0x1p-23});
}

/// Steps through the depth with one multiply in flight. The first step drops what the accumulator held, or keeps it.
void stepwise(Products& p, bool keep_first) {
  constexpr int start = 5;
  const auto depth = static_cast<int>(std::min<std::int64_t>(256 / size_of(p.unit().input), 128));
  Builder& k = p.builder();
  const Staged left = p.stage_whole(groups * p.rows(), depth, by_rows);
  const Staged right = p.stage_whole(depth, p.columns(), keep_first ? by_rows : by_columns);
  const Accumulator sums = p.accumulator(p.columns());
  sums.set(splat(cast(p.scalar(f32, start), p.unit().sum), sums.elements()));
  const int step = std::max(p.unit().depth, 16);
  const Tile mine = p.own_rows(left.tile);
  k.loop(0, p.scalar(i32, depth), step, [&](Value at) {
    sums.multiply(mine.slice(0, at, p.rows(), step), right.tile.slice(at, 0, step, p.columns()),
                  at >= (keep_first ? 0 : 1));
    k.await_multiplies(1);
  });
  Matrix want = left.host.times(right.host);
  for (double& number : want.numbers) number += keep_first ? start : 0;
  p.expect_sums(sums, want);
}

void chained(Trial& trial, Products& p, Storage last_storage) {
  trial.need(p.unit().chains, "a unit that takes its left operand from registers (MatrixUnit::chains)");
  constexpr int side = 64;
  const Staged a = p.stage_whole(groups * p.rows(), side, by_rows, 1), b = p.stage_whole(side, side, by_columns, 1);
  const Staged c = p.stage_whole(side, side, last_storage);
  const Accumulator first = p.accumulator(side), second = p.accumulator(side);
  first.multiply(p.own_rows(a.tile), b.tile);
  p.builder().await_multiplies();
  second.multiply(cast(first.get(), p.unit().input), c.tile);
  p.expect_sums(second, a.host.times(b.host).times(c.host));
}

enum class Family { portable, register_unit, shared_unit };

std::vector<MatrixUnit> units_of(const Trial& trial, Family family, DType dtype) {
  if (family == Family::portable) return {portable_matrix_unit(dtype)};
  const bool reads_shared = family == Family::shared_unit;
  std::vector<MatrixUnit> units;
  for (const MatrixUnit& unit : trial.target().matrix_units)
    if (unit.input == dtype && unit.reads_shared == reads_shared && unit != portable_matrix_unit(dtype))
      units.push_back(unit);
  trial.need(!units.empty(), formatted("a matrix unit of the device's own for {} that {} (Target::matrix_units)",
                                       name_of(dtype), reads_shared ? "reads workgroup memory" : "reads registers"));
  return units;
}

void add_family(Suite& suite, std::string_view family_name, Family family, DType dtype) {
  const auto add = [&](std::string_view name, Level level, const std::function<void(Trial&, Products&)>& body) {
    suite.add(formatted("matrix/{}/{}/{}", family_name, name_of(dtype), name), level, [=](Trial& trial) {
      int number = 0;
      for (const MatrixUnit& unit : units_of(trial, family, dtype)) {
        Products products(trial, unit, formatted("unit{}", number++));
        body(trial, products);
      }
    });
  };
  add("real_numbers", Level::quick, real_numbers);

  // The dtype changes only the instruction, and some devices have f16 alone.
  const Level level = dtype == f16 ? Level::quick : Level::full;
  add("chained_by_rows", level, [](Trial& trial, Products& p) { chained(trial, p, by_rows); });
  if (dtype != f16) return;
  add("chained_by_columns", Level::full, [](Trial& trial, Products& p) { chained(trial, p, by_columns); });
  add("steps_that_keep", Level::full, [](Trial&, Products& p) { stepwise(p, true); });
  add("steps_that_drop", level, [](Trial&, Products& p) { stepwise(p, false); });
  add("narrowest", Level::full, [](Trial&, Products& p) {
    one_product(p, {Swizzle::bytes32, false}, {Swizzle::bytes32, true}, p.unit().columns, 16);
  });
  add("widest", Level::full, [](Trial&, Products& p) {
    one_product(p, by_rows, by_columns, std::min(p.unit().max_columns, 128 * p.unit().threads / p.rows()), 64);
  });

  int row = 0;
  for (const Swizzle swizzle : {Swizzle::bytes128, Swizzle::bytes64, Swizzle::bytes32, Swizzle::none}) {
    if (swizzle == Swizzle::none && family == Family::shared_unit) continue;
    for (int turned = 0; turned < 4; ++turned) {
      const Storage left = {swizzle, (turned & 2) != 0}, right = {swizzle, (turned & 1) != 0};
      add(formatted("swizzle{}_{}{}", static_cast<int>(swizzle), left.transposed ? 't' : 'n',
                    right.transposed ? 't' : 'n'),
          turned == 3 - row ? Level::quick : Level::full,
          [=](Trial&, Products& p) { one_product(p, left, right, p.columns(), p.columns()); });
    }
    ++row;
  }
}

/// Squares of all 256 codes. One that is not finite spoils its row or column, so those stand apart, on a diagonal, and
/// the others come again in other rows and columns.
Data every_code(DType dtype, int side, int squares) {
  Data codes(dtype, std::int64_t{squares} * side * side);
  std::vector<std::uint64_t> not_finite;
  for (int at = 0; at < codes.size(); ++at) {
    codes.set_bits(at, (at + at / 256 * 8) % 256);
    if (std::isfinite(codes.number(at))) continue;
    if (at < 256) not_finite.push_back(codes.bits(at));
    codes.set_bits(at, 0);
  }
  for (std::int64_t line = 0; const std::uint64_t code : not_finite) codes.set_bits(line++ * (side + 1), code);
  return codes;
}

/// Each code of one 8-bit operand times an identity, since some units encode them otherwise.
void multiply_every_code(Products& p, bool on_left) {
  constexpr int side = 32;
  const auto operand = [&](DType dtype, int squares, bool has_codes) {
    if (has_codes) return every_code(dtype, side, squares);
    Data identity(dtype, std::int64_t{squares} * side * side);
    for (int row = 0; row < squares * side; ++row) identity.set_number(row * side + row % side, 1);
    return identity;
  };
  const int rows = groups * p.rows();
  const Staged left = p.stage(operand(p.unit().input, rows / side, on_left), rows, {Swizzle::bytes32, false});
  const Staged right = p.stage(operand(p.unit().right_input, 1, !on_left), side, {Swizzle::bytes32, true});
  const Accumulator sums = p.accumulator(side);
  sums.multiply(p.own_rows(left.tile), right.tile);
  p.expect_sums(sums, left.host.times(right.host));
}

/// Each unit for a dtype that is not of 16 bits, with each way that it lets its operands lie.
void check_units_of(Trial& trial, DType dtype) {
  const std::vector<MatrixUnit>& units = trial.target().matrix_units;
  trial.need(std::ranges::count(units, dtype, &MatrixUnit::input) > 0,
             formatted("a matrix unit for {} (Target::matrix_units)", name_of(dtype)));
  const auto depth = static_cast<int>(std::max<std::int64_t>(128 / size_of(dtype), 32));
  int number = 0;
  for (const MatrixUnit& unit : units) {
    for (const Swizzle swizzle : {Swizzle::bytes128, Swizzle::bytes64, Swizzle::bytes32, Swizzle::none}) {
      if (unit.input != dtype || (swizzle == Swizzle::none && unit.reads_shared)) continue;
      for (const bool across_k : {false, true}) {
        if (across_k && (unit.left.is_k_major || unit.right.is_k_major)) continue;
        Products products(trial, unit, formatted("unit{}", number++));
        one_product(products, {swizzle, across_k}, {swizzle, !across_k}, 32, depth, 5);
      }
      if (!trial.thorough()) break;
    }
    if (unit.input == dtype && unit.right_input == dtype) {
      Products products(trial, unit, formatted("unit{}", number++));
      stepwise(products, false);
    }
    for (const bool on_left : {true, false}) {
      if (unit.input != dtype || size_of(dtype) > 1) break;
      Products products(trial, unit, formatted("unit{}", number++));
      multiply_every_code(products, on_left);
    }
  }
}

}  // namespace

void add_matrix_cases(Suite& suite) {
  for (const DType dtype : {f8_e4m3, f8_e5m2, i8, f32, f64})
    suite.add(formatted("matrix/units/{}", name_of(dtype)), Level::quick,
              [dtype](Trial& trial) { check_units_of(trial, dtype); });
  for (const DType dtype : {f16, bf16}) {
    add_family(suite, "portable", Family::portable, dtype);
    add_family(suite, "register_unit", Family::register_unit, dtype);
    add_family(suite, "shared_unit", Family::shared_unit, dtype);
  }
}

}  // namespace giz::conformance
