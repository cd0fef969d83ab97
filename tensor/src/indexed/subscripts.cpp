// NumPy's indexing. Integers, slices and marks make a view. The arrays among the subscripts then pick along one axis of
// it, which stands for all of theirs, so any indexing is at most one gather or scatter.
#include <giz/array/elementwise.hpp>
#include <giz/array/indexing.hpp>
#include <giz/array/searching.hpp>

#include <numeric>

#include "codegen/src/support/integers.hpp"
#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/copies.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/indexed/move.hpp"
#include "tensor/src/indexed/scatter.hpp"

namespace giz {
namespace tensor {
namespace {

constexpr Slice whole_axis;

/// The mask that a subscript is, or null.
const Array* mask_in(const Subscript& subscript) {
  const Array* array = subscript.as<Array>();
  return array != nullptr && array->dtype() == DType::boolean ? array : nullptr;
}

class Subscripted {
 public:
  Subscripted(std::string_view operation, const Argument& x, List<Subscript> subscripts)
      : operation_(operation), x_(x), view_(*x) {
    view_.shape = {};
    view_.strides = {};
    const std::size_t unnamed = count_unnamed(subscripts);
    // The arrays' axes take their place if they stand together, integers included, and else come first.
    bool has_begun = false, has_ended = false;
    for (const Subscript& subscript : subscripts) {
      const bool picks = subscript.as<Array>() != nullptr || subscript.as<Integer>() != nullptr;
      if (picks) place_ = has_ended ? 0 : view_.shape.size();
      has_ended = has_ended || (has_begun && !picks);
      has_begun = has_begun || picks;
      apply(subscript, unnamed);
    }
    while (next_ < x->shape.size()) keep(whole_axis);
    // With no elements, the offset could pass the end of the buffer.
    if (x->span() == 0 || view_.span() == 0) view_.offset = x->offset;
  }

  [[nodiscard]] Array read() {
    if (pickers_.empty() && reversed_.none()) return make_array(view_);
    ArrayData result = view_;
    if (!pickers_.empty()) {
      const Picks picks = join_pickers(false);
      result = data_of(new_array(operation_, x_->gpu, x_->dtype, picks.shape));
      move_indexed(IndexedOperation::index, result, view_, place_, picks.indices, picks.negative);
    }
    if (reversed_.any()) result = reversed_copy(operation_, result, reversed_);
    result.detached = true;
    return make_array(result).reshape(full_shape());
  }

  void write(const Term& source, bool adds) {
    const Array given = array_like(operation_, "source", source, x_);
    const Shape shape = full_shape();
    Argument(operation_, "source", given).expect_broadcasts_to(shape);
    const Array target = make_array(view_);
    if (pickers_.empty()) {
      const Array values = reversed_.none() ? given : make_array(in_stored_order(given.broadcast_to(shape)));
      return adds ? target += values : target.assign(values);
    }
    x_.expect_writable();
    // One mask names no element twice.
    const bool may_repeat = adds || pickers_.size() != pickers_of_mask_;
    const Picks picks = join_pickers(may_repeat);
    const Array apart = make_array(apart_from(operation_, *x_, data_of(given)));
    const ArrayData values = in_stored_order(apart.broadcast_to(shape).reshape(picks.shape));
    if (may_repeat)
      scatter_in_order(adds ? Scatter::adds : Scatter::assigns, view_, place_, picks.indices, values);
    else
      move_indexed(IndexedOperation::assign_at, values, view_, place_, picks.indices);
  }

 private:
  /// An array of indices, and its axis.
  struct Picker {
    Array indices;
    std::int64_t size, stride;
  };

  /// One list of indices, which broadcasts to `shape`.
  struct Picks {
    ArrayData indices;
    NegativeIndex negative;
    Shape shape;
  };

