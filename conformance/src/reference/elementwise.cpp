// The host's own arithmetic, as the reference for elementwise operations.
#include "conformance/src/reference/elementwise.hpp"

#include <cmath>

#include "conformance/src/reference/activations.hpp"
#include "tensor/src/host/elements.hpp"

namespace giz::conformance {
namespace {

using Bits = std::uint64_t;

double larger(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return a > b || (a == b && !std::signbit(a)) ? a : b;
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

Whole wrapped(Bits bits) { return static_cast<Whole>(bits); }

Whole floored_quotient(Whole a, Whole b) {
  if (b == 0) return 0;
  if (b == -1) return wrapped(0 - Bits(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Whole power(Whole base, Whole exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const Bits half = Bits(power(base, exponent / 2));
  return wrapped(half * half * (exponent % 2 == 0 ? 1 : Bits(base)));
}

Whole whole_at(const Data& data, std::int64_t at) {
  if (!is_signed_integer(data.dtype())) return data.bits(at);
  return tensor::sign_extended(data.bits(at), data.dtype());
}

Scalar as_scalar(Whole whole) { return whole < 0 ? Scalar(static_cast<std::int64_t>(whole)) : Scalar(Bits(whole)); }

void set_whole(Data& data, std::int64_t at, Whole whole) {
  data.set_bits(at, Bits(whole) & UINT64_MAX >> (64 - 8 * size_of(data.dtype())));
}

/// musl's is finite for some negative numbers.
double strict_acosh(double a) { return a < 1 ? NAN : std::acosh(a); }

Whole saturated(double real, DType dtype) {
  if (std::isnan(real)) return 0;
  const int digits = static_cast<int>(8 * size_of(dtype)) - (is_signed_integer(dtype) ? 1 : 0);
  const Whole highest = (Whole{1} << digits) - 1, lowest = is_signed_integer(dtype) ? -highest - 1 : 0;
  if (real >= static_cast<double>(highest)) return highest;
  return real <= static_cast<double>(lowest) ? lowest : static_cast<Whole>(real);
}

}  // namespace

// clang-format off
#define GIZ_REAL(value) [](double a, [[maybe_unused]] double b) -> double { return value; }
#define GIZ_WHOLE(value) [](Whole a, [[maybe_unused]] Whole b) -> Whole { return value; }
#define GIZ_FUNCTION(name, value, ulps) {#name, &Array::name, nullptr, GIZ_REAL(value), nullptr, ulps}
#define GIZ_STANDARD(name) GIZ_FUNCTION(name, std::name(a), 4)
#define GIZ_UNARY(name, real, whole) {#name, &Array::name, nullptr, GIZ_REAL(real), GIZ_WHOLE(whole)}
#define GIZ_BINARY(name, real, whole, ulps) {#name, nullptr, &Array::name, GIZ_REAL(real), GIZ_WHOLE(whole), ulps}
#define GIZ_COMPARISON(name, value) {#name, nullptr, &Array::name, GIZ_REAL(value), GIZ_WHOLE(value), 0, true}

const std::vector<ReferenceOperation>& reference_functions() {
  static const std::vector<ReferenceOperation> functions = {
      GIZ_STANDARD(exp), GIZ_STANDARD(expm1), GIZ_STANDARD(log), GIZ_STANDARD(log1p), GIZ_STANDARD(log2),
      GIZ_STANDARD(log10), GIZ_STANDARD(cbrt), GIZ_STANDARD(erf), GIZ_STANDARD(sin), GIZ_STANDARD(cos),
      GIZ_STANDARD(tan), GIZ_STANDARD(asin), GIZ_STANDARD(acos), GIZ_STANDARD(atan), GIZ_STANDARD(sinh),
      GIZ_STANDARD(cosh), GIZ_STANDARD(tanh), GIZ_STANDARD(asinh), GIZ_STANDARD(atanh),
      GIZ_FUNCTION(acosh, strict_acosh(a), 4),
      GIZ_FUNCTION(rsqrt, 1 / std::sqrt(a), 4),
      GIZ_FUNCTION(cot, 1 / std::tan(a), 4),
      GIZ_FUNCTION(sec, 1 / std::cos(a), 4),
      GIZ_FUNCTION(csc, 1 / std::sin(a), 4),
      GIZ_FUNCTION(acot, std::atan(1 / a), 4),
      GIZ_FUNCTION(asec, std::acos(1 / a), 4),
      GIZ_FUNCTION(acsc, std::asin(1 / a), 4),
      GIZ_FUNCTION(coth, 1 / std::tanh(a), 4),
      GIZ_FUNCTION(sech, 1 / std::cosh(a), 4),
      GIZ_FUNCTION(csch, 1 / std::sinh(a), 4),
      GIZ_FUNCTION(acoth, std::atanh(1 / a), 4),
      GIZ_FUNCTION(asech, strict_acosh(1 / a), 4),
      GIZ_FUNCTION(acsch, std::asinh(1 / a), 4),
      GIZ_FUNCTION(sigmoid, reference_sigmoid(a), 4),
      GIZ_FUNCTION(silu, reference_silu(a), 16),
      GIZ_FUNCTION(gelu, reference_gelu(a), 16),
      GIZ_FUNCTION(gelu_tanh, reference_gelu_tanh(a), 16),
  };
  return functions;
}

const std::vector<ReferenceOperation>& reference_arithmetic() {
  static const std::vector<ReferenceOperation> operations = {
      GIZ_BINARY(add, a + b, wrapped(Bits(a) + Bits(b)), 0),
      GIZ_BINARY(sub, a - b, wrapped(Bits(a) - Bits(b)), 0),
      GIZ_BINARY(mul, a * b, wrapped(Bits(a) * Bits(b)), 0),
      GIZ_BINARY(pow, std::pow(a, b), power(a, b), 16),
      // NumPy's steps round a quotient that is too large to be exact.
      GIZ_BINARY(floor_divide, floored_quotient(a, b), floored_quotient(a, b), 2),
      GIZ_BINARY(remainder, floored_remainder(a, b),
                 b == 0 ? 0 : wrapped(Bits(a) - Bits(floored_quotient(a, b)) * Bits(b)), 0),
      GIZ_BINARY(maximum, larger(a, b), std::max(a, b), 0),
      GIZ_BINARY(minimum, -larger(-a, -b), std::min(a, b), 0),
      {"div", nullptr, &Array::div, GIZ_REAL(a / b)},
      {"atan2", nullptr, &Array::atan2, GIZ_REAL(std::atan2(a, b)), nullptr, 4},
      {"hypot", nullptr, &Array::hypot, GIZ_REAL(std::hypot(a, b)), nullptr, 4},
      GIZ_FUNCTION(sqrt, std::sqrt(a), 0),
      GIZ_UNARY(relu, larger(a, 0), a < 0 ? 0 : a),
      GIZ_UNARY(neg, -a, wrapped(0 - Bits(a))),
      GIZ_UNARY(abs, std::fabs(a), a < 0 ? wrapped(0 - Bits(a)) : a),
      GIZ_UNARY(sign, std::isnan(a) ? a : (a > 0) - (a < 0), (a > 0) - (a < 0)),
      GIZ_UNARY(floor, std::floor(a), a),
      GIZ_UNARY(ceil, std::ceil(a), a),
      GIZ_UNARY(trunc, std::trunc(a), a),
      GIZ_UNARY(round, std::nearbyint(a), a),
      GIZ_COMPARISON(equal, a == b),
      GIZ_COMPARISON(not_equal, a != b),
      GIZ_COMPARISON(less, a < b),
      GIZ_COMPARISON(less_equal, a <= b),
      GIZ_COMPARISON(greater, a > b),
      GIZ_COMPARISON(greater_equal, a >= b),
  };
  return operations;
}
// clang-format on

Data reference_result(const ReferenceOperation& operation, const Data& a, const Data& b) {
  Data result(operation.gives_boolean ? DType::boolean : a.dtype(), a.size());
  for (std::int64_t at = 0; at < a.size(); ++at) {
    if (is_float(a.dtype()))
      result.set_number(at, operation.real(a.number(at), b.number(at)));
    else
      set_whole(result, at, operation.whole(whole_at(a, at), whole_at(b, at)));
  }
  return result;
}

Data reference_cast(const Data& data, DType dtype) {
  Data result(dtype, data.size());
  const bool from_float = is_float(data.dtype());
  for (std::int64_t at = 0; at < data.size(); ++at) {
    if (dtype == DType::boolean)
      result.set_bits(at, data.number(at) != 0 ? 1 : 0);
    else if (is_float(dtype))
      result.set_bits(at, (from_float ? Scalar(data.number(at)) : as_scalar(whole_at(data, at))).bits(dtype));
    else
      set_whole(result, at, from_float ? saturated(data.number(at), dtype) : whole_at(data, at));
  }
  return result;
}

}  // namespace giz::conformance
