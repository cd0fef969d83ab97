#include "plugins/webgpu/src/wgsl/arithmetic.hpp"

#include <bit>
#include <cmath>

#include "codegen/src/ir/constants.hpp"

namespace giz::webgpu::wgsl {
namespace {

using enum ir::Op;
using ir::dtypes::real;

constexpr ir::DTypes truths = {DType::boolean}, halves = {DType::f16}, signed_words = {DType::i32},
                     unsigned_words = {DType::u32};

constexpr source::Spelling spelling_rows[] = {
    {add, real, "bitcast<f32>(bitcast<u32>($0 + $1) ^ zero)"},
    {sub, real, "bitcast<f32>(bitcast<u32>($0 - $1) ^ zero)"},
    {mul, real, "bitcast<f32>(bitcast<u32>($0 * $1) ^ zero)"},
    {div, real, "divide($0, $1)"},
    {sqrt, real, "square_root($0)"},
    {min, real, "lesser($0, $1)"},
    {max, real, "greater($0, $1)"},
    {round, real, "round($0)"},
    {not_equal, real, "!($0 == $1)"},
    // WGSL leaves open what these give outside their domains.
    {fast_exp2, real, "select(exp2($0), $0, is_nan($0))"},
    {fast_log2, real, "logarithm($0)"},
    {fast_reciprocal, real, "1.0f / $0"},
    {fast_rsqrt, real, "inverseSqrt($0)"},

    {div, ir::dtypes::words, "select($0 / $1, 0, $1 == 0)"},
    // Vulkan leaves the remainder of a negative number undefined.
    {rem, signed_words, "select($0 - $0 / $1 * $1, 0, $1 == 0)"},
    {rem, unsigned_words, "$0 % $1"},
    {mul_high, signed_words, "signed_high_product($0, $1)"},
    {mul_high, unsigned_words, "high_product($0, $1)"},
    {shift_left, ir::dtypes::words, "$0 << (u32($1) & 31u)"},
    {shift_right, ir::dtypes::words, "$0 >> (u32($1) & 31u)"},
    {leading_zeros, ir::dtypes::words, "$T(countLeadingZeros(u32($0)))"},
    {popcount, ir::dtypes::words, "countOneBits($0)"},
    // These do not branch, as && and || would.
    {bit_and, truths, "$0 & $1"},
    {bit_or, truths, "$0 | $1"},

    {select, ir::dtypes::any, "select($2, $1, $0)"},
    {bitcast, ir::dtypes::stored, "bitcast<$T>($0)"},
    {cast, real, "to_i32($0)", signed_words},
    {cast, real, "to_u32($0)", unsigned_words},
    {cast, unsigned_words, "from_u32($0)", real},
    // An f16 is held as an f32, and is rounded when its pair is packed.
    {cast, real, "$0", halves},
    {cast, halves, "$0"},
};

constexpr source::Function functions[] = {
    {"kept", R"(fn kept(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ arguments.zero); })"},
    {"is_nan", R"(fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7FFFFFFFu) > 0x7F800000u; })"},

    // WGSL's own quotient and root may be off by 2.5 ulp, so that 6 / 3 need not be 2. One of Newton's steps mends
    // that. The scale keeps the divisor's reciprocal a normal number.
    {"divide", R"(fn divide(a: f32, b: f32) -> f32 {
  let scale = select(1.0f, 0.25f, abs(b) > 0x1p126f);
  let dividend = kept(a * scale);
  let divisor = kept(b * scale);
  let rough = kept(dividend / divisor);
  let correction = fma(-divisor, rough, dividend) / divisor;
  return select(rough, rough + correction, abs(correction) < abs(rough));
})"},
    {"square_root", R"(fn square_root(x: f32) -> f32 {
  let rough = kept(sqrt(x));
  let correction = 0.5f * fma(-rough, rough, x) / rough;
  return select(rough, rough + correction, abs(correction) < rough);
})"},

