#include "tensor/src/product/options.hpp"

namespace giz::tensor::product {
namespace {

constexpr std::size_t most_epilogue_inputs = 64;

/// Adds an array of rank 2 to the epilogue's inputs. Tells whether each of its rows is one repeated value.
bool add_input(Problem& problem, Array rows, bool may_repeat) {
  const ArrayData* data = &data_of(rows);
  const bool repeats = may_repeat && (data->stride(1) == 0 || data->size(1) == 1);
  if (!repeats && data->stride(1) != 1) {
    rows = rows.contiguous();
    data = &data_of(rows);
  }
  const std::int64_t row_stride = data->size(0) == 1 ? 0 : data->stride(0);
  if (!repeats && (data->alignment() < widest_access || row_stride % 8 != 0)) problem.epilogue.aligned = false;
  problem.inputs.push_back({data->from_first(), row_stride});
  return repeats;
}

}  // namespace

Array as_rows(const Array& array) {
  const Shape& shape = data_of(array).shape;
  return shape.size() == 2 ? array : array.reshape({rows_of(shape), shape.back()});
}

void expect_same_width(std::string_view operation, std::string_view name, DType dtype, const Argument& x) {
  if ((dtype == DType::f64) == (x->dtype == DType::f64)) return;
  throw_usage("{}: `{}` is {}, but `x` is {}, and f64 mixes with no other dtype. Cast one of them.", operation, name,
              name_of(dtype), name_of(x->dtype));
}

void check_options(std::string_view operation, const Argument& x, const Shape& biases, const Linear& options,
                   const Shape& result) {
  if (!options.then && (options.gated || !options.with.empty()))
    throw_usage("{}: `{}` is set, but there is no `then` to take it. Make one with fuse.", operation,
                options.gated ? "gated" : "with");
  if (options.with.size() > most_epilogue_inputs)
    throw_usage("{}: `with` has {} arrays, but may have {}. Combine some first.", operation, options.with.size(),
                most_epilogue_inputs);
  if (const std::optional<DType> dtype = options.dtype) {
    if (!is_float(*dtype) || is_float8(*dtype))
      throw_usage("{}: `dtype` is {}, but must be a float of 16 bits or more. For another, cast in `then`.", operation,
                  name_of(*dtype));
    expect_same_width(operation, "dtype", *dtype, x);
  }
  if (options.bias) {
    const Argument bias(operation, "bias", *options.bias);
    bias.expect_float();
    bias.expect_same_device(x);
    expect_same_width(operation, "bias", bias->dtype, x);
    bias.expect_shape(biases);
  }
  for (int position = 0; const Array& array : options.with) {
    const Argument with(operation, "with", array, position++);
    with.expect_same_device(x);
    with.expect_broadcasts_to(result);
  }
}

void set_epilogue(std::string_view operation, Problem& problem, const Linear& options) {
  Epilogue& epilogue = problem.epilogue;
  epilogue = {.result = options.dtype.value_or(problem.left.dtype),
              .matrices = options.gated ? 2 : 1,
              .aligned = problem.sizes.n % 8 == 0};
  if (options.bias) epilogue.bias = options.bias->dtype();
  if (!options.then) return;
  std::vector<DType> dtypes(static_cast<std::size_t>(epilogue.matrices), epilogue.result);
  for (const Array& with : options.with) dtypes.push_back(with.dtype());
  BoundExpression then = expression_of(operation, *options.then, dtypes);
  epilogue.then = then.expression;
  epilogue.result = then.expression->result();
  problem.parameters = std::move(then.parameters);
  epilogue.accuracy = epilogue.then->accuracy_on(problem.gpu);
}

void add_inputs(Problem& problem, const Linear& options, const Shape& result) {
  if (options.bias) add_input(problem, as_rows(*options.bias), false);
  for (int position = 0; const Array& with : options.with)
    problem.epilogue.row_values |= std::uint64_t{add_input(problem, as_rows(with.broadcast_to(result)), true)}
                                   << position++;
}

}  // namespace giz::tensor::product
