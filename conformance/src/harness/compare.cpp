// Finding the first wrong element of a result.
#include "conformance/src/harness/compare.hpp"

#include <cmath>

#include "codegen/src/support/fail.hpp"

namespace giz::conformance {
namespace {

template <class IsRight, class DescribeWanted>
std::optional<Mismatch> first_wrong(const Data& got, IsRight is_right, DescribeWanted wanted) {
  std::int64_t first = -1, wrong = 0;
  for (std::int64_t at = got.size() - 1; at >= 0; --at) {
    if (is_right(at)) continue;
    first = at;
    ++wrong;
  }
  if (wrong == 0) return {};
  return Mismatch{first, formatted("element {} is {}, but should be {}; {} of {} are wrong", first, got.describe(first),
                                   wanted(first), wrong, got.size())};
}

}  // namespace

Tolerance Tolerance::ulps(DType dtype, double count) {
  switch (dtype) {
    case DType::f16: return {count * 0x1p-24, count * 0x1p-10};
    case DType::bf16: return {count * 0x1p-133, count * 0x1p-7};
    case DType::f32: return {count * 0x1p-149, count * 0x1p-23};
    case DType::f64: return {count * 0x1p-1074, count * 0x1p-52};
    default: throw_usage("Tolerance::ulps: `dtype` is {}, but must be f16, bf16, f32 or f64", name_of(dtype));
  }
}

std::optional<Mismatch> compare_bits(const Data& got, const Data& want) {
  if (got.dtype() != want.dtype() || got.size() != want.size())
    return Mismatch{.text = formatted("there are {} of {}, but should be {} of {}", got.size(), name_of(got.dtype()),
                                      want.size(), name_of(want.dtype()))};
  if (got.bytes() == want.bytes()) return {};
  return first_wrong(
      got,
      [&](std::int64_t at) {
        return got.bits(at) == want.bits(at) || (std::isnan(got.number(at)) && std::isnan(want.number(at)));
      },
      [&](std::int64_t at) { return want.describe(at); });
}

std::optional<Mismatch> compare_close(const Data& got, List<double> want, Tolerance tolerance) {
  if (got.size() != std::ssize(want))
    return Mismatch{.text = formatted("there are {} elements, but should be {}", got.size(), want.size())};
  const auto reference = [&](std::int64_t at) { return want[static_cast<std::size_t>(at)]; };
  const auto allowed = [&](std::int64_t at) {
    return tolerance.absolute + tolerance.relative * std::abs(reference(at));
  };
  return first_wrong(
      got,
      [&](std::int64_t at) {
        const double result = got.number(at);
        if (std::isnan(reference(at))) return std::isnan(result);
        if (std::isinf(result)) return got.bits(at) == Scalar(reference(at)).bits(got.dtype());
        return std::isfinite(reference(at)) && std::abs(result - reference(at)) <= allowed(at);
      },
      [&](std::int64_t at) { return formatted("{:.9g} within {:.3g}", reference(at), allowed(at)); });
}

}  // namespace giz::conformance
