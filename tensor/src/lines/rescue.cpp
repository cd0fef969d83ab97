#include "tensor/src/lines/rescue.hpp"

#include <limits>

namespace giz::tensor {
namespace {

/// The power of two that brings a normal number to between 1 and 4.
Value unit_for(const Value& number) {
  const DType dtype = number.dtype();
  const int fraction_bits = traits_of(dtype).fraction_bits, field = (1 << traits_of(dtype).exponent_bits) - 1;
  const int twice_bias = field - 1;
  const Value exponent = bitcast(number, dtype == DType::f64 ? DType::i64 : DType::i32) >> fraction_bits & field;
  return bitcast(max(twice_bias - exponent, 1) << fraction_bits, dtype);
}

}  // namespace

Value needs_rescue(const PlainStatistics& plain) {
  // A mean of 32 standard deviations costs the result five bits.
  constexpr double most_squared_ratio = 1024;
  const double least_spread = plain.spread.dtype() == DType::f64 ? 0x1p-960 : 0x1p-100;
  const Value total = plain.spread + plain.eps;
  const Value is_in_range = (total >= least_spread) & (total < std::numeric_limits<float>::infinity());
  if (!plain.centre) return !is_in_range;
  return (!is_in_range) | (*plain.centre * *plain.centre > plain.spread * most_squared_ratio);
}

void rescue_line(const Part& part, const Memory& lines, const PlainStatistics& plain,
                 const std::function<void(const Step&, const Team::Values&)>& store) {
  const DType dtype = plain.spread.dtype();
  using Change = std::function<Value(const Value&)>;
  const auto terms = [&](const Step& step, const Change& change) {
    Team::Values values;
    for (const Slot& slot : step) {
      const Value value = change(part.load(lines, slot, 0));
      values.push_back(slot.inside ? select(*slot.inside, value, 0) : value);
    }
    return values;
  };
  const auto mean_of = [&](const Change& change) {
    return part.compensated_sum(dtype, [&](const Step& step) { return terms(step, change); }) / plain.length;
  };

  const Value peak =
      part.fold(Fold::max, dtype, [&](const Step& step) { return terms(step, [](const Value& x) { return abs(x); }); });
  const Value unit = unit_for(max(peak, sqrt(abs(plain.eps))));
  Change deviation = [&](const Value& x) { return x * unit; };
  for (int round = 0; round < (plain.centre ? 2 : 0); ++round)
    deviation = [before = deviation, mean = mean_of(deviation)](const Value& x) { return before(x) - mean; };
  const Value spread = mean_of([&](const Value& x) {
    const Value term = deviation(x);
    return term * term;
  });
  // Scaled down, a positive eps may vanish, and must still keep 0 from being divided by 0.
  const Value eps = plain.eps * unit * unit;
  const double least_normal = dtype == DType::f64 ? 0x1p-1022 : 0x1p-126;
  const Value scale = 1 / sqrt(spread + select(plain.eps > 0, max(eps, least_normal), eps));
  part.for_each_step(
      [&](const Step& step) { store(step, terms(step, [&](const Value& x) { return deviation(x) * scale; })); });
}

}  // namespace giz::tensor
