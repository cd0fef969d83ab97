// The array API standard's promotion. Where that leaves it open, between kinds, the rule is PyTorch's.
#pragma once

#include "python/src/bindings.hpp"

namespace giz::python {

/// What Python's numbers become, and what indices are.
inline constexpr DType default_float = DType::f32, default_integer = DType::i64;

/// A TypeError where there is no such dtype.
[[nodiscard]] DType promoted(DType a, DType b);
/// A number changes the dtype only if it is of a higher kind than the arrays.
[[nodiscard]] DType common_dtype(List<ArrayOrNumber> operands);
[[nodiscard]] inline DType float_for(DType dtype) { return is_float(dtype) ? dtype : default_float; }

[[nodiscard]] Term term_in(DType dtype, const ArrayOrNumber& operand);
/// Each in the dtype of all.
[[nodiscard]] std::vector<Array> promoted(List<Array> arrays);
[[nodiscard]] inline Array as_float(const Array& x) { return x.cast(float_for(x.dtype())); }

}  // namespace giz::python
