#include <giz/scalar.hpp>

#include <cmath>
#include <optional>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/float_bits.hpp"

namespace giz {
namespace {

struct Whole {
  bool negative;
  std::uint64_t magnitude;
};

std::optional<Whole> as_whole(double real) {
  const double magnitude = std::fabs(real);
  if (!(magnitude < 0x1p64) || std::trunc(magnitude) != magnitude) return std::nullopt;
  return Whole{real < 0, static_cast<std::uint64_t>(magnitude)};
}

std::uint64_t all_ones(DType dtype) { return dtype == DType::boolean ? 1 : UINT64_MAX >> (64 - 8 * size_of(dtype)); }

}  // namespace

bool Scalar::fits(DType dtype) const {
  if (is_float(dtype)) return true;
  const std::optional<Whole> whole = is_real_ ? as_whole(real_) : Whole{negative_, magnitude_};
  if (!whole || size_of(dtype) == 0) return false;
  if (!is_signed_integer(dtype)) return !whole->negative && whole->magnitude <= all_ones(dtype);
  return whole->magnitude <= all_ones(dtype) / 2 + (whole->negative ? 1 : 0);
}

std::uint64_t Scalar::bits(DType dtype) const {
  if (is_float(dtype)) {
    return is_real_ ? convert_float(std::bit_cast<std::uint64_t>(real_), DType::f64, dtype)
                    : round_to_float(dtype, negative_, magnitude_);
  }
  if (!fits(dtype)) throw_usage("the number {} does not fit {}", to_string(), name_of(dtype));
  const Whole whole = is_real_ ? *as_whole(real_) : Whole{negative_, magnitude_};
  return (whole.negative ? 0 - whole.magnitude : whole.magnitude) & all_ones(dtype);
}

double Scalar::to_double() const { return is_real_ ? real_ : std::bit_cast<double>(bits(DType::f64)); }

std::string Scalar::to_string() const {
  return is_real_ ? formatted("{}", real_) : formatted("{}{}", negative_ ? "-" : "", magnitude_);
}

}  // namespace giz
