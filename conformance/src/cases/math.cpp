// The math library, which must give the interpreter's bits on every device, and its short forms, which need not.
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/inexact.hpp"
#include "conformance/src/harness/probe.hpp"
#include "conformance/src/reference/activations.hpp"

namespace giz::conformance {
namespace {

using enum DType;

constexpr int threads = 64;

struct Function {
  std::string_view name;
  Value (*of_one)(Operand) = nullptr;
  Value (*of_two)(Operand, Operand) = nullptr;
};

struct Family {
  std::string_view name;
  std::vector<Function> functions;
};

std::vector<Family> families() {
  return {
      {"exponential",
       {{"exp", exp},
        {"exp2", exp2},
        {"expm1", expm1},
        {"log", log},
        {"log1p", log1p},
        {"log2", log2},
        {"log10", log10}}},
      {"power", {{"pow", nullptr, pow}, {"hypot", nullptr, hypot}, {"rsqrt", rsqrt}, {"cbrt", cbrt}}},
      {"circular", {{"sin", sin}, {"cos", cos}, {"tan", tan}, {"cot", cot}, {"sec", sec}, {"csc", csc}}},
      {"inverse_circular",
       {{"asin", asin},
        {"acos", acos},
        {"atan", atan},
        {"atan2", nullptr, atan2},
        {"acot", acot},
        {"asec", asec},
        {"acsc", acsc}}},
      {"hyperbolic", {{"sinh", sinh}, {"cosh", cosh}, {"tanh", tanh}, {"coth", coth}, {"sech", sech}, {"csch", csch}}},
      {"inverse_hyperbolic",
       {{"asinh", asinh}, {"acosh", acosh}, {"atanh", atanh}, {"acoth", acoth}, {"asech", asech}, {"acsch", acsch}}},
      {"activation",
       {{"erf", erf}, {"erfc", erfc}, {"sigmoid", sigmoid}, {"silu", silu}, {"gelu", gelu}, {"gelu_tanh", gelu_tanh}}},
  };
}

void same_bits(Trial& trial, const Family& family, DType dtype, int elements) {
  const std::int64_t count = trial.thorough() ? 8192 : 2048;
  Probe probe(trial, threads, count / threads / elements);
  const Value x = probe.operand(sample_operands(trial, dtype, count, 0));
  const Value y = probe.operand(sample_operands(trial, dtype, count, 1));
  for (const Function& function : family.functions)
    probe.result(std::string(function.name), function.of_one ? function.of_one(x) : function.of_two(x, y));
  probe.check(leeway(trial, dtype, function_ulps));
}

struct ShortForm {
  std::string_view name;
  Value (*apply)(Operand);
  double (*exact)(double);
};

constexpr ShortForm short_forms[] = {
    {"fast_exp", fast_exp, [](double x) { return std::exp(x); }},
    {"fast_log", fast_log, [](double x) { return std::log(x); }},
    {"fast_sigmoid", fast_sigmoid, reference_sigmoid},
    {"fast_silu", fast_silu, reference_silu},
    {"fast_gelu", fast_gelu, reference_gelu},
    {"fast_gelu_tanh", fast_gelu_tanh, reference_gelu_tanh},
};

void within_one_rounding(Trial& trial, DType dtype) {
  Probe probe(trial, threads, 16);
  const Data x = trial.random().uniform(dtype, probe.all_threads(), -8, 8);
  const Value operand = probe.operand(x);
  for (const ShortForm& form : short_forms) probe.result(std::string(form.name), form.apply(operand));
  probe.run();
  for (const ShortForm& form : short_forms) {
    std::vector<double> want = x.numbers();
    for (double& number : want) number = form.exact(number);
    trial.expect_close(form.name, probe.got(form.name), want, Tolerance::ulps(dtype, 1));
  }
}

}  // namespace

void add_math_cases(Suite& suite) {
  for (const Family& family : families()) {
    const auto add = [&](std::string_view type, Level level, DType dtype, int elements) {
      suite.add(formatted("math/{}/{}", family.name, type), level,
                [=](Trial& trial) { same_bits(trial, family, dtype, elements); });
    };
    add("f32", Level::quick, f32, 1);
    add("f32x2", Level::full, f32, 2);
    add("f64", Level::quick, f64, 1);
    if (family.name == "circular") add("f64x2", Level::full, f64, 2);
    if (family.name != "activation") continue;
    add("f16", Level::full, f16, 1);
    add("bf16", Level::full, bf16, 1);
  }
  for (const DType dtype : {f16, bf16})
    suite.add(formatted("math/short_forms/{}", name_of(dtype)), Level::quick,
              [=](Trial& trial) { within_one_rounding(trial, dtype); });
}

}  // namespace giz::conformance
