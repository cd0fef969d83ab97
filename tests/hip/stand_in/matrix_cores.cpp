// What MFMA and WMMA do. The layouts are those of AMD's matrix instruction calculator, and the 8-bit floats those of
// AMD's table of formats. Nothing is shared with the printer, so that a mistake there shows.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "codegen/src/support/float_bits.hpp"
#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

constexpr int side = 16, deepest = 32;

/// Where A, B and C stand among an intrinsic's operands. Those after C broadcast or clamp, and must be 0.
struct Form {
  int a, b, c, count;
};
constexpr Form mfma = {0, 1, 2, 6}, wmma = {0, 1, 2, 3}, wmma_of_integers = {1, 3, 4, 6};

/// Lane l holds row l % 16 of A, and column l % 16 of B, C and D. The rest depends on `group`, l / 16, and the element.
struct Layout {
  int depth, inputs, sums;
  int (*k)(int group, int element);
  int (*row)(int group, int element);
};

constexpr int by_fours(int group, int e) { return 4 * group + e; }
constexpr int by_eights(int group, int e) { return 8 * group + e; }

constexpr Layout cdna = {16, 4, 4, by_fours, by_fours}, cdna_deep = {32, 8, 4, by_eights, by_fours};
constexpr Layout rdna3 = {16, 16, 8, [](int, int e) { return e; }, [](int group, int e) { return 2 * e + group; }};
constexpr Layout rdna4 = {16, 8, 8, [](int group, int e) { return 8 * (e / 4) + 4 * group + e % 4; }, by_eights};
constexpr Layout rdna4_bytes = {16, 8, 8, by_eights, by_eights};

// Each of these reads element `e` of an operand. Integers are unsigned, so that their sums wrap.
float half(const Register* operand, int e) { return f16_to_float(operand->get<std::uint16_t>(e)); }
float bfloat(const Register* operand, int e) { return bf16_to_float(operand->get<std::uint16_t>(e)); }
std::uint32_t signed_byte(const Register* operand, int e) { return operand->get<std::int8_t>(e) + 0U; }
/// The operand before says whether it is signed.
std::uint32_t any_byte(const Register* operand, int e) {
  return operand[-1].get<std::uint8_t>() != 0 ? signed_byte(operand, e) : operand->get<std::uint8_t>(e);
}

/// gfx90a's matrix instructions take subnormal inputs as zeros.
template <float (*Read)(const Register*, int), float LeastNormal>
float without_subnormals(const Register* operand, int e) {
  const float number = Read(operand, e);
  return std::fabs(number) < LeastNormal ? std::copysign(0.0F, number) : number;
}
constexpr auto flushed_half = without_subnormals<half, 0x1p-14F>,
               flushed_bfloat = without_subnormals<bfloat, 0x1p-126F>;

float finite_float8(int code, int fraction_bits, int bias) {
  const int exponent = (code & 0x7F) >> fraction_bits, fraction = code & ((1 << fraction_bits) - 1);
  const int significand = exponent == 0 ? fraction : fraction + (1 << fraction_bits);
  const float magnitude = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
  return code >= 0x80 ? -magnitude : magnitude;
}

float fnuz_fp8(const Register* operand, int e) {
  const int code = operand->get<std::uint8_t>(e);
  return code == 0x80 ? NAN : finite_float8(code, 3, 8);
}

float fp8(const Register* operand, int e) {
  const int code = operand->get<std::uint8_t>(e);
  return (code & 0x7F) == 0x7F ? NAN : finite_float8(code, 3, 7);
}

float bf8(const Register* operand, int e) {
  const int code = operand->get<std::uint8_t>(e), magnitude = code & 0x7F;
  const float number = finite_float8(code, 2, 15);
  if (magnitude < 0x7C) return number;
  return magnitude == 0x7C ? std::copysign(INFINITY, number) : NAN;
}

/// D = A x B + C.
template <const Form& Operands, const Layout& Shape, auto ReadA, auto ReadB = ReadA>
void multiply(Lanes lanes) {
  using Number = decltype(ReadA(nullptr, 0));
  if (std::ssize(lanes) * Shape.sums != side * side || std::ranges::count(lanes, nullptr) != 0)
    return report("a matrix instruction needs every lane of a wave of its size");
  Number a[side][deepest], b[side][deepest];
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    const Register* const operands = lanes[lane]->operands;
    const bool repeats = Shape.inputs == Shape.depth && lane >= side;
    const auto give = [&](Number& place, Number number) {
      if (repeats && std::bit_cast<std::uint32_t>(place) != std::bit_cast<std::uint32_t>(number))
        report("the halves of a wave give WMMA different operands");
      place = number;
    };
    for (int e = 0; e < Shape.inputs; ++e) {
      give(a[lane % side][Shape.k(lane / side, e)], ReadA(operands + Operands.a, e));
      give(b[lane % side][Shape.k(lane / side, e)], ReadB(operands + Operands.b, e));
    }
    for (int modifier = Operands.c + 1; modifier < Operands.count; ++modifier)
      if (operands[modifier].get<std::uint8_t>() != 0) report("the stand-in has no model of broadcasts and clamps");
  }
  static const int swap = std::is_same_v<Number, float> && std::getenv("STAND_IN_HIP_WRONG_LAYOUT") != nullptr ? 1 : 0;
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    for (int e = 0; e < Shape.sums; ++e) {
      const Number *row = a[Shape.row(lane / side, e ^ swap)], *column = b[lane % side];
      auto sum = lanes[lane]->operands[Operands.c].template get<Number>(e);
      for (int k = 0; k < Shape.depth; ++k) sum += row[k] * column[k];
      lanes[lane]->result.set(sum, e);
    }
  }
}

