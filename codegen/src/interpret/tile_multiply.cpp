// What a matrix unit computes. A unit that cuts bits off its operands or its sums does so here too.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <span>

#include "codegen/src/interpret/workgroup.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/fused.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

/// Row-major. They are floats for f32 sums, and else doubles, in which integers are exact too.
template <class T>
struct Factors {
  std::size_t rows, columns, depth;
  std::vector<T> left = std::vector<T>(rows * depth), right = std::vector<T>(depth * columns);
  std::vector<T> sums = std::vector<T>(rows * columns);
};

template <DType dtype>
float from_float8(std::uint8_t bits) {
  static const std::array<float, 256> table = [] {
    std::array<float, 256> values = {};
    for (std::size_t code = 0; code < values.size(); ++code)
      values[code] = std::bit_cast<float>(static_cast<std::uint32_t>(convert_float(code, dtype, DType::f32)));
    return values;
  }();
  return table[bits];
}

/// Widens `count` elements to numbers that lie `stride` apart.
template <class T>
void widen(DType dtype, const std::byte* from, std::size_t count, T* to, std::size_t stride) {
  const auto convert = [&]<class Stored>(Stored, auto to_number) {
    for (std::size_t i = 0; i < count; ++i) to[i * stride] = static_cast<T>(to_number(element_at<Stored>(from, i)));
  };
  switch (dtype) {
    case DType::f16: return convert(std::uint16_t{}, [](std::uint16_t bits) { return f16_to_float(bits); });
    case DType::bf16: return convert(std::uint16_t{}, [](std::uint16_t bits) { return bf16_to_float(bits); });
    case DType::f8_e4m3: return convert(std::uint8_t{}, from_float8<DType::f8_e4m3>);
    case DType::f8_e5m2: return convert(std::uint8_t{}, from_float8<DType::f8_e5m2>);
    case DType::i8: return convert(std::int8_t{}, std::identity());
    case DType::f64: return convert(double{}, std::identity());
    default: return convert(float{}, std::identity());
  }
}

/// Reads a tile from workgroup memory into a row-major matrix.
template <class T>
void read_tile(Workgroup& workgroup, const Site& site, const TileOperand& tile, DType dtype, std::int64_t origin,
               int rows, std::vector<T>& matrix) {
  const int columns = static_cast<int>(matrix.size()) / rows;
  const int stored_rows = tile.transposed ? columns : rows, stored_columns = tile.transposed ? rows : columns;
  for (int down = 0; down < stored_rows; ++down) {
    for (int across = 0; across < stored_columns; across += tile.pitch) {
      const int row = tile.transposed ? across : down, column = tile.transposed ? down : across;
      const int count = std::min(tile.pitch, stored_columns - across);
      const std::byte* const from =
          workgroup.touch(site, tile.memory, origin + tile.offset(row, column), count * size_of(dtype), origin);
      widen(dtype, from, static_cast<std::size_t>(count), matrix.data() + std::ptrdiff_t{row} * columns + column,
            tile.transposed ? static_cast<std::size_t>(columns) : 1);
    }
  }
}

void keep_fraction_bits(int bits, std::vector<float>& numbers) {
  if (bits == 0) return;
  const std::uint32_t mask = UINT32_MAX << (traits_of(DType::f32).fraction_bits - bits);
  for (float& number : numbers) number = std::bit_cast<float>(std::bit_cast<std::uint32_t>(number) & mask);
}

/// Whether no product of two such short floats overflows or underflows in f32.
bool has_moderate_range(const std::vector<float>& matrix) {
  return std::ranges::all_of(matrix, [](float value) {
    const float magnitude = std::fabs(value);
    return magnitude < 0x1p60F && (magnitude >= 0x1p-60F || magnitude == 0);
  });
}

/// Adds the terms from `first` up to `end` in ascending k, four columns and four k at a time. Each product must be
/// exact in f32, which makes a multiply and an add give the bits of a fused one on any processor.
void add_exact_products(Factors<float>& factors, std::size_t first, std::size_t end) {
  const std::size_t columns = factors.columns;
  for (std::size_t row = 0; row < factors.rows; ++row) {
    float* const sums = &factors.sums[row * columns];
    for (std::size_t k = first; k < end; k += 4) {
      const float* const left = &factors.left[row * factors.depth + k];
      const float a0 = left[0], a1 = left[1], a2 = left[2], a3 = left[3], *const right = &factors.right[k * columns];
      for (std::size_t column = 0; column < columns; column += 4) {
        const float* const b = right + column;
        float four[4];  // All are read before any is stored, so that the compiler makes them one vector.
        for (std::size_t at = 0; at < 4; ++at)
          four[at] = sums[column + at] + a0 * b[at] + a1 * b[columns + at] + a2 * b[2 * columns + at] +
                     a3 * b[3 * columns + at];
        std::memcpy(sums + column, four, sizeof four);
      }
    }
  }
}

