#include "plugins/webgpu/src/wgsl/matrices.hpp"

#include <algorithm>

#include "codegen/src/ir/constants.hpp"

namespace giz::webgpu::wgsl {
namespace {

using ir::Op;
using source::Elements;

// WGSL cannot see that all of a subgroup's threads name the same tile.
constexpr std::string_view matrix_directives = R"(enable f16;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
)";

std::int64_t block_bytes(const MatrixUnit& unit) { return size_of(unit.sum) * unit.rows * unit.columns; }

}  // namespace

MatrixUnit matrix_unit(int side) {
  MatrixUnit unit = {.threads = side * side / sums_for_thread,
                     .rows = side,
                     .columns = side,
                     .depth = side,
                     .max_columns = 256,
                     .layout = {.element_bits = {{0, 1}, {0, 2}, {0, 4}}}};
  for (int bit = 0, first = sums_for_thread; first < side * side; ++bit, first *= 2)
    unit.layout.thread_bits[bit] = {static_cast<std::int16_t>(first / side), static_cast<std::int16_t>(first % side)};
  return unit;
}

std::string sample_with_matrices(int side, int threads) {
  return formatted(R"({0}
var<workgroup> words: array<vec4<u32>, 64>;
var<workgroup> sums: array<vec4<f32>, 64>;

@compute @workgroup_size({2})
fn main() {{
  let left = subgroupMatrixLoad<subgroup_matrix_left<f16, {1}, {1}>, row_major>(&words, 0u, 2u);
  let right = subgroupMatrixLoad<subgroup_matrix_right<f16, {1}, {1}>, col_major>(&words, 0u, 2u);
  let product = subgroupMatrixMultiplyAccumulate(left, right, subgroup_matrix_result<f32, {1}, {1}>());
  subgroupMatrixStore<row_major>(&sums, 0u, product, 4u);
}})",
                   matrix_directives, side, threads);
}

std::int64_t Matrices::least_bytes(const ir::Program& program) {
  return program.products.empty() ? 0 : block_bytes(program.products[0].unit);
}

Matrices::Matrices(const ir::Program& program, const Storage& storage, std::int64_t spare_bytes) : storage_(storage) {
  if (program.products.empty()) return;
  unit_ = program.products[0].unit;
  subgroups_ = program.threads / unit_.threads;
  slots_ = static_cast<int>(std::clamp<std::int64_t>(spare_bytes / block_bytes(unit_), 1, subgroups_));
  for (const ir::Instruction& instruction : program.instructions)
    if (instruction.op == Op::tile_multiply) accumulators_.insert(program.operands_of(instruction)[1]);
}

std::string_view Matrices::directives() const { return slots_ > 0 ? matrix_directives : ""; }

std::string Matrices::declarations() const {
  return slots_ > 0 ? formatted("var<workgroup> sums: array<vec4<f32>, {}>;\n", slots_ * block_bytes(unit_) / 16) : "";
}

std::string Matrices::sums_type() const { return formatted("subgroup_matrix_result<f32, {0}, {0}>", unit_.rows); }

Elements Matrices::print(source::Body& body, const ir::Instruction& instruction) const {
  const ir::Table<ir::Id> in = body.program().operands_of(instruction);
  switch (instruction.op) {
    case Op::variable: {
      Elements blocks(instruction.type.elements / sums_for_thread);
      for (std::string& block : blocks) body.line("var {}: {};", block = body.fresh_name(), sums_type());
      set(body, blocks, in[0]);
      return blocks;
    }
    case Op::get: return get(body, body.elements(in[0]));
    case Op::set: set(body, body.elements(in[0]), in[1]); return {};
    default: multiply(body, in); return {};
  }
}

