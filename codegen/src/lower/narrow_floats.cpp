// Floats of 8 and 16 bits on targets that lack them: the bits travel as u8 or u16, and are converted in integer
// arithmetic unless the hardware converts pairs of f16.
#include <algorithm>
#include <cmath>

#include "codegen/src/lower/passes.hpp"
#include "codegen/src/lower/rewriter.hpp"
#include "codegen/src/support/float_bits.hpp"

namespace giz::ir {
namespace {

// These take and give the narrow bits as u32.

Value bf16_to_f32(Value half) { return bitcast(half << 16, DType::f32); }

Value f32_to_bf16(Value x) {
  const Value bits = bitcast(x, DType::u32), odd = bits >> 16 & 1, rounded = bits + 0x7FFF + odd;
  return select(x != x, 0x7FFF0000, rounded) >> 16;  // NOLINT(misc-redundant-expression): true of NaN
}

/// The difference between the exponent biases of f32 and f16, in the place of an f32's exponent.
constexpr std::uint32_t rebias = (127 - 15) << 23;
constexpr std::uint32_t f16_infinity = 0x7C00, f16_smallest_normal = 0x0400, f16_nan = 0x7FFF;

// No f32 below is subnormal where it matters, and no float operation rounds: so they hold on any hardware.

Value f16_to_f32(Value half) {
  const Value magnitude = half & 0x7FFF, finite = (magnitude << 13) + rebias, special = finite + rebias;
  const Value subnormal = bitcast(cast(bitcast(magnitude, DType::i32), DType::f32) * 0x1p-24F, DType::u32);
  const Value large = select(magnitude >= f16_infinity, special, finite), sign = (half & 0x8000) << 16;
  return bitcast(select(magnitude < f16_smallest_normal, subnormal, large) | sign, DType::f32);
}

Value f32_to_f16(Value x) {
  const Value bits = bitcast(x, DType::u32), magnitude = bits & 0x7FFFFFFF, odd = bits >> 13 & 1;
  const Value normal = min((magnitude - (rebias - 0x0FFF) + odd) >> 13, f16_infinity);
  const Value subnormal = bitcast(round(abs(x) * 0x1p24F) + 0x1p23F, DType::u32) & 0x07FF;
  const Value number = select(magnitude < rebias + (f16_smallest_normal << 13), subnormal, normal);
  const Value sign = bits >> 16 & 0x8000;
  return select(magnitude > 0x7F800000, f16_nan, number) | sign;
}

/// The same steps for an 8-bit float, which saturates.
class Float8 {
 public:
  explicit Float8(DType dtype)
      : fraction_bits_(traits_of(dtype).fraction_bits),
        bias_((1 << (traits_of(dtype).exponent_bits - 1)) - 1),
        highest_(static_cast<std::uint32_t>(highest_float(dtype))) {}

  [[nodiscard]] Value to_f32(const Value& byte) const {
    const Value magnitude = byte & 0x7F, finite = (magnitude << dropped_bits()) + bias_difference();
    const Value subnormal = bitcast(cast(bitcast(magnitude, DType::i32), DType::f32) * smallest(), DType::u32);
    const Value large = select(magnitude > highest_, finite | f32_infinity, finite), sign = (byte & 0x80) << 24;
    return bitcast(select(magnitude < 1 << fraction_bits_, subnormal, large) | sign, DType::f32);
  }

  [[nodiscard]] Value from_f32(const Value& x) const {
    const Value bits = bitcast(x, DType::u32), magnitude = bits & 0x7FFFFFFF, odd = bits >> dropped_bits() & 1;
    const std::uint32_t under_half = (1U << (dropped_bits() - 1)) - 1;
    const Value normal = min((magnitude - (bias_difference() - under_half) + odd) >> dropped_bits(), highest_);
    const Value subnormal = bitcast(round(abs(x) * (1 / smallest())) + 0x1p23F, DType::u32) & 0x7F;
    const Value number = select(magnitude < bias_difference() + (1U << 23), subnormal, normal);
    const Value sign = bits >> 24 & 0x80;
    return select(magnitude > f32_infinity, 0x7F, number | sign);
  }