template <class T, class F>
void add_terms(Factors<T>& factors, std::size_t first, std::size_t end, F multiply_add) {
  for (std::size_t row = 0; row < factors.rows; ++row) {
    for (std::size_t k = first; k < end; ++k) {
      const T left = factors.left[row * factors.depth + k], *const right = &factors.right[k * factors.columns];
      T* const sums = &factors.sums[row * factors.columns];
      for (std::size_t column = 0; column < factors.columns; ++column)
        sums[column] = multiply_add(left, right[column], sums[column]);
    }
  }
}

constexpr auto fused = [](auto left, auto right, auto sum) { return fused_multiply_add(left, right, sum); };

void add_products(const MatrixUnit& unit, Factors<float>& factors) {
  keep_fraction_bits(unit.input_fraction_bits, factors.left);
  keep_fraction_bits(unit.input_fraction_bits, factors.right);
  const std::size_t at_once = unit.sum_fraction_bits != 0 ? static_cast<std::size_t>(unit.depth) : factors.depth;
  constexpr int most_exact_bits = 11;
  const int fraction_bits =
      unit.input_fraction_bits != 0 ? unit.input_fraction_bits : traits_of(unit.input).fraction_bits;
  const bool is_exact = fraction_bits <= most_exact_bits && factors.columns % 4 == 0 && at_once % 4 == 0 &&
                        has_moderate_range(factors.left) && has_moderate_range(factors.right);
  for (std::size_t first = 0; first < factors.depth; first += at_once) {
    is_exact ? add_exact_products(factors, first, first + at_once) : add_terms(factors, first, first + at_once, fused);
    keep_fraction_bits(unit.sum_fraction_bits, factors.sums);
  }
}

void add_products(const MatrixUnit& unit, Factors<double>& factors) {
  if (is_float(unit.sum)) return add_terms(factors, 0, factors.depth, fused);
  add_terms(factors, 0, factors.depth, [](double left, double right, double sum) { return left * right + sum; });
}

void require_uniform(Workgroup& workgroup, Id id, Id operand, ThreadRange team, std::string_view what) {
  const std::size_t bytes = workgroup.step(operand).bytes;
  const std::byte* const first = workgroup.value(operand, team.begin);
  // The values are all equal if they equal themselves moved along by one.
  if (std::memcmp(first, first + bytes, bytes * static_cast<std::size_t>(team.size() - 1)) == 0) return;
  int thread = team.begin;
  while (std::memcmp(first, workgroup.value(operand, thread), bytes) == 0) ++thread;
  throw_fault(workgroup.program(), workgroup.site(id, thread),
              formatted("multiply has another {} than in thread {}, but the unit's {} threads must agree", what,
                        team.begin, team.size()));
}

/// Integer sums wrap.
template <class Sum, class T>
Sum as_sum(T number) {
  return static_cast<Sum>(static_cast<std::conditional_t<std::is_integral_v<Sum>, std::int64_t, Sum>>(number));
}

