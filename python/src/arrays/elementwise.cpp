// Elementwise functions and operators, with promotion.
#include "python/src/arrays/promotion.hpp"
// After Python.h.
#include <giz/array/elementwise.hpp>

#include "codegen/src/support/text.hpp"
#include "tensor/src/elementwise/operations.hpp"

namespace giz::python {
namespace {

/// Whether integers and booleans become floats first.
enum class Takes : std::uint8_t { own_dtype, floats };

struct UnaryFunction {
  const char* name;
  Array (*apply)(const Array&);
  Takes takes = Takes::own_dtype;
};

// clang-format off
#define GIZ_FUNCTION(name, takes) {#name, [](const Array& x) { return giz::name(x); }, Takes::takes},
#define GIZ_AS_IT_IS(name) GIZ_FUNCTION(name, own_dtype)
#define GIZ_OF_FLOATS(name) {#name, [](const Array& x) { return x.name(); }, Takes::floats},
constexpr UnaryFunction unary_functions[] = {
    GIZ_FLOAT_FUNCTIONS(GIZ_OF_FLOATS) GIZ_FUNCTION(reciprocal, floats) GIZ_FUNCTION(signbit, floats)
    GIZ_AS_IT_IS(abs) GIZ_AS_IT_IS(negative) GIZ_AS_IT_IS(positive) GIZ_AS_IT_IS(sign) GIZ_AS_IT_IS(square)
    GIZ_AS_IT_IS(floor) GIZ_AS_IT_IS(ceil) GIZ_AS_IT_IS(trunc) GIZ_AS_IT_IS(round) GIZ_AS_IT_IS(isnan)
    GIZ_AS_IT_IS(isinf) GIZ_AS_IT_IS(isfinite) GIZ_AS_IT_IS(logical_not) GIZ_AS_IT_IS(bitwise_invert)
    {"relu", [](const Array& x) { return x.relu(); }}};
#undef GIZ_FUNCTION
#undef GIZ_AS_IT_IS
#undef GIZ_OF_FLOATS
// clang-format on

struct BinaryFunction {
  [[nodiscard]] DType dtype_for(const ArrayOrNumber& a, const ArrayOrNumber& b) const {
    const DType dtype = common_dtype({a, b});
    return takes == Takes::floats ? float_for(dtype) : dtype;
  }
  [[nodiscard]] Array operator()(const ArrayOrNumber& a, const ArrayOrNumber& b) const {
    const DType dtype = dtype_for(a, b);
    return apply(term_in(dtype, a), term_in(dtype, b));
  }

