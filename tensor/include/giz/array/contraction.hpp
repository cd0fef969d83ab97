// Sums of products, for floats and integers. The operands have one dtype, which is that of the result.
#pragma once

#include <giz/array/array.hpp>

#include <string_view>

namespace giz {

/// Array::matmul.
[[nodiscard]] Array matmul(const Array& a, const Array& b);
/// The dot products along an axis, which has one size in both. The others broadcast. If the ranks differ, `axis` is
/// negative.
[[nodiscard]] Array vecdot(const Array& a, const Array& b, Integer axis = -1);
/// Sums over the last `count` axes of `a` and the first of `b`. The others follow in order, those of `a` first.
[[nodiscard]] Array tensordot(const Array& a, const Array& b, Integer count = 2);
/// The same over these pairs of axes.
[[nodiscard]] Array tensordot(const Array& a, const Array& b, const Axes& of_a, const Axes& of_b);
/// NumPy's, as in `einsum("bij,bjk->bik", {a, b})`. It multiplies two operands at a time, those with the smallest
/// result first, and rounds each result to the dtype. One operand with nothing to sum gives a view.
[[nodiscard]] Array einsum(std::string_view equation, List<Array> operands);

}  // namespace giz