std::string Matrices::load(source::Body& body, std::string_view kind, const ir::TileOperand& tile,
                           const std::string& first, int row, int column) const {
  const Array& array = storage_.array_of(tile.memory);
  const auto elements_in = [&](std::int64_t count) { return array.padded(count / array.halves()) / array.width; };
  const std::string name = body.fresh_name();
  body.line("let {0} = subgroupMatrixLoad<subgroup_matrix_{1}<f16, {2}, {2}>, {3}>(&{4}, {5} + {6}u, {7}u);", name,
            kind, unit_.rows, tile.transposed ? "col_major" : "row_major", array.name, first,
            elements_in(tile.offset(row, column)), elements_in(tile.pitch));
  return name;
}

void Matrices::multiply(source::Body& body, ir::Table<ir::Id> operands) const {
  const ir::Product& product = body.program().products[operands[0]];
  const Elements& blocks = body.elements(operands[1]);
  if (ir::constant_of(body.program(), operands[4]) != 1) {
    body.open(formatted("if (!{})", body.single(operands[4])));
    for (const std::string& block : blocks) body.line("{} = {}();", block, sums_type());
    body.close();
  }
  const auto first_of = [&](const ir::TileOperand& tile, ir::Id index) {
    const Array& array = storage_.array_of(tile.memory);
    const std::string word = body.define(DType::u32, formatted("u32({}) / {}u", body.single(index), array.halves()));
    return body.define(DType::u32, formatted("{} / {}u", array.padded(word), array.width));
  };
  const std::string left_first = first_of(product.left, operands[2]),
                    right_first = first_of(product.right, operands[3]);
  const int side = unit_.rows;
  for (int k = 0; k < product.depth; k += side) {
    Elements rights;
    for (int column = 0; column < product.columns; column += side)
      rights.push_back(load(body, "right", product.right, right_first, k, column));
    for (int row = 0, block = 0; row < product.rows; row += side) {
      const std::string left = load(body, "left", product.left, left_first, row, k);
      for (const std::string& right : rights)
        body.line("{0} = subgroupMatrixMultiplyAccumulate({1}, {2}, {0});", blocks[block++], left, right);
    }
  }
}

void Matrices::exchange(source::Body& body, const std::string& write, const std::string& read) const {
  const bool takes_turns = slots_ < subgroups_;
  body.open(takes_turns ? formatted("for (var turn = 0u; turn * {}u < {}u; turn++)", slots_, subgroups_) : "");
  body.line("let slot = thread / {}u % {}u * {}u;", unit_.threads, slots_, block_bytes(unit_) / 16);
  body.line("let own = slot + thread % {}u * 2u;", unit_.threads);
  for (const std::string& step : {write, read}) {
    body.line("{}", takes_turns ? formatted("if (thread / {}u == turn) {{ {} }}", slots_ * unit_.threads, step) : step);
    body.line("workgroupBarrier();");
  }
  body.close();
}

Elements Matrices::get(source::Body& body, const Elements& blocks) const {
  Elements sums;
  for (const std::string& block : blocks) {
    const std::string both = body.fresh_name();
    body.line("var {}: array<vec4<f32>, 2>;", both);
    exchange(body, formatted("subgroupMatrixStore<row_major>(&sums, slot, {}, {}u);", block, unit_.columns / 4),
             formatted("{} = array(sums[own], sums[own + 1u]);", both));
    for (int at = 0; at < sums_for_thread; ++at)
      sums.push_back(body.define(DType::f32, formatted("{}[{}][{}]", both, at / 4, at % 4)));
  }
  return sums;
}

void Matrices::set(source::Body& body, const Elements& blocks, ir::Id value) const {
  auto next = body.elements(value).begin();
  for (const std::string& block : blocks) {
    if (ir::constant_of(body.program(), value) == 0) {
      body.line("{} = {}();", block, sums_type());
      continue;
    }
    exchange(
        body,
        formatted("sums[own] = vec4({}); sums[own + 1u] = vec4({});", joined(Elements(next, next + 4)),
                  joined(Elements(next + 4, next + sums_for_thread))),
        formatted("{} = subgroupMatrixLoad<{}, row_major>(&sums, slot, {}u);", block, sums_type(), unit_.columns / 4));
    next += sums_for_thread;
  }
}

}  // namespace giz::webgpu::wgsl
