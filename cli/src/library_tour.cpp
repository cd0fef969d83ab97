#include "cli/src/library_tour.hpp"

#include <giz/array/attention.hpp>
#include <giz/array/linear.hpp>

namespace giz::cli {
namespace {

using Unary = Array (Array::*)() const;
using Binary = Array (Array::*)(const Term&) const;

void tour_elementwise(const Array& x) {
  const auto with_each_operand = [&](Binary operation) {
    for (const Term& other : {Term(x), Term(Array::ones(x.gpu(), x.dtype(), {x.shape()[1]})), Term(1)})
      (x.*operation)(other).dispose();
  };
  for (const Binary operation : {&Array::add, &Array::sub, &Array::mul, &Array::maximum, &Array::minimum})
    with_each_operand(operation);
  where(x.less(x), x, x).dispose();
  if (!is_float(x.dtype())) return;
  with_each_operand(&Array::div);
  for (const Unary operation : {&Array::neg, &Array::abs, &Array::relu, &Array::exp, &Array::log, &Array::sqrt,
                                &Array::tanh, &Array::sigmoid, &Array::silu, &Array::gelu})
    (x.*operation)().dispose();
}

void tour_lines(const Array& x) {
  for (const Axes& axes : {Axes(), Axes(0), Axes(1)}) {
    x.sum(axes).dispose();
    x.max(axes).dispose();
    if (is_float(x.dtype())) x.mean(axes).dispose();
  }
  x.argmax(1).dispose();
  if (!is_float(x.dtype())) return;
  const Array row = Array::ones(x.gpu(), x.dtype(), {x.shape()[1]});
  x.softmax().dispose();
  x.layer_norm(row, row).dispose();
  x.rms_norm(row).dispose();
}

void tour_products(const Gpu& gpu, DType dtype) {
  constexpr std::int64_t largest = 4096;
  // A GPU tunes each size, and a processor, which may have no compiler, needs each tiling.
  const std::int64_t step = gpu.target().is_processor() ? 2 : 8;
  const Array zeros = Array::zeros(gpu, dtype, {largest * largest});
  const auto matrix = [&](std::int64_t rows, std::int64_t columns) {
    return zeros.slice({0}, {rows * columns}).reshape({rows, columns});
  };
  for (std::int64_t k = 64; k <= largest; k *= 8) {
    for (std::int64_t n = 64; n <= largest; n *= step) {
      for (std::int64_t m = 1; m <= largest; m *= step) {
        matrix(m, k).matmul(matrix(k, n)).dispose();
        linear(matrix(m, k), matrix(n, k)).dispose();
        linear(matrix(m, k), matrix(n, k), {.bias = zeros.slice({0}, {n})}).dispose();
      }
    }
  }
}

void tour_attention(const Gpu& gpu, DType dtype) {
  for (const std::int64_t head : {64, 128}) {
    const Array keys = Array::zeros(gpu, dtype, {1, 8, 512, head});
    for (const std::int64_t queries : {1, 16, 512})
      for (const bool causal : {false, true})
        sdpa(Array::zeros(gpu, dtype, {1, 8, queries, head}), keys, keys, {.causal = causal}).dispose();
  }
}

}  // namespace

void tour_library(const Gpu& gpu, DType dtype, List<DType> others) {
  const bool computes = dtype != DType::boolean && !is_float8(dtype);
  for (const Shape& shape : {Shape{3, 5}, Shape{64, 64}, Shape{1000, 1001}, Shape{1024, 1024}}) {
    const Array x = Array::zeros(gpu, dtype, shape);
    for (const DType other : others) x.cast(other).dispose();
    x.transpose().contiguous().dispose();
    concat({x, x}, 1).dispose();
    if (!computes) continue;
    tour_elementwise(x);
    tour_lines(x);
  }
  if (!computes || !is_float(dtype)) return;
  tour_products(gpu, dtype);
  if (dtype != DType::f64) tour_attention(gpu, dtype);
}

}  // namespace giz::cli
