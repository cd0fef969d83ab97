// Statistics that are fused expressions. All but `diff` may themselves stand in the body of one.
#include <giz/array/elementwise.hpp>
#include <giz/array/statistics.hpp>

#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/trace.hpp"

namespace giz {

using tensor::Argument;

namespace {

/// So that a wrong axis is refused in the name of `operation`.
Argument checked_along(std::string_view operation, const Array& x, const Axes& axes) {
  const Argument array = Argument::or_traced(operation, "x", x);
  array.expect_computable();
  if (!array->trace) static_cast<void>(array.axes(axes));
  return array;
}

Array spread_of(std::string_view operation, const Array& x, const Axes& axes, bool keep, double correction, bool root) {
  checked_along(operation, x, axes).expect_float();
  return fuse([&](const Array& a) {
    const Array count = trace_reduction(tensor::Operation::count, Argument::or_traced(operation, "x", a), {axes, keep});
    const Array freedom = count - correction, squares = square(a - a.mean(axes, true)).sum(axes, keep);
    const Array variance = squares / where(freedom > 0, freedom, std::numeric_limits<double>::quiet_NaN());
    return root ? variance.sqrt() : variance;
  })(x);
}

}  // namespace

Array Array::var(const Axes& axes, bool keep, double correction) const {
  return spread_of("var", *this, axes, keep, correction, false);
}

Array Array::std(const Axes& axes, bool keep, double correction) const {
  return spread_of("std", *this, axes, keep, correction, true);
}

Array Array::all(const Axes& axes, bool keep) const {
  checked_along("all", *this, axes);
  return fuse([&](const Array& a) { return (a == 0).sum(axes, keep) == 0; })(*this);
}

Array Array::any(const Axes& axes, bool keep) const {
  checked_along("any", *this, axes);
  return fuse([&](const Array& a) { return (a != 0).sum(axes, keep) != 0; })(*this);
}

Array count_nonzero(const Array& x, const Axes& axes, bool keep) {
  checked_along("count_nonzero", x, axes);
  return fuse([&](const Array& a) { return (a != 0).sum(axes, keep); })(x);
}

Array Array::log_softmax(Integer axis) const {
  const Argument x = checked_along("log_softmax", *this, axis);
  x.expect_float();
  if (!x->trace && x->span() == 0) return positive(*this);
  return fuse([axis](const Array& a) {
    const Array below = a - a.max(axis, true);
    return below - below.exp().sum(axis, true).log();
  })(*this);
}

Array diff(const Array& x, const DiffOptions& options) {
  const Argument array("diff", "x", x);
  array.expect_computable();
  const std::size_t axis = array.axis(options.axis.value());
  if (options.n.value() < 0) throw_usage("diff: `n` is {}, but must not be negative.", options.n.value());
  std::vector<Array> parts = {x};
  if (options.prepend) parts.insert(parts.begin(), *options.prepend);
  if (options.append) parts.push_back(*options.append);
  Array result = parts.size() > 1 || options.n.value() == 0 ? concat(parts, axis) : x;
  for (std::int64_t round = 0; round < options.n.value() && result.shape()[axis] > 0; ++round) {
    const auto from = [&](std::int64_t first) {
      return tensor::make_array(tensor::narrowed(tensor::data_of(result), axis, first, result.shape()[axis] - 1));
    };
    result = array->dtype == DType::boolean ? from(1) != from(0) : from(1) - from(0);
  }
  return result;
}

}  // namespace giz
