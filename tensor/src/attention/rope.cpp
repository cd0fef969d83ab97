// Rotary position embedding.
#include <giz/array/attention.hpp>
#include <giz/kernel/math.hpp>

#include <cmath>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tensor/src/kernels/vectors.hpp"

namespace giz {
namespace tensor {
namespace {

using enum DType;

/// The heads that share one thread's sines and cosines, which cost more than the rest.
constexpr int heads_at_once = 4;

/// An item is `width` pairs of a few heads at one position. Its place is batch, group of heads, position and pairs.
struct RopeKernel {
  DType dtype, index;
  int width;
  bool interleaved, has_positions, has_frequencies;

  auto operator<=>(const RopeKernel&) const = default;
  [[nodiscard]] std::string key() const {
    return formatted("giz.rope.{}.{}.w{}{}{}{}", name_of(dtype), name_of(index), width,
                     interleaved ? ".interleaved" : "", has_positions ? ".positions" : "",
                     has_frequencies ? ".frequencies" : "");
  }
  [[nodiscard]] Program build(const Target& target) const;
};

class RopeBody {
 public:
  RopeBody(Builder& k, const RopeKernel& spec)
      : k_(k),
        spec_(spec),
        result_(k.output(spec.dtype)),
        x_(k.input(spec.dtype)),
        heads_(k.scalar(spec.index)),
        length_(k.scalar(spec.index)),
        pairs_(k.scalar(spec.index)) {
    for (Value& stride : strides_) stride = k.scalar(spec.index);
    if (spec.has_positions) {
      positions_ = k.input(i32);
      for (Value& stride : position_strides_) stride = k.scalar(spec.index);
    }
    if (spec.has_frequencies) frequencies_ = k.input(f32);
    frequency_parameter_ = k.scalar(spec.has_frequencies ? spec.index : f32);
  }

  void rotate(const std::vector<Value>& place) const {
    const Value &batch = place[0], &step = place[2], first_head = place[1] * heads_at_once;
    const Value pair = place[3] * spec_.width, position = cast(position_of(batch, step), f32);
    const Value angles = position * frequencies_from(pair), cosines = cos(angles), sines = sin(angles);
    // A pair's two elements come from these two vectors, which lie side by side if pairs are interleaved.
    const Value low = spec_.interleaved ? pair * 2 : pair, high = spec_.interleaved ? low + spec_.width : low + pairs_;
    for (int next = 0; next < heads_at_once; ++next) {
      const Value head = first_head + next;
      k_.when(head < heads_, [&] {
        const Value from = offset_of({batch, head, step}, strides_);
        const auto [a, b] = paired({load(from, low), load(from, high)});
        const Value b_sine = b * sines, a_sine = a * sines;
        const Halves turned = unpaired({fma(a, cosines, -b_sine), fma(b, cosines, a_sine)});
        const Value to = ((batch * heads_ + head) * length_ + step) * pairs_ * 2;
        for (int half = 0; const Value& column : {low, high}) {
          const Value rounded = cast(turned[half++], spec_.dtype);
          result_.store_vector(to + column, rounded);
        }
      });
    }
  }

 private:
  using Halves = std::array<Value, 2>;

  [[nodiscard]] Value position_of(const Value& batch, const Value& step) const {
    return spec_.has_positions ? positions_.load(offset_of({batch, step}, position_strides_)) : step;
  }

  [[nodiscard]] Value frequencies_from(const Value& pair) const {
    if (spec_.has_frequencies)
      return vector_of(spec_.width, [&](int at) { return frequencies_.load((pair + at) * frequency_parameter_); });
    const Value numbers = cast(counting(k_, spec_.index, spec_.width) + pair, f32);
    return exp2(-(numbers / cast(pairs_, f32)) * frequency_parameter_);
  }

  [[nodiscard]] Value load(const Value& start, const Value& column) const {
    return cast(x_.load_vector(start + column * strides_[3], spec_.width), f32);
  }

  /// From the order in memory to the first and the second elements of the pairs, and back.
  [[nodiscard]] Halves paired(const Halves& stored) const {
    return regrouped(stored, [](int half, int at) { return 2 * at + half; });
  }
  [[nodiscard]] Halves unpaired(const Halves& pairs) const {
    return regrouped(pairs, [width = spec_.width](int half, int at) {
      const int column = half * width + at;
      return column % 2 * width + column / 2;
    });
  }
  template <class F>
  [[nodiscard]] Halves regrouped(const Halves& halves, F source) const {
    if (!spec_.interleaved) return halves;
    const Value all = pack(halves);
    const auto pick = [&](int half) {
      return vector_of(spec_.width, [&](int at) { return extract(all, source(half, at)); });
    };
    return {pick(0), pick(1)};
  }

