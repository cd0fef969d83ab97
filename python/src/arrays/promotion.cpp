#include "python/src/arrays/promotion.hpp"

#include "codegen/src/support/text.hpp"

namespace giz::python {
namespace {

int kind_rank(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

[[noreturn]] void refuse_promotion(DType a, DType b) {
  raise_error("TypeError", formatted("{} and {} have no common dtype. Convert one of them with astype.", python_name(a),
                                     python_name(b)));
}

}  // namespace

DType promoted(DType a, DType b) {
  if (a == b) return a;
  if (is_float8(a) || is_float8(b)) refuse_promotion(a, b);
  if (kind_rank(a) != kind_rank(b)) return kind_rank(a) > kind_rank(b) ? a : b;
  const DType wider = size_of(a) > size_of(b) ? a : b;
  if (is_float(a)) return size_of(a) == size_of(b) ? DType::f32 : wider;
  if (is_signed_integer(a) == is_signed_integer(b)) return wider;
  const DType with_sign = is_signed_integer(a) ? a : b, without = is_signed_integer(a) ? b : a;
  if (size_of(with_sign) > size_of(without)) return with_sign;
  if (without == DType::u64) refuse_promotion(a, b);
  return without == DType::u8 ? DType::i16 : without == DType::u16 ? DType::i32 : DType::i64;
}

DType common_dtype(List<ArrayOrNumber> operands) {
  std::optional<DType> of_arrays;
  DType of_numbers = DType::boolean;
  for (const ArrayOrNumber& operand : operands) {
    if (operand.array == nullptr)
      of_numbers = promoted(of_numbers, operand.kind);
    else
      of_arrays = of_arrays ? promoted(*of_arrays, operand.array->dtype()) : operand.array->dtype();
  }
  return of_arrays && kind_rank(*of_arrays) >= kind_rank(of_numbers) ? *of_arrays : of_numbers;
}

Term term_in(DType dtype, const ArrayOrNumber& operand) {
  return operand.array != nullptr && operand.array->dtype() != dtype ? operand.array->cast(dtype) : operand.term();
}

std::vector<Array> promoted(List<Array> arrays) {
  DType dtype = arrays.empty() ? default_float : arrays[0].dtype();
  for (const Array& array : arrays) dtype = promoted(dtype, array.dtype());
  std::vector<Array> all;
  for (const Array& array : arrays) all.push_back(array.cast(dtype));
  return all;
}

}  // namespace giz::python
