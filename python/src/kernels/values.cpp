// A kernel's values, their operators, and the functions of gizgpu.lang.
#include "python/src/kernels/kernels.hpp"
// After Python.h.
#include "codegen/src/support/fail.hpp"

namespace giz::python {
namespace {

using Unary = Value (*)(Operand);
using Binary = Value (*)(Operand, Operand);
using Ternary = Value (*)(Operand, Operand, Operand);
using Divide = Value (*)(const GivenOperand&, const GivenOperand&);

template <class Function>
struct Named {
  const char* name;
  Function function;
  const char* doc = "";
};

struct KernelVariable : KernelValue {};

/// That of whichever is a value.
DType dtype_among(const GivenOperand& a, const GivenOperand& b) {
  return nb::inst_ptr<KernelValue>(a.object.is_valid() ? a.object : b.object)->get().dtype();
}

Value true_divide(const GivenOperand& a, const GivenOperand& b) {
  if (!is_float(dtype_among(a, b)))
    raise_error("TypeError", "`/` takes floats, and nothing is promoted. Write `//`, or cast to a float first.");
  return a.operand() / b.operand();
}

/// The exponent of a divisor that is a power of two, which a shift or a mask then stands in for.
std::optional<int> shift_for(const GivenOperand& divisor, DType dtype) {
  if (!is_integer(dtype)) raise_error("TypeError", "`//` and `%` take integers. For floats write lang.floor(a / b).");
  const Scalar& number = divisor.number;
  if (divisor.object.is_valid() || number.is_real() || !number.fits(dtype) || number.to_double() < 1) return {};
  const std::uint64_t bits = number.bits(dtype);
  return std::has_single_bit(bits) ? std::optional(std::countr_zero(bits)) : std::nullopt;
}

/// Whether a division that truncates has rounded up.
Value was_rounded_up(const Value& remainder, const Operand& divisor) {
  return (remainder != 0) & ((remainder ^ divisor) < 0);
}

Value floor_quotient(const GivenOperand& a, const GivenOperand& b) {
  const DType dtype = dtype_among(a, b);
  if (const std::optional<int> shift = shift_for(b, dtype)) return a.operand() >> *shift;
  const Operand dividend = a.operand(), divisor = b.operand();
  const Value quotient = dividend / divisor;
  return is_signed_integer(dtype) ? quotient - cast(was_rounded_up(dividend % divisor, divisor), dtype) : quotient;
}

Value floor_remainder(const GivenOperand& a, const GivenOperand& b) {
  const DType dtype = dtype_among(a, b);
  if (shift_for(b, dtype)) return a.operand() & (b.number.bits(dtype) - 1);
  const Operand divisor = b.operand();
  const Value remainder = a.operand() % divisor;
  return is_signed_integer(dtype) ? select(was_rounded_up(remainder, divisor), remainder + divisor, remainder)
                                  : remainder;
}

/// Small whole powers are products, and so also serve integers.
Value power(const GivenOperand& base, const GivenOperand& exponent) {
  constexpr double largest_product = 4;
  const double count = exponent.object.is_valid() || exponent.number.is_real() ? 0 : exponent.number.to_double();
  if (count < 1 || count > largest_product) return pow(base.operand(), exponent.operand());
  const Value factor = nb::inst_ptr<KernelValue>(base.object)->get();
  const Value square = factor * factor;
  return count == 1 ? factor : count == 2 ? square : square * (count == 3 ? factor : square);
}

/// For a change to it, which is refused if the caller has it twice.
const Variable& sole_variable(nb::handle_t<KernelVariable> self, bool rebinds) {
  nb::module_::import_("gizgpu._frames").attr("refuse_alias")(self, rebinds);
  return nb::inst_ptr<KernelVariable>(self)->variable;
}

/// Binds `a op b`, `number op b`, and for a Variable `a op= b`.
template <class F>
void def_arithmetic(nb::class_<KernelValue>& values, nb::class_<KernelVariable, KernelValue>& variables,
                    const std::string& name, F combine) {
  const auto given = [](nb::handle self) { return GivenOperand{nb::borrow(self)}; };
  values.def(("__" + name + "__").c_str(),
             [=](nb::handle_t<KernelValue> a, const GivenOperand& b) { return combine(given(a), b); },
             nb::is_operator());
  values.def(("__r" + name + "__").c_str(),
             [=](nb::handle_t<KernelValue> b, const GivenOperand& a) { return combine(a, given(b)); },
             nb::is_operator());
  variables.def(("__i" + name + "__").c_str(),
                [=](nb::handle_t<KernelVariable> a, const GivenOperand& b) {
                  sole_variable(a, true).set(combine(given(a), b));
                  return a;
                },
                nb::is_operator());
}

void bind_operators(nb::class_<KernelValue>& values, nb::class_<KernelVariable, KernelValue>& variables) {
  constexpr Named<Binary> as_in_cpp[] = {
      {"add", operator+ },
       {"sub", operator- },
        {"mul", operator* },
         {"and", operator& },
          {"or", operator| }, {"xor", operator^ }, {"lshift", operator<< }, {"rshift", operator>> } };
  for (const Named<Binary>& row : as_in_cpp)
    def_arithmetic(values, variables, row.name, [combine = row.function](const GivenOperand& a, const GivenOperand& b) {
      return combine(a.operand(), b.operand());
    });
  constexpr Named<Divide> as_in_python[] = {
      {"truediv", true_divide}, {"floordiv", floor_quotient}, {"mod", floor_remainder}, {"pow", power}};
  for (const Named<Divide>& row : as_in_python) def_arithmetic(values, variables, row.name, row.function);

  constexpr Named<Binary> comparisons[] = {
      {"__lt__", operator<},
       {"__le__", operator<= },
        {"__gt__", operator> }, {"__ge__", operator>= }, {"__eq__", operator== }, {"__ne__", operator!= } };
  for (const Named<Binary>& row : comparisons) values.def(row.name, row.function, nb::is_operator());
  constexpr Named<Unary> prefixes[] = {{"__neg__", operator- }, {"__invert__", operator~}, {"__abs__", abs}};
  for (const Named<Unary>& row : prefixes) values.def(row.name, row.function);
}

/// Python asks for these where it would have to know the number while it traces.
void refuse_conversions(nb::class_<KernelValue>& values) {
  values.def("__bool__", [](const KernelValue&) -> bool {
    raise_error("TypeError",
                "Python's `if`, `while`, `and`, `or`, `not`, `min`, `max` and `a < b < c` cannot see a value that only "
                "the device will have. Write `with k.when(c):`, `with k.loop_while(lambda: c):`, `(a < b) & (b < c)`, "
                "`|`, `~`, lang.select, lang.min or lang.max; or annotate the parameter as a lang.Constant.");
  });
  values.def("__index__", [](const KernelValue&) -> int {
    raise_error("TypeError",
                "Python's `range`, `int` and lists cannot take a value that only the device will have. Write "
                "`for i in k.loop(n):` or lang.cast; or annotate the parameter as a lang.Constant.");
  });
  values.def("__float__", [](const KernelValue&) -> double {
    raise_error("TypeError",
                "Python's `float` and `math` cannot take a value that only the device will have. Write lang.cast, or "
                "a function of gizgpu.lang, such as lang.exp.");
  });
  // NumPy's scalars then leave `number * value` to us.
  values.attr("__array_ufunc__") = nb::none();
}

Value element_of(const Value& vector, int place) {
  const int count = vector.elements();
  if (place < -count || place >= count)
    raise_error("IndexError", formatted("the vector has {} elements, and none at {}.", count, place));
  return extract(vector, place < 0 ? place + count : place);
}

Value slice_of(const Value& vector, const nb::slice& part) {
  const auto [first, end, step, count] = part.compute(static_cast<std::size_t>(vector.elements()));
  std::vector<Value> elements;
  elements.reserve(count);
  for (std::size_t at = 0; at < count; ++at)
    elements.push_back(extract(vector, static_cast<int>(first + static_cast<Py_ssize_t>(at) * step)));
  if (elements.empty()) raise_error("IndexError", "the slice of the vector has no elements.");
  return pack(elements);
}

void bind_value_classes(nb::module_& lang) {
  nb::class_<KernelValue> values(lang, "Value",
                                 "One element, or one short vector, for each thread. It lasts to the end of the branch "
                                 "or loop that made it.");
  nb::class_<KernelVariable, KernelValue> variables(
      lang, "Variable", "A Value that can change, by `set` or `+=`, and so leave a branch or go round a loop.");
  values.def_prop_ro("dtype", [](const Value& value) { return value.dtype(); })
      .def("__pos__", [](const Value& value) { return value; })
      .def("__len__", [](const Value& value) { return value.elements(); })
      .def("__getitem__", element_of)
      .def("__getitem__", slice_of)
      .def("__iter__",
           [](const Value& vector) {
             nb::list elements;
             for (int at = 0; at < vector.elements(); ++at) elements.append(extract(vector, at));
             return nb::typed<nb::iterator, KernelValue>(nb::iter(elements));
           })
      .def("__repr__", [](const KernelValue& self) {
        if (self.variable.has_value()) return std::string("<Variable>");
        return formatted("<Value of {} x {}>", self.value.elements(), python_name(self.value.dtype()));
      });
  variables.def(
               "get", [](const KernelVariable& self) { return self.get(); }, "What it holds at this point.")
      .def(
          "set", [](nb::handle_t<KernelVariable> self, const Operand& value) { sole_variable(self, false).set(value); },
          "value"_a, "Changes it in the threads that reach this point. The dtype and the length stay.");
  bind_operators(values, variables);
  refuse_conversions(values);
  lang.def("_variable",
           [](KernelBuilder& k, const Operand& initial) { return KernelVariable{{.variable = k.variable(initial)}}; });
}

void bind_math(nb::module_& lang) {
#define GIZ_SAME(name) {#name, giz::name}
  constexpr Named<Unary> exact[] = {
      GIZ_SAME(abs),      GIZ_SAME(sqrt),         GIZ_SAME(floor), GIZ_SAME(ceil),  GIZ_SAME(trunc),
      GIZ_SAME(round),    GIZ_SAME(exp),          GIZ_SAME(exp2),  GIZ_SAME(expm1), GIZ_SAME(log),
      GIZ_SAME(log1p),    GIZ_SAME(log2),         GIZ_SAME(log10), GIZ_SAME(rsqrt), GIZ_SAME(cbrt),
      GIZ_SAME(sin),      GIZ_SAME(cos),          GIZ_SAME(tan),   GIZ_SAME(cot),   GIZ_SAME(sec),
      GIZ_SAME(csc),      GIZ_SAME(asin),         GIZ_SAME(acos),  GIZ_SAME(atan),  GIZ_SAME(acot),
      GIZ_SAME(asec),     GIZ_SAME(acsc),         GIZ_SAME(sinh),  GIZ_SAME(cosh),  GIZ_SAME(tanh),
      GIZ_SAME(coth),     GIZ_SAME(sech),         GIZ_SAME(csch),  GIZ_SAME(asinh), GIZ_SAME(acosh),
      GIZ_SAME(atanh),    GIZ_SAME(acoth),        GIZ_SAME(asech), GIZ_SAME(acsch), GIZ_SAME(erf),
      GIZ_SAME(erfc),     GIZ_SAME(sigmoid),      GIZ_SAME(silu),  GIZ_SAME(gelu),  GIZ_SAME(gelu_tanh),
      GIZ_SAME(popcount), GIZ_SAME(leading_zeros)};
  constexpr Named<Unary> fast[] = {GIZ_SAME(fast_exp),  GIZ_SAME(fast_exp2),       GIZ_SAME(fast_log),
                                   GIZ_SAME(fast_log2), GIZ_SAME(fast_reciprocal), GIZ_SAME(fast_rsqrt),
                                   GIZ_SAME(fast_tanh), GIZ_SAME(fast_sigmoid),    GIZ_SAME(fast_silu),
                                   GIZ_SAME(fast_gelu), GIZ_SAME(fast_gelu_tanh)};
  constexpr Named<Unary> of_subgroup[] = {GIZ_SAME(subgroup_sum),           GIZ_SAME(subgroup_min),
                                          GIZ_SAME(subgroup_max),           GIZ_SAME(subgroup_inclusive_sum),
                                          GIZ_SAME(subgroup_exclusive_sum), GIZ_SAME(ballot)};
  constexpr Named<Unary> of_workgroup[] = {GIZ_SAME(workgroup_sum), GIZ_SAME(workgroup_min), GIZ_SAME(workgroup_max)};
#undef GIZ_SAME
  const auto def_all = [&](std::span<const Named<Unary>> rows, const char* doc) {
    for (const Named<Unary>& row : rows)
      lang.def(row.name, [function = row.function](const Value& x) { return function(x); }, doc);
  };
  def_all(exact, "Of each element, with the same bits on every device.");
  def_all(fast, "The hardware's approximation, for results that end in 16 bits. Its bits differ between devices.");
  def_all(of_subgroup, "Over the lanes of a subgroup (warp, wave, SIMD-group), all of which must reach it.");
  def_all(of_workgroup, "Over the threads of a workgroup, all of which must reach it. It is no barrier.");

  constexpr Named<Binary> binary[] = {
      {"min", min, "NaN wins, and -0 is below +0."},
      {"max", max, "NaN wins, and -0 is below +0."},
      {"pow", pow, "For floats, within 16 ulp."},
      {"atan2", atan2, "Of y and x: the angle of the point (x, y)."},
      {"hypot", hypot, "sqrt(x * x + y * y)."},
      {"mul_high", mul_high, "For int32 and uint32: the upper half of the 64-bit product."},
      {"trunc_divide", operator/, "C's `/`, which is cheaper than `//` and the same unless a number is negative."},
      {"trunc_remainder", operator%, "C's `%`, which is cheaper than Python's and has the dividend's sign."},
      {"shuffle", shuffle, "Of a value and a lane: that lane's value."}};
  for (const Named<Binary>& row : binary) lang.def(row.name, row.function, row.doc);
  constexpr Named<Ternary> ternary[] = {
      {"select", select, "The second where the first holds, and else the third. Both are computed."},
      {"fma", fma, "a * b + c, rounded once. Nothing else is ever fused."},
      {"fast_fma", fast_fma, "`fma` for 16-bit floats, two elements at a time."},
      {"permute_bytes", permute_bytes, "Of low, high and a selector, whose nibbles each pick one of their 8 bytes."}};
  for (const Named<Ternary>& row : ternary) lang.def(row.name, row.function, row.doc);
}

void bind_conversions(nb::module_& lang) {
  lang.def(
      "cast", [](const Value& x, DType dtype) { return cast(x, dtype); }, "x"_a, "dtype"_a,
      "To a float, nearest even. From a float to an integer, toward zero and saturating. Between integers it wraps.");
  lang.def(
      "bitcast", [](const Value& x, DType dtype) { return bitcast(x, dtype); }, "x"_a, "dtype"_a,
      "The same bits as another dtype. A narrower one gives more elements, and a wider one fewer.");
  lang.def(
      "splat", [](const Value& x, int elements) { return splat(x, elements); }, "x"_a, "elements"_a,
      "A vector that repeats one element.");
  lang.def(
      "pack", [](const std::vector<GivenValue>& parts) { return pack(values_of(parts)); }, "parts"_a,
      "Single elements or vectors of one dtype, joined in order. `v[i]` and `v[i:j]` take a vector apart.");
  lang.def(
      "shuffle_xor", [](const Value& x, int mask) { return shuffle_xor(x, mask); }, "x"_a, "mask"_a,
      "The value of the lane whose number differs in those bits.");
}

}  // namespace

Operand GivenOperand::operand() const {
  if (object.is_valid()) return nb::inst_ptr<KernelValue>(object)->get();
  if (number.is_real()) return number.to_double();
  if (number.fits(DType::i64)) return static_cast<std::int64_t>(number.bits(DType::i64));
  return number.bits(DType::u64);
}

std::optional<GivenValue> to_value(nb::handle object) noexcept {
  return nb::isinstance<KernelValue>(object) ? std::optional(GivenValue{nb::borrow(object)}) : std::nullopt;
}

std::optional<GivenOperand> to_operand(nb::handle object) noexcept {
  if (nb::isinstance<KernelValue>(object)) return GivenOperand{nb::borrow(object)};
  const std::optional<Scalar> number = to_scalar(object);
  return number ? std::optional(GivenOperand{.number = *number}) : std::nullopt;
}

std::vector<Value> values_of(const std::vector<GivenValue>& given) { return {given.begin(), given.end()}; }
std::vector<Operand> operands_of(const std::vector<GivenOperand>& given) { return {given.begin(), given.end()}; }

void bind_values(nb::module_& lang) {
  bind_value_classes(lang);
  bind_math(lang);
  bind_conversions(lang);
}

}  // namespace giz::python