/// `Sum` is the accumulator's element, and `T` what it is computed in.
template <class Sum, class T>
void multiply_as(Workgroup& workgroup, Id id, ThreadRange team) {
  const Table<Id> operands = workgroup.operands(id);
  const Product& product = workgroup.program().products[operands[0]];
  const MatrixUnit& unit = product.unit;
  const ProductLayout& layout = workgroup.machine().plan.layouts[operands[0]];
  const Id accumulator = operands[1], left = operands[2], right = operands[3], keep = operands[4];
  const Site site = workgroup.site(id, team.begin);

  Factors<T> factors = {static_cast<std::size_t>(product.rows), static_cast<std::size_t>(product.columns),
                        static_cast<std::size_t>(product.depth)};
  if (product.left.memory != no_id) {
    read_tile(workgroup, site, product.left, unit.input, workgroup.integer(left, team.begin), product.rows,
              factors.left);
  } else {
    const std::byte* element = workgroup.value(left, team.begin);
    for (const std::int32_t place : layout.left) {
      widen(unit.input, element, 1, factors.left.data() + place, 1);
      element += size_of(unit.input);
    }
  }
  read_tile(workgroup, site, product.right, unit.right_input, workgroup.integer(right, team.begin), product.depth,
            factors.right);

  std::byte* const held = workgroup.value(accumulator, team.begin);
  const std::span<const std::int32_t> places = layout.sums;
  T* const sums = factors.sums.data();
  if (workgroup.holds(keep, team.begin))
    for (std::size_t i = 0; i < places.size(); ++i) sums[places[i]] = element_at<Sum>(held, i);
  add_products(unit, factors);
  for (std::size_t i = 0; i < places.size(); ++i) set_element(held, i, as_sum<Sum>(sums[places[i]]));
}

template <class Sum, class T>
void multiply_in_memory_as(Workgroup& workgroup, Id id, int thread) {
  const Table<Id> operands = workgroup.operands(id);
  const Product& product = workgroup.program().products[operands[0]];
  const MatrixUnit& unit = product.unit;
  const Site site = workgroup.site(id, thread);
  const std::size_t rows = product.rows, columns = product.columns, in_word = unit.right.interleave;

  Factors<T> factors = {rows, columns, static_cast<std::size_t>(product.depth)};
  read_tile(workgroup, site, product.left, unit.input, workgroup.integer(operands[3], thread), product.rows,
            factors.left);
  std::vector<T> stored(factors.right.size());
  read_tile(workgroup, site, product.right, unit.input, workgroup.integer(operands[4], thread),
            product.depth / unit.right.interleave, stored);
  for (std::size_t k = 0; k < factors.depth; ++k)
    for (std::size_t column = 0; column < columns; ++column)
      factors.right[k * columns + column] = stored[(k / in_word * columns + column) * in_word + k % in_word];

  const std::int64_t origin = workgroup.integer(operands[2], thread);
  const auto for_each_sum = [&](Touch touch, auto body) {
    for (std::size_t row = 0; row < rows; ++row) {
      const std::int64_t index =
          origin + static_cast<std::int64_t>(row) * workgroup.program().instructions[id].immediate;
      std::byte* const line =
          workgroup.touch(site, operands[1], index, product.columns * size_of(unit.sum), origin, touch);
      for (std::size_t column = 0; column < columns; ++column) body(line, column, factors.sums[row * columns + column]);
    }
  };
  if (workgroup.holds(operands[5], thread))
    for_each_sum(Touch::usual, [](std::byte* line, std::size_t at, T& sum) { sum = element_at<Sum>(line, at); });
  add_products(unit, factors);
  for_each_sum(Touch::result, [](std::byte* line, std::size_t at, T sum) { set_element(line, at, as_sum<Sum>(sum)); });
}

}  // namespace

void multiply_in_memory(Workgroup& workgroup, Id id, int thread) {
  const bool has_integers = workgroup.program().products[workgroup.operands(id)[0]].unit.sum == DType::i32;
  (has_integers ? multiply_in_memory_as<std::int32_t, double> : multiply_in_memory_as<float, float>)(workgroup, id,
                                                                                                     thread);
}

void multiply_tiles(Workgroup& workgroup, Id id, ThreadRange team) {
  const Table<Id> operands = workgroup.operands(id);
  const Product& product = workgroup.program().products[operands[0]];
  if (team.size() != product.unit.threads) {
    throw_fault(
        workgroup.program(), workgroup.site(id, team.begin),
        formatted("multiply needs {} threads, but the workgroup ends after {}", product.unit.threads, team.size()));
  }
  if (product.left.memory != no_id) require_uniform(workgroup, id, operands[2], team, "left tile");
  require_uniform(workgroup, id, operands[3], team, "right tile");
  require_uniform(workgroup, id, operands[4], team, "`keep`");
  workgroup.announce(id, team);
  switch (product.unit.sum) {
    case DType::i32: return multiply_as<std::int32_t, double>(workgroup, id, team);
    case DType::f64: return multiply_as<double, double>(workgroup, id, team);
    default: return multiply_as<float, float>(workgroup, id, team);
  }
}

}  // namespace giz::ir