  const char* name;
  Array (*apply)(const Term&, const Term&);
  Takes takes = Takes::own_dtype;
  /// Its operator's, as in `__add__`.
  const char* method = nullptr;
  /// The library's form in place, where it has one.
  void (Array::*update)(const Term&) const = nullptr;
};

constexpr BinaryFunction arithmetic[] = {
    {"add", add, Takes::own_dtype, "add", &Array::operator+= },
     {"subtract", subtract, Takes::own_dtype, "sub", &Array::operator-= },
      {"multiply", multiply, Takes::own_dtype, "mul", &Array::operator*= },
       {"divide", divide, Takes::floats, "truediv", &Array::operator/= },
        {"floor_divide", floor_divide, Takes::own_dtype, "floordiv"},
        {"remainder", remainder, Takes::own_dtype, "mod", &Array::operator%= }, {"pow", pow, Takes::own_dtype, "pow"},
         {"bitwise_and", bitwise_and, Takes::own_dtype, "and", &Array::operator&= },
          {"bitwise_or", bitwise_or, Takes::own_dtype, "or", &Array::operator|= },
           {"bitwise_xor", bitwise_xor, Takes::own_dtype, "xor", &Array::operator^= },
            {"bitwise_left_shift", bitwise_left_shift, Takes::own_dtype, "lshift", &Array::operator<<= },
             {
                 "bitwise_right_shift",
                 bitwise_right_shift,
                 Takes::own_dtype,
                 "rshift",
                 &Array::operator>>= },
                 {"maximum", maximum},
                 {"minimum", minimum},
                 {"logical_and", logical_and},
                 {"logical_or", logical_or},
                 {"logical_xor", logical_xor},
                 {"atan2", atan2, Takes::floats},
                 {"hypot", hypot, Takes::floats},
                 {"logaddexp", logaddexp, Takes::floats},
                 {"copysign", copysign, Takes::floats},
                 {"nextafter", nextafter, Takes::floats},
            };

constexpr BinaryFunction comparisons[] = {
    {"equal", equal, Takes::own_dtype, "eq"},     {"not_equal", not_equal, Takes::own_dtype, "ne"},
    {"less", less, Takes::own_dtype, "lt"},       {"less_equal", less_equal, Takes::own_dtype, "le"},
    {"greater", greater, Takes::own_dtype, "gt"}, {"greater_equal", greater_equal, Takes::own_dtype, "ge"},
};

std::string doc_of(const char* name, Takes takes) {
  return formatted("Elementwise `{}`.{}", name, takes == Takes::floats ? " Integers become float32 first." : "");
}

void update_in_place(const BinaryFunction& function, const Array& target, const ArrayOrNumber& other) {
  const ArrayOrNumber self = {.array = &target};
  const DType dtype = function.dtype_for(self, other);
  if (dtype != target.dtype())
    raise_error("TypeError", formatted("{} gives {}, which cannot be written in place to {}. Convert one with astype.",
                                       function.name, python_name(dtype), python_name(target.dtype())));
  if (function.update == nullptr) return target.assign(function(self, other));
  (target.*function.update)(term_in(dtype, other));
}

enum class OperatorForm : std::uint8_t { plain, reflected, in_place };

nb::object apply_operator(const BinaryFunction& function, OperatorForm form, nb::pointer_and_handle<Array> self,
                          nb::handle given) {
  const std::optional<ArrayOrNumber> other = to_array_or_number(given);
  if (!other) {
    // Python would otherwise call `x == values` False.
    if (nb::hasattr(given, "__dlpack__") || PyList_Check(given.ptr()) || PyTuple_Check(given.ptr()))
      raise_error("TypeError", formatted("{}: the other operand is a {}. Convert it with gizgpu.asarray.",
                                         function.name, nb::inst_name(given).c_str()));
    return nb::not_implemented();
  }
  if (form == OperatorForm::in_place) {
    without_gil([&] { update_in_place(function, *self.p, *other); });
    return nb::borrow(self.h);
  }
  const ArrayOrNumber own = {.array = self.p};
  return nb::cast(
      without_gil([&] { return form == OperatorForm::plain ? function(own, *other) : function(*other, own); }));
}

void def_operator(const BinaryFunction& function, OperatorForm form, const char* prefix) {
  const std::string name = formatted("__{}{}__", prefix, function.method);
  const std::string signature = formatted("def {}(self, other: Array | float, /) -> Array", name);
  class_of<Array>().def(
      name.c_str(),
      [&function, form](nb::pointer_and_handle<Array> self, nb::handle other) {
        return apply_operator(function, form, self, other);
      },
      nb::arg().none(), nb::sig(signature.c_str()));
}

void def_binary(nb::module_& module, const BinaryFunction& function) {
  module.def(
      function.name, [&function](ArrayOrNumber a, ArrayOrNumber b) { return function(a, b); }, unlocked,
      doc_of(function.name, function.takes).c_str());
  if (function.method != nullptr) def_operator(function, OperatorForm::plain, "");
}

Array promoted_where(const Array& condition, const ArrayOrNumber& then, const ArrayOrNumber& otherwise) {
  const DType dtype = common_dtype({then, otherwise});
  return where(condition, term_in(dtype, then), term_in(dtype, otherwise)).cast(dtype);
}

Array promoted_clip(const Array& x, const std::optional<ArrayOrNumber>& low, const std::optional<ArrayOrNumber>& high) {
  const ArrayOrNumber self = {.array = &x};
  const DType dtype = common_dtype({self, low.value_or(self), high.value_or(self)});
  const auto bound = [&](const std::optional<ArrayOrNumber>& given) {
    return given ? std::optional(term_in(dtype, *given)) : std::nullopt;
  };
  return clip(x.cast(dtype), bound(low), bound(high));
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  for (const UnaryFunction& function : unary_functions) {
    def_with_method(
        module, function.name,
        [&function](const Array& x) { return function.apply(function.takes == Takes::floats ? as_float(x) : x); },
        doc_of(function.name, function.takes).c_str());
  }
  for (const BinaryFunction& function : comparisons) def_binary(module, function);
  for (const BinaryFunction& function : arithmetic) {
    def_binary(module, function);
    if (function.method == nullptr) continue;
    def_operator(function, OperatorForm::reflected, "r");
    def_operator(function, OperatorForm::in_place, "i");
  }

  const auto def_sign = [](const char* name, Array (*apply)(const Array&)) {
    class_of<Array>().def(name, apply, unlocked);
  };
  def_sign("__neg__", negative);
  def_sign("__pos__", positive);
  def_sign("__abs__", abs);
  def_sign("__invert__", bitwise_invert);

  module.def("where", promoted_where, "condition"_a, "x1"_a, "x2"_a, unlocked, "x1 where it is true, and else x2.");
  def_with_method(module, "clip", promoted_clip, "min"_a = nb::none(), "max"_a = nb::none(),
                  "Raised to `min`, and then lowered to `max`. NaN wins.");
  module.def("_promoted", nb::overload_cast<DType, DType>(promoted));
}

}  // namespace giz::python
