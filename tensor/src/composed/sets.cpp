// Sets, by way of sorting.
#include <giz/array/elementwise.hpp>
#include <giz/array/indexing.hpp>
#include <giz/array/searching.hpp>
#include <giz/array/statistics.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/indexed/move.hpp"
#include "tensor/src/sort/sort.hpp"

namespace giz {

using tensor::Argument;

namespace {

/// Booleans are not sorted as such.
Array sortable(const Array& x) { return x.dtype() == DType::boolean ? x.cast(DType::u8) : x; }

/// The elements in order, in runs of equal ones.
class EqualRuns {
 public:
  EqualRuns(std::string_view operation, const Array& x, bool with_order) : x_(x) {
    const Argument array(operation, "x", x);
    array.expect_computable();
    array.expect_countable();
    tensor::expect_may_wait(operation, array->gpu);
    const std::int64_t count = array->shape.elements();
    if (count == 0) {
      sorted_ = x.reshape({0});
      order_ = Array::empty(array->gpu, DType::i32, {0});
      is_head_ = Array::empty(array->gpu, DType::boolean, {0});
    } else {
      const tensor::Sorted sorted = tensor::sort_rows(
          operation, {.keep = count, .with_indices = with_order},
          tensor::as_lines(operation, tensor::data_of(sortable(x)), tensor::AxisRun{0, x.shape().size()}));
      sorted_ = sorted.values[0];
      if (with_order) order_ = sorted.indices[0];
      is_head_ = concat(
          {Array::ones(array->gpu, DType::boolean, {1}), sorted_[Slice{.start = 1}] != sorted_[Slice{.stop = -1}]}, 0);
    }
    heads_ = nonzero(is_head_)[0];
  }

  [[nodiscard]] Array values() const { return take(sorted_, heads_).cast(x_.dtype()); }
  [[nodiscard]] Array counts() const {
    return diff(heads_, {.append = Array::full(x_.gpu(), DType::i32, {1}, x_.shape().elements())});
  }
  // These two need the order.
  [[nodiscard]] Array indices() const { return take(order_, heads_); }
  [[nodiscard]] Array inverse() const {
    const Array runs = Array::empty(x_.gpu(), DType::i32, order_.shape());
    const Array in_order = is_head_.cast(DType::i32).cumsum() - 1;
    move_indexed(tensor::IndexedOperation::assign_at, tensor::data_of(in_order), tensor::data_of(runs), 0,
                 tensor::data_of(order_));
    return runs.reshape(x_.shape());
  }

 private:
  Array x_, sorted_, order_, is_head_, heads_;
};

}  // namespace

UniqueElements unique_all(const Array& x) {
  const EqualRuns runs("unique_all", x, true);
  return {runs.values(), runs.indices(), runs.inverse(), runs.counts()};
}

Array unique_values(const Array& x) { return EqualRuns("unique_values", x, false).values(); }

std::pair<Array, Array> unique_counts(const Array& x) {
  const EqualRuns runs("unique_counts", x, false);
  return {runs.values(), runs.counts()};
}

std::pair<Array, Array> unique_inverse(const Array& x) {
  const EqualRuns runs("unique_inverse", x, true);
  return {runs.values(), runs.inverse()};
}

Array isin(const Array& x, const Term& candidates) {
  const Argument elements("isin", "x", x);
  elements.expect_computable();
  const Array given = array_like("isin", "candidates", candidates, elements);
  Argument("isin", "candidates", given).expect_countable();
  const std::int64_t count = given.shape().elements();
  if (count == 0) return Array::zeros(elements->gpu, DType::boolean, elements->shape);
  const Array sorted = sortable(given).reshape({count}).sort(), sought = sortable(x);
  return take(sorted, searchsorted(sorted, sought).minimum(count - 1)) == sought;
}

}  // namespace giz
