// Finding places: in a sorted list, and of the elements that are not 0.
#include <giz/array/elementwise.hpp>
#include <giz/array/indexing.hpp>
#include <giz/array/searching.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/elementwise/operations.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"

namespace giz {
namespace tensor {
namespace {

struct BisectKernel {
  DType dtype, index;
  SearchSide side;

  auto operator<=>(const BisectKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.searchsorted.{}.{}.{}", side == SearchSide::left ? "left" : "right", name_of(dtype),
                     name_of(index));
  }

  /// NaN comes last.
  [[nodiscard]] static Value precedes(const Value& a, const Value& b) {
    return (a < b) | ((a == a) & (b != b));  // NOLINT(misc-redundant-expression)
  }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k("searchsorted", Items::threads(target), target);
    const Memory places = k.output(DType::i32), values = k.input(dtype), sorted = k.input(dtype);
    const Items items(k, target, index, 1);
    const Value count = k.scalar(DType::i32);
    k.await_grid();
    items.for_each([&](const std::vector<Value>& place) {
      const Value value = cast(values.load(place[0]), carried(dtype));
      const Variable low = k.variable(0), high = k.variable(count);
      k.loop_while([&] { return low < high; },
                   [&] {
                     const Value middle = low + ((high - low) >> 1), met = cast(sorted.load(middle), carried(dtype));
                     const Value passes = side == SearchSide::left ? precedes(met, value) : !precedes(value, met);
                     low.set(select(passes, middle + 1, low));
                     high.set(select(passes, high, middle));
                   });
      places.store(place[0], low);
    });
    return k.finish();
  }
};

/// From the running count of marks, the place of each mark.
struct CompactKernel {
  DType index;

  auto operator<=>(const CompactKernel&) const = default;
  [[nodiscard]] std::string key() const { return formatted("giz.nonzero.{}", name_of(index)); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k("nonzero", Items::threads(target), target);
    const Memory places = k.output(DType::i32), counts = k.input(DType::i32);
    const Items items(k, target, index, 1);
    k.await_grid();
    items.for_each([&](const std::vector<Value>& place) {
      const Value before = counts.load(place[0] - 1, place[0] > 0, 0);
      k.when(counts.load(place[0]) != before, [&] { places.store(before, cast(place[0], DType::i32)); });
    });
    return k.finish();
  }
};

/// Runs a kernel on `count` items, whose spec has an `index` for that many.
template <class Spec>
void run_on_items(const Gpu& gpu, const Spec& spec, std::int64_t count, List<Buffer> buffers, List<Scalar> more = {}) {
  std::vector<Scalar> scalars;
  const std::int64_t blocks = Items::append_arguments(scalars, gpu.target(), spec.index, {count});
  scalars.insert(scalars.end(), more.begin(), more.end());
  gpu.run(find_kernel(gpu, spec), blocks, Items::threads(gpu.target()), buffers, scalars);
}

}  // namespace
}  // namespace tensor

using tensor::Argument;

Array searchsorted(const Array& sorted, const Term& values, SearchSide side) {
  const Argument list("searchsorted", "sorted", sorted);
  list.expect_number();
  list.expect_rank(1);
  list.expect_countable();
  const Array sought = array_like("searchsorted", "values", values, list).contiguous();
  Array places = tensor::new_array("searchsorted", list->gpu, DType::i32, sought.shape());
  if (const std::int64_t count = sought.shape().elements(); count > 0)
    run_on_items(list->gpu, tensor::BisectKernel{list->dtype, tensor::index_dtype(count), side}, count,
                 {places.buffer(), sought.buffer(), sorted.contiguous().buffer()}, {list->size(0)});
  return places;
}

std::vector<Array> nonzero(const Array& x) {
  const Argument marks("nonzero", "x", x);
  marks.expect_rank_at_least(1);
  marks.expect_countable();
  tensor::expect_may_wait("nonzero", marks->gpu);
  const std::int64_t elements = marks->shape.elements();
  const Array counts = fuse([](const Array& a) { return a.cast(DType::boolean).cast(DType::i32); })(x).cumsum();
  const int found = elements == 0 ? 0 : counts[-1].item<int>();
  Array places = tensor::new_array("nonzero", marks->gpu, DType::i32, {found});
  std::vector<Array> coordinates(marks->shape.size(), places);
  if (found == 0) return coordinates;
  run_on_items(marks->gpu, tensor::CompactKernel{tensor::index_dtype(elements)}, elements,
               {places.buffer(), counts.buffer()});
  for (std::size_t axis = coordinates.size() - 1; axis > 0; --axis) {
    coordinates[axis - 1] = coordinates[axis].floor_divide(marks->shape[axis]);
    coordinates[axis] = coordinates[axis] % marks->shape[axis];
  }
  return coordinates;
}

}  // namespace giz
