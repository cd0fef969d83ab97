// What the amdgcn intrinsics do. This follows AMD's instruction set guides, and shares nothing with the printer, so
// that a mistake there shows.
#include <bit>
#include <cmath>

#include "tests/hip/stand_in/kernel.hpp"

namespace giz::hip::stand_in {
namespace {

using Team = Intrinsic::Team;

template <unsigned Position::* Coordinate>
void coordinate(Lanes lanes) {
  lanes[0]->result.set(position().*Coordinate);
}

/// ds_bpermute_b32: the address counts bytes, and a lane that is switched off gives 0.
void permute(Lanes lanes) {
  for (Call* lane : lanes) {
    if (lane == nullptr) continue;
    const Call* const source = lanes[lane->operands[0].get<std::uint32_t>() / 4 % lanes.size()];
    lane->result.set(source != nullptr ? source->operands[1].get<std::uint32_t>() : 0);
  }
}

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

/// The transcendental unit: no subnormals, and an error under one unit in the last place. Every other inexact result is
/// rounded the wrong way.
template <double (*Function)(double)>
void approximate(Lanes lanes) {
  const Register& operand = lanes[0]->operands[0];
  const double exact = Function(flushed(operand.get<float>()));
  auto result = static_cast<float>(exact);
  if (std::isnormal(result) && result != exact && std::popcount(operand.get<std::uint32_t>()) % 2 == 0)
    result = std::nextafter(result, result < exact ? INFINITY : -INFINITY);
  lanes[0]->result.set(flushed(result));
}

double power_of_two(double x) { return std::exp2(x); }
double logarithm(double x) { return std::log2(x); }
double reciprocal(double x) { return 1 / x; }
double root(double x) { return std::sqrt(x); }
double reciprocal_root(double x) { return 1 / std::sqrt(x); }

// clang-format off
constexpr Intrinsic intrinsics[] = {
    {"i32 @workitem.id.x()",       "gfx", Team::thread,    coordinate<&Position::thread>},
    {"i32 @workgroup.id.x()",      "gfx", Team::thread,    coordinate<&Position::block_x>},
    {"i32 @workgroup.id.y()",      "gfx", Team::thread,    coordinate<&Position::block_y>},
    {"void @s.barrier()",          "gfx", Team::workgroup, nullptr},
    {"i32 @ds.bpermute(i32, i32)", "gfx", Team::wave,      permute},
    {"float @exp2.f32(float)",     "gfx", Team::thread,    approximate<power_of_two>},
    {"float @log.f32(float)",      "gfx", Team::thread,    approximate<logarithm>},
    {"float @rcp.f32(float)",      "gfx", Team::thread,    approximate<reciprocal>},
    {"float @rsq.f32(float)",      "gfx", Team::thread,    approximate<reciprocal_root>},
    {"float @sqrt.f32(float)",     "gfx", Team::thread,    approximate<root>},
};
// clang-format on

}  // namespace

const Intrinsic* find_intrinsic(std::string_view declaration, std::string_view chip) {
  for (const std::span<const Intrinsic> table : {std::span<const Intrinsic>(intrinsics), matrix_intrinsics()})
    for (const Intrinsic& row : table)
      if (row.declaration == declaration && chip.starts_with(row.chips)) return &row;
  return nullptr;
}

}  // namespace giz::hip::stand_in