  Builder& k_;
  RopeKernel spec_;
  Memory result_, x_, positions_, frequencies_;
  Value heads_, length_, pairs_;
  std::array<Value, 4> strides_;
  std::array<Value, 2> position_strides_;
  Value frequency_parameter_;  // The stride of the frequencies, or else log2 of the base.
};

Program RopeKernel::build(const Target& target) const {
  Builder k(key(), Items::threads(target), target);
  const Items items(k, target, index, 4);
  const RopeBody body(k, *this);
  k.await_grid();
  items.for_each([&](const std::vector<Value>& place) { body.rotate(place); });
  return k.finish();
}

void check_options(const Argument& x, const Rope& options) {
  const std::int64_t batches = x->size(0), length = x->size(2);
  if (options.positions) {
    const Argument positions("rope", "positions", *options.positions);
    positions.expect_same_device(x);
    positions.expect_dtype(i32);
    const Shape& shape = positions->shape;
    if (shape != Shape{length} && shape != Shape{1, length} && shape != Shape{batches, length})
      positions.refuse("has the shape {0}, but must have [{1}] or [{2}, {1}]: one for each step of `x`.",
                       shape.to_string(), length, batches);
  }
  if (options.frequencies) {
    const Argument frequencies("rope", "frequencies", *options.frequencies);
    frequencies.expect_same_device(x);
    frequencies.expect_dtype(f32);
    frequencies.expect_shape({x->size(3) / 2});
  } else if (!std::isfinite(options.base) || options.base <= 0) {
    throw_usage("rope: `base` is {}, but must be positive and finite. Most models use 10000 or more.", options.base);
  }
}

void rotate(const ArrayData& result, const ArrayData& x, const Rope& options) {
  const Target& target = x.gpu.target();
  const std::int64_t pairs = x.size(3) / 2;
  const int wide = target.vector_bytes > 0 ? 8 : 4;
  std::int64_t reach = std::max(result.span(), x.span());
  std::vector<Buffer> buffers = {result.buffer, x.from_first()};
  for (const std::optional<Array>* option : {&options.positions, &options.frequencies}) {
    if (!*option) continue;
    buffers.push_back(data_of(**option).from_first());
    reach = std::max(reach, data_of(**option).span());
  }
  const RopeKernel spec = {.dtype = x.dtype,
                           .index = index_dtype(reach),
                           .width = pairs % wide == 0 && lies_in_vectors(x, wide) ? wide : 1,
                           .interleaved = options.interleaved,
                           .has_positions = options.positions.has_value(),
                           .has_frequencies = options.frequencies.has_value()};

  std::vector<Scalar> scalars;
  const auto append_strides = [&](const ArrayData& array, const Shape& shape) {
    const Strides strides = broadcast_strides(array, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) scalars.emplace_back(shape[axis] > 1 ? strides[axis] : 0);
  };
  const std::int64_t blocks = Items::append_arguments(
      scalars, target, spec.index, {x.size(0), ceil_div(x.size(1), heads_at_once), x.size(2), pairs / spec.width});
  scalars.insert(scalars.end(), {x.size(1), x.size(2), pairs});
  append_strides(x, x.shape);
  if (options.positions) append_strides(data_of(*options.positions), {x.size(0), x.size(2)});
  if (options.frequencies)
    append_strides(data_of(*options.frequencies), {pairs});
  else
    scalars.emplace_back(std::log2(static_cast<double>(options.base)));
  x.gpu.run(find_kernel(x.gpu, spec), blocks, Items::threads(target), buffers, scalars);
}

}  // namespace
}  // namespace tensor

Array rope(const Array& x, const Rope& options) {
  const tensor::Argument input("rope", "x", x);
  input.expect_float();
  input.expect_rank(4);
  if (input->size(3) % 2 != 0)
    input.refuse("has heads of {} elements, but they turn in pairs. Slice it to an even number.", input->size(3));
  tensor::check_options(input, options);
  Array result = tensor::new_array("rope", input->gpu, input->dtype, input->shape);
  if (input->span() != 0) tensor::rotate(tensor::data_of(result), *input, options);
  return result;
}

}  // namespace giz
