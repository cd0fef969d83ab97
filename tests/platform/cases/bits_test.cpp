// The bits that are promised to be the same everywhere.
#include <giz/array.hpp>

#include <cmath>
#include <random>
#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

#include "codegen/src/support/float_mode.hpp"
#include "codegen/src/support/fused.hpp"
#include "core/src/cache/digest.hpp"
#include "tests/support/devices.hpp"

namespace giz::test {
namespace {

/// The engine's sequence is standard, and a distribution's is not.
Tensor positive_numbers(std::int64_t rows, std::int64_t columns) {
  std::mt19937 random(1);
  std::vector<float> numbers(rows * columns);
  for (float& number : numbers) number = static_cast<float>(random() % (1 << 24) + 1) * 0x1p-21F;
  return Tensor::from(numbers).reshape({rows, columns});
}

std::string digest_on(const Gpu& gpu) {
  std::string bytes;
  const auto add = [&](const Array& result) {
    const Tensor tensor = result.to_tensor();
    bytes.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  };
  const Array x = positive_numbers(20, 300).on(gpu);
  add(x.matmul(x.transpose()));
  add(x.cast(DType::f8_e4m3));
  for (const Array& y : {x, x.cast(DType::f64)})
    for (const Array& result : {y.exp(), y.log(), y.sin(), y.sqrt(), y.pow(y), y.gelu()}) add(result);
  return core::digest_of({bytes});
}

TEST(Bits, AreThoseOfLinuxOnX86) {
  // A change to a math function changes it. Take the new one from x86-64 Linux, whose results other tests check.
  constexpr std::string_view on_linux = "6a0adcf3ede8bb0f519c92baa291ca0d";
  EXPECT_EQ(digest_on(open_device("cpu")), on_linux);
  EXPECT_EQ(digest_on(open_device("check")), on_linux);
#if defined(__x86_64__) || defined(_M_X64)
  EXPECT_EQ(digest_on(open_device("cpu:sse2")), on_linux);  // It calls the C library's fma.
#endif
}

#if defined(__x86_64__) || defined(_M_X64)
TEST(Bits, DoNotFollowTheCallersModes) {
  const unsigned usual = _mm_getcsr(), odd = (usual | _MM_ROUND_UP | _MM_FLUSH_ZERO_ON) & ~_MM_EXCEPT_MASK;
  _mm_setcsr(odd);
  {
    const DefaultFloatMode mode;
    EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, _MM_MASK_MASK);
  }
  EXPECT_EQ(_mm_getcsr() & ~_MM_EXCEPT_MASK, odd);
  _mm_setcsr(usual);
}
#endif

TEST(Bits, TheHostsFmaRoundsOnce) {
  const volatile float single = 1 + 0x1p-12F;  // Its square lies halfway between two floats.
  EXPECT_EQ(fused_multiply_add(single, single, 0x1p-100F), 1 + 0x1p-11F + 0x1p-23F);
  const volatile double left = 1 + 0x1p-26, right = 1 + 0x1p-27;
  EXPECT_EQ(fused_multiply_add(left, right, 0x1p-200), 1 + 0x1p-26 + 0x1p-27 + 0x1p-52);
  const volatile double tiny = 0x1p-600;
  EXPECT_TRUE(std::signbit(fused_multiply_add(tiny, -tiny, 0.0)));
}

}  // namespace
}  // namespace giz::test