constexpr Intrinsic::Team wave = Intrinsic::Team::wave;

// clang-format off
constexpr std::string_view
    mfma_f16 = "<4 x float> @mfma.f32.16x16x16f16(<4 x half>, <4 x half>, <4 x float>, i32, i32, i32)",
    mfma_bf16 = "<4 x float> @mfma.f32.16x16x16bf16.1k(<4 x i16>, <4 x i16>, <4 x float>, i32, i32, i32)",
    mfma_i8 = "<4 x i32> @mfma.i32.16x16x16i8(i32, i32, <4 x i32>, i32, i32, i32)",
    mfma_deep_i8 = "<4 x i32> @mfma.i32.16x16x32.i8(i64, i64, <4 x i32>, i32, i32, i32)",
    mfma_fp8 = "<4 x float> @mfma.f32.16x16x32.fp8.fp8(i64, i64, <4 x float>, i32, i32, i32)";

constexpr Intrinsic matrix_rows[] = {
    {mfma_f16,     "gfx908", wave, multiply<mfma, cdna, half>},
    {mfma_i8,      "gfx908", wave, multiply<mfma, cdna, signed_byte>},
    {mfma_f16,     "gfx90a", wave, multiply<mfma, cdna, flushed_half>},
    {mfma_bf16,    "gfx90a", wave, multiply<mfma, cdna, flushed_bfloat>},
    {mfma_i8,      "gfx90a", wave, multiply<mfma, cdna, signed_byte>},
    {mfma_f16,     "gfx94",  wave, multiply<mfma, cdna, half>},
    {mfma_bf16,    "gfx94",  wave, multiply<mfma, cdna, bfloat>},
    {mfma_deep_i8, "gfx94",  wave, multiply<mfma, cdna_deep, signed_byte>},
    {mfma_fp8,     "gfx94",  wave, multiply<mfma, cdna_deep, fnuz_fp8>},
    {mfma_f16,     "gfx950", wave, multiply<mfma, cdna, half>},
    {mfma_bf16,    "gfx950", wave, multiply<mfma, cdna, bfloat>},
    {mfma_deep_i8, "gfx950", wave, multiply<mfma, cdna_deep, signed_byte>},
    {mfma_fp8,     "gfx950", wave, multiply<mfma, cdna_deep, fp8>},
    {"<4 x float> @mfma.f32.16x16x32.fp8.bf8(i64, i64, <4 x float>, i32, i32, i32)",
     "gfx950", wave, multiply<mfma, cdna_deep, fp8, bf8>},
    {"<4 x float> @mfma.f32.16x16x32.bf8.fp8(i64, i64, <4 x float>, i32, i32, i32)",
     "gfx950", wave, multiply<mfma, cdna_deep, bf8, fp8>},
    {"<4 x float> @mfma.f32.16x16x32.bf8.bf8(i64, i64, <4 x float>, i32, i32, i32)",
     "gfx950", wave, multiply<mfma, cdna_deep, bf8>},

    {"<8 x float> @wmma.f32.16x16x16.f16.v8f32.v16f16(<16 x half>, <16 x half>, <8 x float>)",
     "gfx11", wave, multiply<wmma, rdna3, half>},
    {"<8 x float> @wmma.f32.16x16x16.bf16.v8f32.v16i16(<16 x i16>, <16 x i16>, <8 x float>)",
     "gfx11", wave, multiply<wmma, rdna3, bfloat>},
    {"<8 x i32> @wmma.i32.16x16x16.iu8.v8i32.v4i32(i1, <4 x i32>, i1, <4 x i32>, <8 x i32>, i1)",
     "gfx11", wave, multiply<wmma_of_integers, rdna3, any_byte>},

    {"<8 x float> @wmma.f32.16x16x16.f16.v8f32.v8f16(<8 x half>, <8 x half>, <8 x float>)",
     "gfx120", wave, multiply<wmma, rdna4, half>},
    {"<8 x float> @wmma.f32.16x16x16.bf16.v8f32.v8i16(<8 x i16>, <8 x i16>, <8 x float>)",
     "gfx120", wave, multiply<wmma, rdna4, bfloat>},
    {"<8 x i32> @wmma.i32.16x16x16.iu8.v8i32.v2i32(i1, <2 x i32>, i1, <2 x i32>, <8 x i32>, i1)",
     "gfx120", wave, multiply<wmma_of_integers, rdna4_bytes, any_byte>},
    {"<8 x float> @wmma.f32.16x16x16.fp8.fp8.v8f32.v2i32(<2 x i32>, <2 x i32>, <8 x float>)",
     "gfx120", wave, multiply<wmma, rdna4_bytes, fp8>},
    {"<8 x float> @wmma.f32.16x16x16.fp8.bf8.v8f32.v2i32(<2 x i32>, <2 x i32>, <8 x float>)",
     "gfx120", wave, multiply<wmma, rdna4_bytes, fp8, bf8>},
    {"<8 x float> @wmma.f32.16x16x16.bf8.fp8.v8f32.v2i32(<2 x i32>, <2 x i32>, <8 x float>)",
     "gfx120", wave, multiply<wmma, rdna4_bytes, bf8, fp8>},
    {"<8 x float> @wmma.f32.16x16x16.bf8.bf8.v8f32.v2i32(<2 x i32>, <2 x i32>, <8 x float>)",
     "gfx120", wave, multiply<wmma, rdna4_bytes, bf8>},
};
// clang-format on

}  // namespace

std::span<const Intrinsic> matrix_intrinsics() { return matrix_rows; }

}  // namespace giz::hip::stand_in
