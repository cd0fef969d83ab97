// The methods of Array that work along an axis: their arguments and the shapes of their results.
#include <giz/array/statistics.hpp>

#include <cfloat>
#include <cmath>
#include <numeric>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/elementwise/trace.hpp"
#include "tensor/src/lines/fused_kernel.hpp"
#include "tensor/src/lines/run.hpp"
#include "tensor/src/sort/sort.hpp"

namespace giz {

using tensor::Argument;
using tensor::ArrayData;
using tensor::as_lines;
using tensor::data_of;
using tensor::Fold;
using tensor::new_array;
using tensor::Norm;

namespace {

/// An array of numbers, and the axis that an operation takes it along.
class Along {
 public:
  Along(std::string_view operation, const Array& array, Axis axis) : operation_(operation), x_(operation, "x", array) {
    x_.expect_computable();
    if (const std::optional<std::int64_t> index = axis.index()) axis_ = x_.axis(*index);
  }

  [[nodiscard]] const Argument& x() const { return x_; }
  [[nodiscard]] std::string_view operation() const { return operation_; }
  [[nodiscard]] std::int64_t length() const { return axis_ ? x_->shape[*axis_] : x_->shape.elements(); }
  [[nodiscard]] bool has_elements() const { return x_->span() != 0; }
  [[nodiscard]] tensor::AxisRun run() const { return {axis_.value_or(0), axis_ ? *axis_ + 1 : x_->shape.size()}; }
  [[nodiscard]] ArrayData lines() const { return as_lines(operation_, *x_, run()); }
  [[nodiscard]] Array new_result(DType dtype, const Shape& shape) const {
    return new_array(operation_, x_->gpu, dtype, shape);
  }

  [[nodiscard]] Shape reduced_shape(bool keep) const {
    return tensor::reduced_shape(x_->shape, axis_ ? 1U << *axis_ : ~0U, keep);
  }

  void expect_some_length() const {
    if (length() == 0)
      x_.refuse("has the shape {}, and so no element to choose{}. Test for an empty array first.",
                x_->shape.to_string(), where());
  }

  void expect_i32_indices() const {
    if (length() > INT32_MAX)
      x_.refuse("has {} elements{}, too many for i32 indices. Reshape or slice it into shorter rows first.", length(),
                where());
  }

 private:
  [[nodiscard]] std::string where() const { return axis_ ? formatted(" along axis {}", *axis_) : ""; }

