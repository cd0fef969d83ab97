// The indices are sorted, which puts each one's slices in a run. The thread at a run's end assigns, and the one at its
// head adds it up. So that no thread has to add a long run alone, the list is cut into chunks, and a first kernel sums
// what each holds of the run that enters it.
#include "tensor/src/indexed/scatter.hpp"

#include "codegen/src/support/fail.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/elementwise/operations.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tensor/src/lines/frame.hpp"
#include "tensor/src/sort/sort.hpp"

namespace giz::tensor {
namespace {

std::string_view name_of(Scatter scatter) { return scatter == Scatter::adds ? "add_at" : "assign_at"; }

/// The first axis of its grid counts the chunks, or else the sorted indices.
struct ScatterKernel {
  Scatter scatter;
  DType dtype, key_dtype, index;
  std::size_t rank;
  bool of_chunks;

  auto operator<=>(const ScatterKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.{}.{}.{}.by_{}.{}.rank{}", name_of(scatter), of_chunks ? "chunks" : "runs",
                     giz::name_of(dtype), giz::name_of(key_dtype), giz::name_of(index), rank);
  }

  [[nodiscard]] Program build(const Target& target) const {
    const DType working = carried(dtype);
    Builder k(std::string(name_of(scatter)), Items::threads(target), target);
    const Memory result = k.output(of_chunks ? working : dtype), source = k.input(dtype);
    const Memory keys = k.input(key_dtype), order = k.input(DType::i32);
    const Memory chunk_sums = scatter == Scatter::adds && !of_chunks ? k.input(working) : Memory();
    const Items items(k, target, index, rank);
    const Value count = k.scalar(index), chunk_bits = k.scalar(index);
    std::vector<Value> of_source, of_sums, of_target;
    for (std::vector<Value>* strides : {&of_source, &of_sums, &of_target})
      while (strides->size() < rank) strides->push_back(k.scalar(index));

    k.await_grid();
    items.for_each([&](const std::vector<Value>& place) {
      const auto at = [&](const Value& slice, const std::vector<Value>& strides) {
        std::vector<Value> there = {cast(slice, index)};
        there.insert(there.end(), place.begin() + 1, place.end());
        return offset_of(there, strides);
      };
      const Value first = of_chunks ? place[0] << chunk_bits : place[0], chunk = 1 << chunk_bits;
      const Value key = keys.load(first), end = (first | (chunk - 1)) + 1;
      const auto slice = [&](const Value& i) { return source.load(at(order.load(i), of_source)); };
      k.require(key >= 0, formatted("{}: an index lies outside its axis", name_of(scatter)));
      if (scatter == Scatter::assigns) {
        const Value is_last = keys.load(first + 1, first + 1 < count, -1) != key;
        return k.when((key >= 0) & is_last, [&] { result.store(at(key, of_target), slice(first)); });
      }
      const Value continues = keys.load(first - 1, first > 0, -1) == key;
      const Variable sum = k.variable(k.constant(working, neutral_of(Fold::sum, working)));
      const auto add_while_in_run = [&](const Value& start, const Value& stop, Operand step, const auto& term) {
        const Variable next = k.variable(start);
        k.loop_while([&] { return keys.load(next, next < stop, -1) == key; },
                     [&] {
                       sum.set(sum + cast(term(next.get()), working));
                       next.set(next + step);
                     });
      };
      k.when((key >= 0) & (of_chunks ? continues : !continues), [&] {
        add_while_in_run(first, min(end, count), 1, slice);
        if (of_chunks) return result.store(at(place[0], of_sums), sum);
        add_while_in_run(end, count, chunk,
                         [&](const Value& i) { return chunk_sums.load(at(i >> chunk_bits, of_sums)); });
        const Value there = at(key, of_target);
        result.store(there, cast(cast(result.load(there), working) + sum, dtype));
      });
    });
    return k.finish();
  }
};

ArrayData with_axis_first(ArrayData array, std::size_t axis) {
  for (; axis > 0; --axis) {
    std::swap(array.shape[axis - 1], array.shape[axis]);
    std::swap(array.strides[axis - 1], array.strides[axis]);
  }
  return array;
}

}  // namespace

void scatter_in_order(Scatter scatter, const ArrayData& target, std::size_t axis, const ArrayData& indices,
                      const ArrayData& source) {
  if (source.span() == 0) return;
  const Gpu& gpu = target.gpu;
  const std::string_view name = name_of(scatter);
  const bool adds = scatter == Scatter::adds;
  const ArrayData to = with_axis_first(target, axis), from = with_axis_first(source, axis);
  const std::int64_t count = from.size(0);
  if (count > INT32_MAX)
    throw_usage("{}: there are {} indices, but the most is 2^31 - 1. Pass them in parts.", name, count);
  const Array keys = make_array(indices).cast(index_dtype(to.size(0)));
  const Sorted sorted = sort_rows(name, {.keep = count, .with_indices = true},
                                  as_lines(name, data_of(keys), AxisRun{0, data_of(keys).shape.size()}));

  // A chunk is about as long as the list of chunks.
  const int chunk_bits = std::max(6, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) / 2);
  Shape of_chunks = from.shape;
  of_chunks[0] = adds ? ceil_div(count, std::int64_t{1} << chunk_bits) : 0;
  const ArrayData sums = data_of(new_array(name, gpu, carried(to.dtype), of_chunks));
  const DType index = index_dtype(std::max({to.span(), from.span(), from.shape.elements()}));
  const auto launch = [&](bool sums_chunks) {
    std::vector<Scalar> scalars;
    const std::int64_t blocks =
        Items::append_arguments(scalars, gpu.target(), index, sums_chunks ? of_chunks : from.shape);
    scalars.insert(scalars.end(), {count, chunk_bits});
    for (const ArrayData* array : {&from, &sums, &to})
      for (int at = 0; at < to.rank(); ++at) scalars.emplace_back(array->size(at) > 1 ? array->stride(at) : 0);
    std::vector<Buffer> buffers = {sums_chunks ? sums.buffer : to.from_first(), from.from_first(),
                                   data_of(sorted.values).buffer, data_of(sorted.indices).buffer};
    if (adds && !sums_chunks) buffers.push_back(sums.buffer);
    const ScatterKernel spec = {scatter, to.dtype, keys.dtype(), index, to.shape.size(), sums_chunks};
    gpu.run(find_kernel(gpu, spec), blocks, Items::threads(gpu.target()), buffers, scalars);
  };
  if (of_chunks[0] > 1) launch(true);
  launch(false);
}

}  // namespace giz::tensor