    {"logarithm", R"(fn logarithm(x: f32) -> f32 {
  let limit = select(select(0x7FC00000u, 0x7F800000u, x > 0.0f), 0xFF800000u, abs(x) < 0x1p-126f);
  return select(bitcast<f32>(limit), log2(x), bitcast<u32>(x) - 0x00800000u < 0x7F000000u);
})"},

    // As signed integers, floats are in order unless both are negative, and a positive NaN is above them all.
    {"greater", R"(fn greater(a: f32, b: f32) -> f32 {
  let x = bitcast<i32>(a);
  let y = bitcast<i32>(b);
  let is_above = (x > y) != ((x & y) < 0);
  return bitcast<f32>(select(y, x, (is_above & (u32(y) <= 0xFF800000u)) | (u32(x) > 0xFF800000u)));
})"},
    {"lesser", R"(fn lesser(a: f32, b: f32) -> f32 {
  let x = bitcast<i32>(a);
  let y = bitcast<i32>(b);
  let number = select(min(x, y), max(x, y), (x & y) < 0);
  return bitcast<f32>(select(number, 0x7FFFFFFF, max(x & 0x7FFFFFFF, y & 0x7FFFFFFF) > 0x7F800000));
})"},

    {"to_i32",
     R"(fn to_i32(x: f32) -> i32 { return select(select(i32(x), 0x7FFFFFFF, x >= 0x1p31f), 0, is_nan(x)); })"},
    {"to_u32",
     R"(fn to_u32(x: f32) -> u32 { return select(select(u32(x), 0xFFFFFFFFu, x >= 0x1p32f), 0u, is_nan(x)); })"},

    // Some adapters convert the upper half of the range in two steps, and so round twice.
    {"from_u32", R"(fn from_u32(x: u32) -> f32 {
  return select(f32(i32(x)), 2.0f * f32(i32((x >> 1u) | (x & 1u))), x >= 0x80000000u);
})"},

    {"high_product", R"(fn high_product(a: u32, b: u32) -> u32 {
  let lower = (a >> 16u) * (b & 0xFFFFu) + (((a & 0xFFFFu) * (b & 0xFFFFu)) >> 16u);
  let upper = (a & 0xFFFFu) * (b >> 16u) + (lower & 0xFFFFu);
  return (a >> 16u) * (b >> 16u) + (lower >> 16u) + (upper >> 16u);
})"},
    {"signed_high_product", R"(fn signed_high_product(a: i32, b: i32) -> i32 {
  return i32(high_product(u32(a), u32(b))) - ((a >> 31u) & b) - ((b >> 31u) & a);
})"},
};

float as_float(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

/// Whether `condition` says which of `value` and some other is less.
bool orders(const ir::Program& program, ir::Id condition, ir::Id value) {
  const ir::Instruction& instruction = program.instructions[condition];
  const ir::Table<ir::Id> in = program.operands_of(instruction);
  if (instruction.op == bit_not) return orders(program, in[0], value);
  return (instruction.op == less || instruction.op == less_equal) && (in[0] == value || in[1] == value);
}

}  // namespace

std::span<const source::Spelling> spellings() { return spelling_rows; }
std::span<const source::Function> library() { return functions; }

std::string constant(DType dtype, std::uint64_t bits) {
  switch (dtype) {
    case DType::boolean: return bits != 0 ? "true" : "false";
    case DType::i32: return formatted("{}", static_cast<std::int32_t>(bits));
    case DType::f32:
      // WGSL has no NaN or infinity among its constants, and a compiler that sees a zero drops the sum or the product.
      if (!std::isnormal(as_float(bits))) return formatted("bitcast<f32>({:#x}u ^ zero)", bits);
      // A float's own shortest digits may lie above the largest f32, or round otherwise by way of a double.
      return formatted("{}f", static_cast<double>(as_float(bits)));
    default: return formatted("{}u", bits);
  }
}

SpecialPatterns::SpecialPatterns(const ir::Program& program) : is_summed_(program.instructions.size()) {
  for (ir::Id id = program.instructions.size(); id-- > 0;) {
    const ir::Op op = program.instructions[id].op;
    const ir::Table<ir::Id> in = program.operands_of(program.instructions[id]);
    const bool passes_on = op == extract || op == pack || op == splat || op == neg;
    if (op == add || op == sub || (passes_on && is_summed_[id]))
      for (const ir::Id operand : in) is_summed_[operand] = true;
    // Reducing an argument takes away a constant's parts one by one, which must not be added up first.
    if (op == fma && (ir::constant_of(program, in[0]) || ir::constant_of(program, in[1]))) is_summed_[in[2]] = true;
  }
}

std::string_view SpecialPatterns::find(const source::Body& body, const ir::Instruction& instruction) const {
  const ir::Program& program = body.program();
  const ir::Table<ir::Id> in = program.operands_of(instruction);
  if (program.type_of(in[in.size() - 1]).dtype != DType::f32) return {};
  switch (instruction.op) {
    case fma: return is_summed_[body.current()] ? "bitcast<f32>(bitcast<u32>(fma($0, $1, $2)) ^ zero)" : "";
    case equal: return in[0] == in[1] ? "!is_nan($0)" : "";
    case not_equal:
      // A cast to boolean is this, and must not take a subnormal for zero.
      if (ir::constant_of(program, in[1]) == 0) return "(bitcast<u32>($0) << 1u) != 0u";
      return in[0] == in[1] ? "is_nan($0)" : "";
    // With the compared values in plain sight, these would become the hardware's min and max, in which a NaN loses.
    case select:
      if (orders(program, in[0], in[1])) return "select($2, kept($1), $0)";
      return orders(program, in[0], in[2]) ? "select(kept($2), $1, $0)" : "";
    case min:
    case max: {
      const std::optional<std::int64_t> bound = ir::constant_of(program, in[1]);
      if (!bound || !std::isnormal(as_float(static_cast<std::uint64_t>(*bound)))) return {};
      return instruction.op == max ? "select($0, kept($1), $0 < $1)" : "select($0, kept($1), $1 < $0)";
    }
    default: return {};
  }
}

}  // namespace giz::webgpu::wgsl
