// What the tests of arrays share.
#pragma once

#include <giz/array.hpp>

#include <numeric>

#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace giz::test {

using Floats = std::vector<float>;
using Ints = std::vector<std::int64_t>;

/// 0, 1, 2... in row-major order.
[[nodiscard]] inline Tensor counting(const Shape& shape, DType dtype = DType::f32) {
  std::vector<std::int32_t> numbers(static_cast<std::size_t>(shape.elements()));
  std::iota(numbers.begin(), numbers.end(), 0);
  return Tensor::from_ints(numbers).reshape(shape).cast(dtype);
}

[[nodiscard]] inline Floats floats(const Array& array) { return array.to_tensor().floats(); }

/// Expects the expression that follows the list of `parts` to throw that kind of error, with all of them in its text.
#define GIZ_PARTS(...) {__VA_ARGS__}
#define EXPECT_ERROR(kind, parts, ...) \
  EXPECT_TRUE(::giz::test::throws(::giz::test::Kind::kind, GIZ_PARTS parts, [&] { return __VA_ARGS__; }))
#define EXPECT_USAGE(parts, ...) EXPECT_ERROR(usage, parts, __VA_ARGS__)

/// The check device compiles nothing, and reports a kernel that leaves its buffers.
class OnCheckDevice : public testing::Test {
 protected:
  Gpu gpu = open_device("check:sm_90");
};

}  // namespace giz::test
