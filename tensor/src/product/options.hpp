// The options that say what follows a product: checking them, and giving them to a Problem.
#pragma once

#include <giz/array/linear.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/product/problem.hpp"

namespace giz::tensor::product {

/// f64 goes with f64 alone.
void expect_same_width(std::string_view operation, std::string_view name, DType dtype, const Argument& x);
/// For a bias of the shape `biases`, and a result of the shape `result`.
void check_options(std::string_view operation, const Argument& x, const Shape& biases, const Linear& options,
                   const Shape& result);

/// The problem needs its device, its sizes and its left operand's dtype.
void set_epilogue(std::string_view operation, Problem& problem, const Linear& options);
/// Adds the bias and `with`, for a result that has elements.
void add_inputs(Problem& problem, const Linear& options, const Shape& result);

/// All axes but the last as one: a view where the strides allow it, and otherwise a copy.
[[nodiscard]] Array as_rows(const Array& array);

}  // namespace giz::tensor::product
