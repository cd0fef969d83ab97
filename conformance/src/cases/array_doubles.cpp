// Array operations in f64, on numbers that any stop in f32 would spoil.
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

Array doubles(const Trial& trial, List<double> numbers) { return to_array(trial.gpu(), Data::of(f64, numbers)); }

void host_numbers(Trial& trial) {
  const auto expect = [&](std::string_view what, const Array& got, List<double> want) {
    trial.expect_bits(what, got.to_tensor(), Data::of(f64, want));
  };
  const Array x = doubles(trial, {1, 1e300});
  expect("a number as an operand", x * 0.1, {0.1, 1e300 * 0.1});
  expect("a parameter and a constant", fuse([](Array a) { return (a + 0x1p-52) / 0.3; })(x),
         {(1 + 0x1p-52) / 0.3, 1e300 / 0.3});
  expect("full", Array::full(trial.gpu(), f64, {1}, (std::int64_t{1} << 53) - 1), {0x1p53 - 1});
  expect("arange", Array::arange(trial.gpu(), f64, 3), {0, 1, 2});
  expect("where", where(x.equal(1 + 0x1p-52), x, 1e-300), {1e-300, 1e-300});
  expect("geglu", geglu(doubles(trial, {50, 0.1})), {50 * 0.1});
  const Array all_rows = Array::full(trial.gpu(), boolean, {1, 2}, true);
  expect("mean_pool", mean_pool(doubles(trial, {0.1, 0.2}).reshape({1, 2, 1}), all_rows), {(0.1 + 0.2) / 2});
  expect("sort", doubles(trial, {1 + 0x1p-52, NAN, 1, -1e300, -2e300}).sort(), {-2e300, -1e300, 1, 1 + 0x1p-52, NAN});
}

/// Rows whose squares overflow or underflow, and one whose mean dwarfs its deviations.
void norms_of_far_rows(Trial& trial) {
  const Array x = doubles(trial, {1e300, -1e300, 3e-300, -3e-300, 1e15 + 1, 1e15 - 1}).reshape({3, 2});
  const Tolerance close = Tolerance::ulps(f64, 4);
  trial.expect_close("layer_norm", x.layer_norm({}, {}, 0).to_tensor(), {1, -1, 1, -1, 1, -1}, close);
  trial.expect_close("rms_norm", x.rms_norm({}, 0).to_tensor(), {1, -1, 1, -1, 1 + 1e-15, 1 - 1e-15}, close);
  trial.expect_close("eps", doubles(trial, {1}).rms_norm({}, 0.1).to_tensor(), {1 / std::sqrt(1.1)}, close);
}

}  // namespace

void add_array_double_cases(Suite& suite) {
  suite.add("array/host_numbers/f64", Level::quick, in_dtype(f64, host_numbers));
  suite.add("axis/extreme_norms/f64", Level::quick, in_dtype(f64, norms_of_far_rows));
}

}  // namespace giz::conformance