  [[nodiscard]] std::size_t count_unnamed(List<Subscript> subscripts) const {
    std::size_t named = 0, ellipses = 0;
    for (int position = 0; const Subscript& subscript : subscripts) {
      if (const Array* array = subscript.as<Array>()) {
        const Argument indices(operation_, "subscripts", *array, position);
        indices.expect_same_device(x_);
        if (indices->dtype != DType::boolean) indices.expect_integer();
      }
      if (const AxisMark* mark = subscript.as<AxisMark>())
        ellipses += *mark == ellipsis ? 1 : 0;
      else
        named += mask_in(subscript) != nullptr ? mask_in(subscript)->shape().size() : 1;
      ++position;
    }
    if (ellipses > 1) throw_usage("{}: `subscripts` has {} ellipses, but may have one.", operation_, ellipses);
    if (named > x_->shape.size())
      x_.refuse("has the shape {}, but the subscripts are for {} axes.", x_->shape.to_string(), named);
    return x_->shape.size() - named;
  }

  void apply(const Subscript& subscript, std::size_t unnamed) {
    if (const Slice* slice = subscript.as<Slice>()) {
      keep(*slice);
    } else if (const Integer* index = subscript.as<Integer>()) {
      const std::int64_t size = x_->shape[next_], at = index->value();
      if (at < -size || at >= size)
        x_.refuse("has the shape {}, and so no index {} along axis {}.", x_->shape.to_string(), at, next_);
      view_.offset += (at < 0 ? at + size : at) * x_->strides[next_++];
    } else if (const Array* mask = mask_in(subscript)) {
      const std::size_t before = pickers_.size();
      pick_marked(*mask);
      pickers_of_mask_ = pickers_.size() - before;
    } else if (const Array* indices = subscript.as<Array>()) {
      pick(*indices, 1, x_->strides[next_]);
    } else if (*subscript.as<AxisMark>() == new_axis) {
      view_.shape.push_back(1);
    } else {
      for (std::size_t count = 0; count < unnamed; ++count) keep(whole_axis);
    }
  }

  /// The view always runs forward, from the lowest element of the slice.
  void keep(const Slice& slice) {
    const std::int64_t size = x_->shape[next_], stride = x_->strides[next_];
    const std::int64_t step = std::max(slice.step.value(), -INT64_MAX), least = step < 0 ? -1 : 0;
    if (step == 0) throw_usage("{}: the slice of axis {} has the step 0, but must have another.", operation_, next_);
    const auto bound = [&](const std::optional<Integer>& given, bool is_high) {
      if (!given) return is_high ? size + least : least;
      return std::clamp(given->value() < 0 ? given->value() + size : given->value(), least, size + least);
    };
    const std::int64_t start = bound(slice.start, step < 0), stop = bound(slice.stop, step > 0);
    const std::int64_t count =
        ceil_div(std::max<std::int64_t>(step > 0 ? stop - start : start - stop, 0), std::abs(step));
    const std::size_t axis = view_.shape.size();
    view_.shape.push_back(count);
    view_.strides[axis] = count > 1 ? stride * std::abs(step) : stride;
    reversed_[axis] = step < 0 && count > 1;
    if (count > 0) view_.offset += (step > 0 ? start : start + (count - 1) * step) * stride;
    ++next_;
  }

  /// Along the next `axes`, which step as one.
  void pick(const Array& indices, std::size_t axes, std::int64_t stride) {
    picked_ = Argument(operation_, "subscripts", indices).broadcast_with(picked_);
    pickers_.push_back({indices, axes_between(x_->shape, next_, next_ + axes).elements(), stride});
    next_ += axes;
  }

  void pick_marked(const Array& mask) {
    const Shape shape = mask.shape();
    if (shape != axes_between(x_->shape, next_, next_ + shape.size()))
      x_.refuse("has the shape {}, which from axis {} on is not that of the mask, {}.", x_->shape.to_string(), next_,
                shape.to_string());
    expect_may_wait(operation_, x_->gpu);
    if (const std::optional<std::int64_t> stride = merged_stride(x_->shape, x_->strides, next_, next_ + shape.size()))
      return pick(nonzero(mask.reshape({shape.elements()}))[0], shape.size(), *stride);
    for (const Array& indices : nonzero(mask)) pick(indices, 1, x_->strides[next_]);
  }