 private:
  static constexpr std::uint32_t f32_infinity = 0x7F800000;

  [[nodiscard]] int dropped_bits() const { return 23 - fraction_bits_; }
  [[nodiscard]] std::uint32_t bias_difference() const { return static_cast<std::uint32_t>(127 - bias_) << 23; }
  [[nodiscard]] float smallest() const { return std::ldexp(1.0F, 1 - bias_ - fraction_bits_); }

  int fraction_bits_, bias_;
  std::uint32_t highest_;
};

/// `convert` takes two elements and gives two. The last of an odd number is its own partner.
Value in_pairs(const Value& vector, Value (*convert)(const Value&, const Value&)) {
  std::vector<Value> elements;
  for (int at = 0, last = vector.elements() - 1; at <= last; at += 2) {
    const Value pair = convert(extract(vector, at), extract(vector, std::min(at + 1, last)));
    elements.push_back(extract(pair, 0));
    if (at < last) elements.push_back(extract(pair, 1));
  }
  return pack(elements);
}

Value f16_to_f32_as_pairs(Value halves) {
  return in_pairs(halves, [](const Value& low, const Value& high) {
    return cast(bitcast(low | high << 16, DType::f16), DType::f32);
  });
}

Value f32_to_f16_as_pairs(Value singles) {
  return in_pairs(singles, [](const Value& low, const Value& high) {
    const Value word = bitcast(cast(pack({low, high}), DType::f16), DType::u32);
    return pack({word, word >> 16});
  });
}

class NarrowFloats {
 public:
  NarrowFloats(const Module& module, DTypes missing, bool converts_pairs)
      : rewriter_(module),
        missing_(missing),
        from_f16_(converts_pairs ? f16_to_f32_as_pairs : f16_to_f32),
        to_f16_(converts_pairs ? f32_to_f16_as_pairs : f32_to_f16) {}

  [[nodiscard]] Module run() {
    for (Memory& memory : rewriter_.module().memories) memory.dtype = carrier(memory.dtype);
    return rewriter_.run([&](const Instruction& instruction) { return replace(instruction); });
  }

 private:
  [[nodiscard]] DType carrier(DType dtype) const {
    return !missing_.has(dtype) ? dtype : is_float8(dtype) ? DType::u8 : DType::u16;
  }

  [[nodiscard]] Value widened(const Value& bits, DType from) const {
    if (is_float8(from)) return Float8(from).to_f32(bits);
    return (from == DType::f16 ? from_f16_ : bf16_to_f32)(bits);
  }

  [[nodiscard]] Value narrowed(const Value& x, DType to) const {
    if (is_float8(to)) return Float8(to).from_f32(x);
    return (to == DType::f16 ? to_f16_ : f32_to_bf16)(x);
  }

  [[nodiscard]] Value replace(const Instruction& instruction) const {
    const DType to = instruction.type.dtype;
    if (instruction.op == Op::bitcast) return bitcast(rewriter_.value(0), carrier(to));
    if (instruction.op == Op::cast) {
      const DType from = rewriter_.source().type_of(rewriter_.source_operand(0)).dtype;
      const Value value = rewriter_.value(0);
      if (missing_.has(from)) return widened(cast(value, DType::u32), from);
      if (missing_.has(to)) return cast(narrowed(value, to), carrier(to));
    }
    return rewriter_.emit(instruction.op, {carrier(to), instruction.type.elements}, rewriter_.operands(),
                          instruction.immediate);
  }

  Rewriter rewriter_;
  DTypes missing_;
  Value (*from_f16_)(Value), (*to_f16_)(Value);
};

}  // namespace

Module lower_narrow_floats(const Module& module, const TargetInfo& target) {
  const DTypes missing = DTypes{DType::f8_e4m3, DType::f8_e5m2, DType::f16, DType::bf16}.without(target.dtypes);
  return uses_any(module, missing) ? NarrowFloats(module, missing, target.converts_f16_pairs).run() : module;
}

}  // namespace giz::ir
