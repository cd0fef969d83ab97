// The instructions that several threads execute as one: shuffles, ballots, reductions, scans and tile multiplies.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "codegen/src/interpret/workgroup.hpp"
#include "codegen/src/support/float_bits.hpp"
#include "codegen/src/support/text.hpp"

namespace giz::ir {
namespace {

void shuffle(Workgroup& workgroup, Id id, ThreadRange team) {
  const Instruction& instruction = workgroup.program().instructions[id];
  const Table<Id> operands = workgroup.operands(id);
  const Step& step = workgroup.step(id);
  for (int lane = 0; lane < team.size(); ++lane) {
    const std::int64_t named = instruction.op == Op::shuffle ? workgroup.integer(operands[1], team.begin + lane)
                                                             : lane ^ instruction.immediate;
    const auto source = static_cast<int>(static_cast<std::uint32_t>(named) % static_cast<std::uint32_t>(step.team));
    set_element(
        workgroup.value(id, team.begin + lane), 0,
        element_at<std::uint32_t>(workgroup.value(operands[0], team.begin + (source < team.size() ? source : lane))));
  }
}

/// Lanes past the end of the workgroup are left out of the tree.
void reduce(Workgroup& workgroup, Id id, ThreadRange team) {
  const Step& step = workgroup.step(id);
  const auto lanes = static_cast<std::size_t>(team.size());
  std::byte* const results = workgroup.value(id, team.begin);
  std::memcpy(results, workgroup.value(workgroup.operands(id)[0], team.begin), step.bytes * lanes);
  for (std::size_t distance = std::bit_ceil(lanes) / 2; distance > 0; distance /= 2) {
    const std::byte* const halves[] = {results, results + distance * step.bytes};
    step.compute(results, halves, std::min(distance, lanes - distance));
  }
  for (std::size_t lane = 1; lane < lanes; ++lane) std::memcpy(results + lane * step.bytes, results, step.bytes);
}

void reduce_workgroup(Workgroup& workgroup, Id id, ThreadRange team) {
  const Step& step = workgroup.step(id);
  std::memcpy(workgroup.value(id, 0), workgroup.value(workgroup.operands(id)[0], 0),
              step.bytes * static_cast<std::size_t>(team.end));
  for (int distance = 1; distance < team.end; distance *= 2) {
    for (int thread = 0; thread + distance < team.end; thread += 2 * distance) {
      const std::byte* const pair[] = {workgroup.value(id, thread), workgroup.value(id, thread + distance)};
      step.compute(workgroup.value(id, thread), pair, 1);
    }
  }
  for (int thread = 1; thread < team.end; ++thread)
    std::memcpy(workgroup.value(id, thread), workgroup.value(id, 0), step.bytes);
}

void scan(Workgroup& workgroup, Id id, ThreadRange team) {
  const Step& step = workgroup.step(id);
  std::memcpy(workgroup.value(id, team.begin), workgroup.value(workgroup.operands(id)[0], team.begin),
              step.bytes * static_cast<std::size_t>(team.size()));
  for (int distance = 1; distance < team.size(); distance *= 2) {
    for (int thread = team.end - 1; thread >= team.begin + distance; --thread) {
      const std::byte* const pair[] = {workgroup.value(id, thread - distance), workgroup.value(id, thread)};
      step.compute(workgroup.value(id, thread), pair, 1);
    }
  }
}

void take_ballot(Workgroup& workgroup, Id id, ThreadRange team) {
  const int first = team.begin + 32 * static_cast<int>(workgroup.program().instructions[id].immediate);
  std::uint32_t bits = 0;
  for (int thread = first; thread < std::min(first + 32, team.end); ++thread)
    if (workgroup.holds(workgroup.operands(id)[0], thread)) bits |= 1U << (thread - first);
  for (int thread = team.begin; thread < team.end; ++thread) set_element(workgroup.value(id, thread), 0, bits);
}

/// Widens `count` elements to floats that lie `stride` apart.
void widen(DType dtype, const std::byte* from, std::size_t count, float* to, std::size_t stride) {
  const auto convert = [&]<class T>(T, auto to_float) {
    for (std::size_t i = 0; i < count; ++i) to[i * stride] = to_float(element_at<T>(from, i));
  };
  switch (dtype) {
    case DType::f16: return convert(std::uint16_t{}, [](std::uint16_t bits) { return f16_to_float(bits); });
    case DType::bf16: return convert(std::uint16_t{}, [](std::uint16_t bits) { return bf16_to_float(bits); });
    default: return convert(float{}, [](float value) { return value; });
  }
}

/// Reads a tile from workgroup memory into a row-major matrix.
void read_tile(Workgroup& workgroup, const Site& site, const TileOperand& tile, std::int64_t origin, int rows,
               int columns, std::vector<float>& matrix) {
  const DType dtype = workgroup.program().memories[tile.memory].dtype;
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

/// Whether no product of two such 16-bit floats overflows or underflows in f32.
bool has_moderate_range(const std::vector<float>& matrix) {
  return std::ranges::all_of(matrix, [](float value) {
    const float magnitude = std::fabs(value);
    return magnitude < 0x1p60F && (magnitude >= 0x1p-60F || magnitude == 0);
  });
}

/// sums += left x right in ascending k, four columns and four k at a time. Each product must be exact in f32, which
/// makes a multiply and an add give the bits of a fused one on any processor.
void add_exact_products(const float* left, const float* right, float* sums, std::size_t rows, std::size_t columns,
                        std::size_t depth) {
  using Four = float __attribute__((vector_size(16)));
  const auto four_at = [](const float* place) { return element_at<Four>(reinterpret_cast<const std::byte*>(place)); };
  for (std::size_t row = 0; row < rows; ++row, sums += columns) {
    for (std::size_t k = 0; k < depth; k += 4, left += 4) {
      const float a0 = left[0], a1 = left[1], a2 = left[2], a3 = left[3];
      for (std::size_t column = 0; column < columns; column += 4) {
        const float* const b = right + k * columns + column;
        const Four sum = four_at(sums + column) + a0 * four_at(b) + a1 * four_at(b + columns) +
                         a2 * four_at(b + 2 * columns) + a3 * four_at(b + 3 * columns);
        std::memcpy(sums + column, &sum, sizeof sum);
      }
    }
  }
}

void add_products(const Product& product, Machine& machine) {
  const auto rows = static_cast<std::size_t>(product.rows), columns = static_cast<std::size_t>(product.columns),
             depth = static_cast<std::size_t>(product.depth);
  if (size_of(product.unit.input) == 2 && columns % 4 == 0 && depth % 4 == 0 && has_moderate_range(machine.left) &&
      has_moderate_range(machine.right))
    return add_exact_products(machine.left.data(), machine.right.data(), machine.sums.data(), rows, columns, depth);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t k = 0; k < depth; ++k) {
      for (std::size_t column = 0; column < columns; ++column) {
        float& sum = machine.sums[row * columns + column];
        sum = std::fma(machine.left[row * depth + k], machine.right[k * columns + column], sum);
      }
    }
  }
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

void multiply(Workgroup& workgroup, Id id, ThreadRange team) {
  Machine& machine = workgroup.machine();
  const Table<Id> operands = workgroup.operands(id);
  const Product& product = workgroup.program().products[operands[0]];
  const ProductLayout& layout = machine.plan.layouts[operands[0]];
  const Id accumulator = operands[1], left = operands[2], right = operands[3], keep = operands[4];
  const Site site = workgroup.site(id, team.begin);
  if (team.size() != product.unit.threads) {
    throw_fault(
        workgroup.program(), site,
        formatted("multiply needs {} threads, but the workgroup ends after {}", product.unit.threads, team.size()));
  }
  if (product.left.memory != no_id) require_uniform(workgroup, id, left, team, "left tile");
  require_uniform(workgroup, id, right, team, "right tile");
  require_uniform(workgroup, id, keep, team, "`keep`");
  workgroup.announce(id, team);

  const auto depth = static_cast<std::size_t>(product.depth);
  machine.left.resize(static_cast<std::size_t>(product.rows) * depth);
  machine.right.resize(static_cast<std::size_t>(product.columns) * depth);
  machine.sums.resize(layout.sums.size());
  float* const sums = machine.sums.data();
  if (product.left.memory != no_id) {
    read_tile(workgroup, site, product.left, workgroup.integer(left, team.begin), product.rows, product.depth,
              machine.left);
  } else {
    const std::byte* element = workgroup.value(left, team.begin);
    for (const std::int32_t place : layout.left) {
      widen(product.unit.input, element, 1, machine.left.data() + place, 1);
      element += size_of(product.unit.input);
    }
  }
  read_tile(workgroup, site, product.right, workgroup.integer(right, team.begin), product.depth, product.columns,
            machine.right);

  std::byte* const held = workgroup.value(accumulator, team.begin);
  const std::span<const std::int32_t> places = layout.sums;
  const bool keeps = workgroup.holds(keep, team.begin);
  for (std::size_t i = 0; i < places.size(); ++i) sums[places[i]] = keeps ? element_at<float>(held, i) : 0;
  add_products(product, machine);
  for (std::size_t i = 0; i < places.size(); ++i) set_element(held, i, sums[places[i]]);
}

}  // namespace

void execute_together(Workgroup& workgroup, Id id, ThreadRange team) {
  switch (workgroup.program().instructions[id].op) {
    case Op::shuffle:
    case Op::shuffle_xor: return shuffle(workgroup, id, team);
    case Op::subgroup_sum:
    case Op::subgroup_min:
    case Op::subgroup_max: return reduce(workgroup, id, team);
    case Op::workgroup_sum:
    case Op::workgroup_min:
    case Op::workgroup_max: return reduce_workgroup(workgroup, id, team);
    case Op::subgroup_scan: return scan(workgroup, id, team);
    case Op::ballot: return take_ballot(workgroup, id, team);
    case Op::tile_multiply: return multiply(workgroup, id, team);
    case Op::set_registers: return;
    default: return workgroup.announce(id, team);
  }
}

}  // namespace giz::ir