  /// Of the result.
  [[nodiscard]] Shape full_shape() const {
    const std::size_t after = is_joined_ ? place_ + 1 : place_;
    return chained({axes_between(view_.shape, 0, place_), picked_, axes_between(view_.shape, after)});
  }

  [[nodiscard]] ArrayData in_stored_order(const Array& values) const {
    return reversed_.none() ? data_of(values) : reversed_copy(operation_, data_of(values), reversed_);
  }

  /// Gives the view the axis that is picked along. Several pickers, or one that is to be `checked`, become i64 steps
  /// along it, with -1 where an index is outside its own axis.
  [[nodiscard]] Picks join_pickers(bool checked) {
    Picker joined = pickers_[0];
    checked = checked || pickers_.size() > 1;
    if (checked) {
      joined = {Array::zeros(x_->gpu, DType::i64, {}), 1, 0};
      for (const Picker& picker : pickers_)
        if (picker.size > 1) joined.stride = std::gcd(joined.stride, picker.stride);
      for (const Picker& picker : pickers_) {
        const std::int64_t size = picker.size,
                           step = size > 1 && picker.stride != 0 ? picker.stride / joined.stride : 0;
        joined.size = size == 0 || joined.size == 0 ? 0 : joined.size + (size - 1) * step;
        joined.indices = fuse([size, step](const Array& before, const Array& given) {
          Array index = given.cast(DType::i64);
          if (is_signed_integer(given.dtype())) index = where(index < 0, index + size, index);
          return where((before >= 0) & (index >= 0) & (index < size), before + index * step, -1);
        })(joined.indices, picker.indices);
      }
    }
    view_ = with_axis(view_, place_, joined.size, joined.stride);
    const AxisSet before = (1U << place_) - 1;
    reversed_ = (reversed_ & before) | (reversed_ & ~before) << 1;
    is_joined_ = true;
    Shape shape = view_.shape;
    shape[place_] = picked_.elements();
    return {extended(data_of(joined.indices.reshape({shape[place_]})), shape.size() - place_),
            checked ? NegativeIndex::faults : NegativeIndex::counts_from_end, shape};
  }

  std::string_view operation_;
  const Argument& x_;
  std::size_t next_ = 0;  // The axis of x_ that the next subscript is for.
  ArrayData view_;
  AxisSet reversed_;  // Of view_.
  std::vector<Picker> pickers_;
  std::size_t pickers_of_mask_ = 0;
  Shape picked_;           // What the pickers broadcast to.
  std::size_t place_ = 0;  // Of their axes among those of view_.
  bool is_joined_ = false;
};

}  // namespace
}  // namespace tensor

using tensor::Argument;

Array Array::operator[](const Subscript& subscript) const { return index({subscript}); }

Array Array::index(List<Subscript> subscripts) const {
  const Argument x("index", "x", *this);
  return tensor::Subscripted("index", x, subscripts).read();
}

void Array::assign_at(List<Subscript> subscripts, const Term& source) const {
  const Argument target("assign_at", "target", *this);
  // A number goes where a mask says without counting those places, and so without a wait.
  const Array* mask = subscripts.size() == 1 ? tensor::mask_in(subscripts[0]) : nullptr;
  if (mask != nullptr && tensor::ArrayAccess::number(source) != nullptr &&
      mask->shape() == tensor::axes_between(target->shape, 0, mask->shape().size())) {
    const Argument marks("assign_at", "subscripts", *mask, 0);
    marks.expect_same_device(target);
    const Array value = array_like("assign_at", "source", source, target);
    return assign(where(tensor::make_array(tensor::extended(*marks, target->shape.size())), value, *this));
  }
  tensor::Subscripted("assign_at", target, subscripts).write(source, false);
}

void Array::add_at(List<Subscript> subscripts, const Term& source) const {
  const Argument target("add_at", "target", *this);
  target.expect_number();
  tensor::Subscripted("add_at", target, subscripts).write(source, true);
}

}  // namespace giz