  std::string_view operation_;
  Argument x_;
  std::optional<std::size_t> axis_;
};

/// A mean is a sum that `divides`.
Array reduce(std::string_view operation, const Array& array, const Axes& axes, bool keep, Fold fold,
             bool divides = false) {
  const Argument x = Argument::or_traced(operation, "x", array);
  const bool chooses = fold == Fold::max || fold == Fold::min;
  x.expect_computable();
  if (chooses) x.expect_number();
  if (divides) x.expect_float();
  const DType dtype = chooses ? x->dtype : tensor::sum_dtype(x->dtype);
  if (dtype != x->dtype && (x->trace || fold == Fold::product))
    return reduce(operation, array.cast(dtype), axes, keep, fold);
  if (x->trace) {
    const Array total = trace_reduction(tensor::operation_of(fold), x, {axes, keep});
    return divides ? total / trace_reduction(tensor::Operation::count, x, {axes, keep}) : total;
  }

  const tensor::AxisSet along = x.axes(axes);
  const Shape shape = tensor::reduced_shape(x->shape, along, keep);
  const std::int64_t length = tensor::reduced_shape(x->shape, ~along, false).elements();
  if (length == 0 && chooses)
    x.refuse("has the shape {}, and so no element to choose{}. Test for an empty array first.", x->shape.to_string(),
             axes.indices()
                 ? formatted(" along axis {}", joined(tensor::resolve_axes(operation, axes, x->shape.size())))
                 : "");
  if (length == 0) return Array::full(x->gpu, dtype, shape, divides ? Scalar(NAN) : Scalar(fold == Fold::sum ? 0 : 1));
  Array result = new_array(operation, x->gpu, dtype, shape);
  if (x->span() != 0)
    tensor::reduce_axes(operation, {.fold = fold, .divisor = divides ? static_cast<double>(length) : 1}, *x, along,
                        data_of(result));
  return result;
}

Array accumulate(std::string_view operation, const Array& array, Axis axis, Fold fold, bool include_initial) {
  const Along along(operation, array, axis);
  const Argument& x = along.x();
  const DType dtype = tensor::sum_dtype(x->dtype);
  if (fold == Fold::product && dtype != x->dtype)
    return accumulate(operation, array.cast(dtype), axis, fold, include_initial);
  Shape shape = axis.index() ? x->shape : Shape{along.length()};
  Array result = along.new_result(dtype, shape);
  if (along.has_elements()) tensor::scan_lines(operation, fold, along.lines(), data_of(result));
  if (!include_initial) return result;
  const std::size_t index = axis.index() ? x.axis(*axis.index()) : 0;
  shape[index] = 1;
  return concat({Array::full(x->gpu, dtype, shape, fold == Fold::sum ? 0 : 1), result}, index);
}

Array locate(const Along& along, bool keep, Fold fold) {
  along.x().expect_number();
  along.expect_some_length();
  along.expect_i32_indices();
  Array result = along.new_result(DType::i32, along.reduced_shape(keep));
  if (along.has_elements()) tensor::locate_extremes(along.operation(), fold, *along.x(), along.run(), data_of(result));
  return result;
}

Array normalize(const Along& along, const tensor::Normalization& normalization) {
  constexpr std::int64_t longest_norm = 1 << 30;
  if (normalization.norm != Norm::softmax && along.length() > longest_norm)
    along.x().refuse("has rows of {} elements, but a norm takes at most 2^30.", along.length());
  Array result = along.new_result(along.x()->dtype, along.x()->shape);
  if (along.has_elements()) tensor::normalize_lines(along.operation(), normalization, along.lines(), data_of(result));
  return result;
}

/// Inside `fuse`. Rows are first scaled to at most 1, so that no square leaves the range.
Array trace_norm(Norm norm, Array x, double eps) {
  double root_of_eps = std::sqrt(eps);
  if (norm == Norm::layer) {  // This takes a large mean off exactly, and in halves it cannot overflow.
    x = x * 0.5 - x.max(-1, true) * 0.5;
    root_of_eps /= 2;
  }
  const double least = x.dtype() == DType::f64 ? DBL_MIN : FLT_MIN;
  const Array scale = x.abs().max(-1, true).maximum(std::max(root_of_eps, least));
  x = x / scale;
  if (norm == Norm::layer) x = x - x.mean(-1, true);
  return x * (x.pow(2).mean(-1, true) + (root_of_eps / scale).pow(2)).rsqrt();
}

Array norm_last_axis(std::string_view operation, Norm norm, const Array& array, const std::optional<Array>& weight,
                     const std::optional<Array>& bias, double eps) {
  const Argument x = Argument::or_traced(operation, "x", array);
  x.expect_float();
  if (eps < 0 || !(eps <= traits_of(tensor::working_dtype(x->dtype)).highest))
    throw_usage("{}: `eps` is {}, but must be finite and not negative. The usual value is 1e-5.", operation, eps);
  if (x->trace) {
    const Array normed = trace_norm(norm, array, eps), weighted = weight ? normed * *weight : normed;
    return bias ? weighted + *bias : weighted;
  }
  x.expect_rank_at_least(1);
  const auto line_of = [&](std::string_view name, const std::optional<Array>& given) -> std::optional<ArrayData> {
    if (!given) return std::nullopt;
    const Argument row(operation, name, *given);
    row.expect_like(x);
    row.expect_shape({x->size(-1)});
    return x->span() == 0 ? *row : as_lines(operation, *row, 0);
  };
  return normalize({operation, array, -1}, {norm, line_of("weight", weight), line_of("bias", bias), eps});
}

/// The first `keep` along the last axis, in sorted order.
tensor::Sorted sort_last_axis(const Along& along, const tensor::Sorting& sorting) {
  Shape shape = along.x()->shape;
  shape[shape.size() - 1] = sorting.keep;
  if (!along.has_elements() || sorting.keep == 0)
    return {along.new_result(along.x()->dtype, shape), along.new_result(DType::i32, shape)};
  const tensor::Sorted sorted = tensor::sort_rows(along.operation(), sorting, along.lines());
  const auto reshaped = [&](const Array& rows) { return rows.has_value() ? rows.reshape(shape) : rows; };
  return {reshaped(sorted.values), reshaped(sorted.indices)};
}

/// The sorted values, or their indices. Only rows are sorted, so another axis changes places with the last.
Array sort_axis(std::string_view operation, const Array& array, Integer axis, SortOrder direction, bool gives_indices) {
  const Along along(operation, array, axis);
  along.x().expect_number();
  if (gives_indices) along.expect_i32_indices();
  std::vector<int> order(along.x()->shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[along.x().axis(axis.value())], order.back());
  const Array rows = array.transpose(order);
  const tensor::Sorted sorted = sort_last_axis({operation, rows, -1}, {.keep = along.length(),
                                                                       .descending = direction == SortOrder::descending,
                                                                       .with_indices = gives_indices,
                                                                       .with_values = !gives_indices});
  return (gives_indices ? sorted.indices : sorted.values).transpose(order).contiguous();
}

}  // namespace

Array Array::sum(const Axes& axes, bool keep) const { return reduce("sum", *this, axes, keep, Fold::sum); }
Array Array::prod(const Axes& axes, bool keep) const { return reduce("prod", *this, axes, keep, Fold::product); }
Array Array::mean(const Axes& axes, bool keep) const { return reduce("mean", *this, axes, keep, Fold::sum, true); }
Array Array::max(const Axes& axes, bool keep) const { return reduce("max", *this, axes, keep, Fold::max); }
Array Array::min(const Axes& axes, bool keep) const { return reduce("min", *this, axes, keep, Fold::min); }
Array Array::argmax(Axis axis, bool keep) const { return locate({"argmax", *this, axis}, keep, Fold::max); }
Array Array::argmin(Axis axis, bool keep) const { return locate({"argmin", *this, axis}, keep, Fold::min); }

Array Array::cumsum(Axis axis) const { return accumulate("cumsum", *this, axis, Fold::sum, false); }

Array cumulative_sum(const Array& x, Axis axis, bool include_initial) {
  return accumulate("cumulative_sum", x, axis, Fold::sum, include_initial);
}

Array cumulative_prod(const Array& x, Axis axis, bool include_initial) {
  return accumulate("cumulative_prod", x, axis, Fold::product, include_initial);
}

Array Array::sort(Integer axis, SortOrder order) const { return sort_axis("sort", *this, axis, order, false); }
Array Array::argsort(Integer axis, SortOrder order) const { return sort_axis("argsort", *this, axis, order, true); }

std::pair<Array, Array> Array::top_k(Integer k) const {
  Argument("top_k", "x", *this).expect_rank_at_least(1);
  const Along along("top_k", *this, -1);
  along.x().expect_number();
  along.expect_i32_indices();
  const std::int64_t count = k.value();
  if (count < 0 || count > along.length())
    throw_usage("top_k: `k` is {}, but must be from 0 to {}, the size of the last axis of {}.", count, along.length(),
                along.x()->shape.to_string());
  const tensor::Sorted sorted = sort_last_axis(along, {.keep = count, .descending = true, .with_indices = true});
  return {sorted.values, sorted.indices};
}

Array Array::softmax(Integer axis) const {
  if (const Argument x = Argument::or_traced("softmax", "x", *this); x->trace) {
    x.expect_float();
    const Array powers = (*this - max(axis, true)).exp();
    return powers * (1 / powers.sum(axis, true));
  }
  const Along along("softmax", *this, axis);
  along.x().expect_float();
  return normalize(along, {.norm = Norm::softmax});
}

Array Array::layer_norm(const std::optional<Array>& weight, const std::optional<Array>& bias, double eps) const {
  return norm_last_axis("layer_norm", Norm::layer, *this, weight, bias, eps);
}

Array Array::rms_norm(const std::optional<Array>& weight, double eps) const {
  return norm_last_axis("rms_norm", Norm::rms, *this, weight, std::nullopt, eps);
}

}  // namespace giz
