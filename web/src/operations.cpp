#include "web/src/operations.hpp"

#include "codegen/src/support/fail.hpp"

namespace giz::web {
namespace {

std::int64_t integer_from(const Json& number) {
  if (!number.is_number_integer()) throw_usage("{} stands where a whole number is needed", number.dump());
  return number.get<std::int64_t>();
}

int axis_from(const Json& number) {
  const std::int64_t axis = integer_from(number);
  if (!std::in_range<int>(axis)) throw_usage("there is no axis {}", axis);
  return static_cast<int>(axis);
}

/// The first is the array whose method is called.
class Arguments {
 public:
  Arguments(const Json& all, const Arrays& arrays) : all_(all), arrays_(arrays) {}

  [[nodiscard]] const Json& operator[](std::size_t at) const { return all_.at(at); }
  [[nodiscard]] bool has(std::size_t at) const { return !all_.at(at).is_null(); }

  [[nodiscard]] const Array& array(std::size_t at = 0) const {
    if (!all_.at(at).contains("array")) throw_usage("{} stands where an array is needed", all_[at].dump());
    return arrays_.at(all_[at]["array"]);
  }
  [[nodiscard]] std::optional<Array> optional_array(std::size_t at) const {
    return has(at) ? std::optional(array(at)) : std::nullopt;
  }
  [[nodiscard]] double number(std::size_t at) const {
    const Json& given = all_.at(at);
    if (given.contains("number")) return std::stod(given["number"].get<std::string>());
    if (!given.is_number()) throw_usage("{} stands where a number is needed", given.dump());
    return given;
  }
  [[nodiscard]] Term term(std::size_t at) const {
    if (all_.at(at).contains("array")) return array(at);
    return all_[at].is_number_integer() && number(at) < 0x1p63 ? Term(integer_from(all_[at])) : Term(number(at));
  }
  /// From one axis, or a list of them.
  [[nodiscard]] std::vector<int> axes(std::size_t at) const {
    std::vector<int> axes;
    for (const Json& axis : all_.at(at)) axes.push_back(axis_from(axis));
    return axes;
  }
  [[nodiscard]] Axis axis(std::size_t at) const { return has(at) ? Axis(axis_from(all_[at])) : Axis(); }
  [[nodiscard]] bool flag(std::size_t at) const {
    if (!all_.at(at).is_boolean()) throw_usage("{} stands where true or false is needed", all_[at].dump());
    return all_[at];
  }

 private:
  const Json& all_;
  const Arrays& arrays_;
};

template <class Function>
struct Named {
  std::string_view name;
  Function function;
};

// clang-format off
constexpr Named<Array (Array::*)() const> unary[] = {
    {"relu", &Array::relu}, {"neg", &Array::neg}, {"abs", &Array::abs}, {"sign", &Array::sign},
    {"floor", &Array::floor}, {"ceil", &Array::ceil}, {"trunc", &Array::trunc}, {"round", &Array::round},
    {"logicalNot", &Array::logical_not}, {"exp", &Array::exp}, {"expm1", &Array::expm1}, {"log", &Array::log},
    {"log1p", &Array::log1p}, {"log2", &Array::log2}, {"sqrt", &Array::sqrt}, {"rsqrt", &Array::rsqrt},
    {"erf", &Array::erf}, {"sigmoid", &Array::sigmoid}, {"silu", &Array::silu}, {"gelu", &Array::gelu},
    {"sin", &Array::sin}, {"cos", &Array::cos}, {"tanh", &Array::tanh}, {"contiguous", &Array::contiguous},
};
constexpr Named<Array (Array::*)(const Term&) const> binary[] = {
    {"add", &Array::add}, {"sub", &Array::sub}, {"mul", &Array::mul}, {"div", &Array::div}, {"pow", &Array::pow},
    {"maximum", &Array::maximum}, {"minimum", &Array::minimum}, {"equal", &Array::equal},
    {"notEqual", &Array::not_equal}, {"less", &Array::less}, {"lessEqual", &Array::less_equal},
    {"greater", &Array::greater}, {"greaterEqual", &Array::greater_equal}, {"logicalAnd", &Array::logical_and},
    {"logicalOr", &Array::logical_or},
};
constexpr Named<Array (Array::*)(const Axes&, bool) const> reductions[] = {
    {"sum", &Array::sum}, {"prod", &Array::prod}, {"mean", &Array::mean}, {"max", &Array::max}, {"min", &Array::min},
    {"all", &Array::all}, {"any", &Array::any},
};
// clang-format on

constexpr Named<Array (*)(const Arguments&)> others[] = {
    {"argmax", [](const Arguments& in) { return in.array().argmax(in.axis(1), in.flag(2)); }},
    {"argmin", [](const Arguments& in) { return in.array().argmin(in.axis(1), in.flag(2)); }},
    {"cumsum", [](const Arguments& in) { return in.array().cumsum(in.axis(1)); }},
    {"sort", [](const Arguments& in) { return in.array().sort(axis_from(in[1])); }},
    {"argsort", [](const Arguments& in) { return in.array().argsort(axis_from(in[1])); }},
    {"softmax", [](const Arguments& in) { return in.array().softmax(axis_from(in[1])); }},
    {"logSoftmax", [](const Arguments& in) { return in.array().log_softmax(axis_from(in[1])); }},
    {"layerNorm",
     [](const Arguments& in) {
       return in.array().layer_norm(in.optional_array(1), in.optional_array(2), in.number(3));
     }},
    {"rmsNorm", [](const Arguments& in) { return in.array().rms_norm(in.optional_array(1), in.number(2)); }},
    {"matmul", [](const Arguments& in) { return in.array().matmul(in.array(1)); }},
    {"where", [](const Arguments& in) { return where(in.array(), in.term(1), in.term(2)); }},
    {"takeAlong", [](const Arguments& in) { return in.array().take_along(in.array(1), axis_from(in[2])); }},
    {"concat", [](const Arguments& in) { return concat({in.array(), in.array(1)}, axis_from(in[2])); }},
    {"cast", [](const Arguments& in) { return in.array().cast(dtype_from(in[1])); }},
    {"reshape", [](const Arguments& in) { return in.array().reshape(Shape(integers_from(in[1]))); }},
    {"broadcastTo", [](const Arguments& in) { return in.array().broadcast_to(Shape(integers_from(in[1]))); }},
    {"transpose", [](const Arguments& in) { return in.array().transpose(in.axes(1)); }},
    {"slice", [](const Arguments& in) { return in.array().slice(integers_from(in[1]), integers_from(in[2])); }},
};

}  // namespace

Array apply(const std::string& name, const Json& arguments, const Arrays& arrays) {
  const Arguments in(arguments, arrays);
  for (const auto& row : unary)
    if (row.name == name) return (in.array().*row.function)();
  for (const auto& row : binary)
    if (row.name == name) return (in.array().*row.function)(in.term(1));
  for (const auto& row : reductions)
    if (row.name == name) return (in.array().*row.function)(in.has(1) ? Axes(in.axes(1)) : Axes(), in.flag(2));
  for (const auto& row : others)
    if (row.name == name) return row.function(in);
  throw_usage("there is no operation {}", name);
}

DType dtype_from(const Json& name) {
  for (std::size_t number = 0; number < std::size(dtype_table); ++number)
    if (const auto dtype = static_cast<DType>(number); name == name_of(dtype)) return dtype;
  throw_usage("{} is no dtype", name.dump());
}

std::vector<std::int64_t> integers_from(const Json& list) {
  if (!list.is_array()) throw_usage("{} stands where a list of whole numbers is needed", list.dump());
  std::vector<std::int64_t> integers;
  for (const Json& number : list) integers.push_back(integer_from(number));
  return integers;
}

}  // namespace giz::web
