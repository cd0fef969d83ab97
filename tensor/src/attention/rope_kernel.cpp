// Rotary position embedding, alone or together with the writes to a cache of keys and values.
#include "tensor/src/attention/rope_kernel.hpp"

#include <giz/kernel/math.hpp>
#include <giz/tile/key_layout.hpp>

#include <cmath>

#include "codegen/src/support/text.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/items.hpp"
#include "tensor/src/kernels/parameter_list.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

/// An item is `width` pairs of `heads` heads at one position, which share their sines and cosines. Its place is batch,
/// group of heads, position and pairs.
struct RopeKernel {
  DType dtype, index;
  int width, heads;
  bool interleaved, is_partial, has_positions, has_frequencies;
  /// That of the caches, if there are any.
  std::optional<DType> cache_dtype;
  Extent steps;
  bool has_pages, has_key_scales, has_value_scales;

  auto operator<=>(const RopeKernel&) const = default;
  [[nodiscard]] std::string key() const {
    std::string text = formatted("giz.rope.{}.{}.w{}h{}", name_of(dtype), name_of(index), width, heads);
    const auto add = [&](bool holds, std::string_view word) {
      if (holds) append_formatted(text, ".{}", word);
    };
    add(interleaved, "interleaved");
    add(is_partial, "partial");
    add(has_positions, "positions");
    add(has_frequencies, "frequencies");
    if (cache_dtype) add(true, formatted("caches_{}", name_of(*cache_dtype)));
    add(steps != Extent::whole, steps == Extent::offsets ? "offsets" : "lengths");
    add(has_pages, "pages");
    add(has_key_scales, "key_scales");
    add(has_value_scales, "value_scales");
    return text;
  }
  [[nodiscard]] Program build(const Target& target) const;
};

class RopeBody {
 public:
  RopeBody(Builder& k, const RopeKernel& spec)
      : k_(k),
        spec_(spec),
        heads_(k.scalar(spec.index)),
        pairs_(k.scalar(spec.index)),
        other_pairs_(k.scalar(spec.index)) {
    x_ = with_strides(k.input(spec.dtype));
    result_ = with_strides(k.output(spec.dtype));
    if (spec.cache_dtype) declare_caches();
    if (spec.has_positions) {
      positions_ = k.input(i32);
      for (Value& stride : position_strides_) stride = k.scalar(spec.index);
    }
    if (spec.has_frequencies) frequencies_ = k.input(f32);
    frequency_parameter_ = k.scalar(spec.has_frequencies ? spec.index : f32);
  }

  void rotate(const std::vector<Value>& place) const {
    const Value &batch = place[0], &step = place[2], first_head = place[1] * spec_.heads, pair = place[3] * spec_.width;
    // A pair's two elements come from these two vectors, which lie side by side if pairs are interleaved. What does not
    // turn is copied in pairs too.
    const Value turns = pair < pairs_;
    const Value low = spec_.interleaved ? pair * 2 : spec_.is_partial ? select(turns, pair, pair + pairs_) : pair;
    const Value half = spec_.is_partial ? select(turns, pairs_, other_pairs_) : pairs_;
    const Halves columns = {low, spec_.interleaved ? low + spec_.width : low + half};

    // All loads come first, so that they wait for memory together.
    const Value position = position_of(batch, step);
    const Value frequencies = frequencies_from(spec_.is_partial ? select(turns, pair, 0) : pair);
    std::vector<Halves> heads;
    heads.reserve(static_cast<std::size_t>(spec_.heads));
    for (int next = 0; next < spec_.heads; ++next)
      heads.push_back(load({batch, min(first_head + next, heads_ - 1), step}, columns));
    const tiles::KeyPlace slot = spec_.cache_dtype ? find_slot(batch, step, position) : tiles::KeyPlace{};

    const Value angles = cast(position, f32) * frequencies, cosines = cos(angles), sines = sin(angles);
    for (int next = 0; const Halves& given : heads) {
      const auto [a, b] = paired({cast(given[0], f32), cast(given[1], f32)});
      const Value b_sine = b * sines, a_sine = a * sines, head = first_head + next++;
      Halves turned = unpaired({fma(a, cosines, -b_sine), fma(b, cosines, a_sine)});
      for (std::size_t at = 0; Value & own : turned)
        own = spec_.is_partial ? select(turns, cast(own, spec_.dtype), given[at++]) : cast(own, spec_.dtype);
      if (!spec_.cache_dtype) {
        store(result_, {batch, head, step}, columns, turned, head < heads_);
        continue;
      }
      const Value first_value = heads_ - cached_heads_, first_key = first_value - cached_heads_;
      store(result_, {batch, head, step}, columns, turned, head < first_key);
      store_in(keys_, slot, head - first_key, columns, turned);
      store_in(values_, slot, head - first_value, columns, given);
    }
  }

 private:
  using Halves = std::array<Value, 2>;
  /// Batch, head and step.
  using Row = std::array<Value, 3>;

  struct Strided {
    Memory memory;
    std::array<Value, 4> strides;

    [[nodiscard]] Value index(const Row& row, const Value& column) const {
      const Value start = offset_of(row, strides);
      return start + column * strides[3];
    }
  };

  struct Cache {
    Strided heads;
    std::optional<Memory> scales = {};
    Value scale_stride = {};
  };

  void declare_caches() {
    keys_ = {with_strides(k_.output(*spec_.cache_dtype))};
    values_ = {with_strides(k_.output(*spec_.cache_dtype))};
    cached_heads_ = k_.scalar(spec_.index);
    capacity_ = k_.scalar(u32);
    if (spec_.steps != Extent::whole) {
      steps_ = {k_.scalar(i32),
                k_.scalar(i32),
                {},
                {},
                "rope_into_cache: `query_lengths` or `query_offsets` are out of range"};
      (spec_.steps == Extent::offsets ? steps_.offsets : steps_.lengths) = k_.input(i32);
    }
    if (spec_.has_pages) {
      pages_ = {k_.input(i32), k_.scalar(i64), k_.scalar(i32), k_.scalar(i32),
                "rope_into_cache: one of `pages` is negative, or past the last page of `keys`"};
    }
    for (const auto& [cache, has_scales] :
         {std::pair(&keys_, spec_.has_key_scales), std::pair(&values_, spec_.has_value_scales)}) {
      if (!has_scales) continue;
      cache->scales = k_.input(f32);
      cache->scale_stride = k_.scalar(spec_.index);
    }
  }

  /// Where a step's key and value go.
  [[nodiscard]] tiles::KeyPlace find_slot(const Value& batch, const Value& step, const Value& position) const {
    Value own_batch = batch, counts = k_.constant(boolean, true);
    if (spec_.steps != Extent::whole) {
      const auto offset = [](const Value& /*batch*/, const Value& first) { return first; };
      own_batch = steps_.offsets ? steps_.find(k_, cast(step, i32), offset) : cast(batch, i32);
      const tiles::Sequence sequence = steps_.of(k_, own_batch);
      counts = cast(step, i32) - sequence.first < sequence.length;
    }
    const Value fits = cast(position, u32) < capacity_;
    k_.require(fits || !counts, "rope_into_cache: one of `positions` is negative, or past the end of the cache");
    if (!pages_) return {own_batch, position, fits && counts};
    return pages_->locate(k_, own_batch, cast(position, i32), fits && counts);
  }

  void store_in(const Cache& cache, const tiles::KeyPlace& slot, const Value& head, const Halves& columns,
                Halves halves) const {
    const Value is_own = slot.present && head >= 0 && head < cached_heads_;
    for (Value& half : halves) {
      if (cache.scales) half = cast(half, f32) / cache.scales->load(head * cache.scale_stride, is_own, 1);
      half = cast(half, *spec_.cache_dtype);
    }
    store(cache.heads, {cast(slot.outer, spec_.index), head, cast(slot.position, spec_.index)}, columns, halves,
          is_own);
  }

  [[nodiscard]] Strided with_strides(const Memory& memory) const {
    Strided array = {memory, {}};
    for (Value& stride : array.strides) stride = k_.scalar(spec_.index);
    return array;
  }

  [[nodiscard]] Value position_of(const Value& batch, const Value& step) const {
    return spec_.has_positions ? positions_.load(offset_of({batch, step}, position_strides_)) : step;
  }

  [[nodiscard]] Value frequencies_from(const Value& pair) const {
    if (spec_.has_frequencies)
      return vector_of(spec_.width, [&](int at) { return frequencies_.load((pair + at) * frequency_parameter_); });
    const Value numbers = cast(iota(k_, spec_.width, spec_.index) + pair, f32);
    return exp2(-(numbers / cast(pairs_, f32)) * frequency_parameter_);
  }

  [[nodiscard]] Halves load(const Row& row, const Halves& columns) const {
    const auto from = [&](const Value& column) { return x_.memory.load_vector(x_.index(row, column), spec_.width); };
    return {from(columns[0]), from(columns[1])};
  }

  static void store(const Strided& array, const Row& row, const Halves& columns, const Halves& halves,
                    const Value& mask) {
    for (std::size_t half = 0; half < 2; ++half)
      array.memory.store_vector(array.index(row, columns[half]), halves[half], mask);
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
  Value heads_, pairs_, other_pairs_, cached_heads_, capacity_;
  Strided x_, result_;
  Cache keys_, values_;
  tiles::Sequences steps_;
  std::optional<tiles::PageTable> pages_;
  Memory positions_, frequencies_;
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

RopeKernel choose_rope_kernel(const Rotation& rotation, std::int64_t pairs) {
  const Rope& options = rotation.options;
  const ArrayData& x = data_of(rotation.x);
  const Target& target = x.gpu.target();
  // Until a GPU is full, it is quickest with a thread for each pair.
  const bool shares_angles = target.is_processor() || x.shape.elements() > 65536;
  const int wide = target.is_processor() ? 8 : 4;
  bool in_vectors = shares_angles && pairs % wide == 0 && x.size(3) / 2 % wide == 0;
  std::int64_t reach = x.shape.elements();
  for (const Array* array : {&rotation.x, &rotation.result, &rotation.keys, &rotation.values}) {
    if (!array->has_value()) continue;
    in_vectors = in_vectors && lies_in_vectors(data_of(*array), wide);
    reach = std::max(reach, data_of(*array).span());
  }
  for (const std::optional<Array>* array :
       {&options.positions, &options.frequencies, &options.key_scales, &options.value_scales})
    if (*array) reach = std::max(reach, data_of(**array).span());
  return {.dtype = x.dtype,
          .index = index_dtype(reach),
          .width = in_vectors ? wide : 1,
          .heads = shares_angles ? 4 : 1,
          .interleaved = options.interleaved,
          .is_partial = 2 * pairs < x.size(3),
          .has_positions = options.positions.has_value(),
          .has_frequencies = options.frequencies.has_value(),
          .cache_dtype = rotation.keys.has_value() ? std::optional(data_of(rotation.keys).dtype) : std::nullopt,
          .steps = rotation.steps.kind,
          .has_pages = rotation.pages.has_value(),
          .has_key_scales = rotation.key_scales.has_value(),
          .has_value_scales = rotation.value_scales.has_value()};
}

/// Appends an array, and its strides as it broadcasts to `shape`.
void append_array(Arguments& arguments, const Array& array, const Shape& shape) {
  arguments.buffers.push_back(data_of(array).from_first());
  const Strides strides = broadcast_strides(data_of(array), shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    arguments.scalars.emplace_back(shape[axis] > 1 ? strides[axis] : 0);
}

void append_caches(Arguments& arguments, const Rotation& rotation) {
  auto& [buffers, scalars] = arguments;
  const Shape& shape = data_of(rotation.keys).shape;
  const ArrayData* pages = rotation.pages.has_value() ? &data_of(rotation.pages) : nullptr;
  for (const Array* cache : {&rotation.keys, &rotation.values}) append_array(arguments, *cache, shape);
  // As a u32, a negative position is 2^31 or more.
  scalars.insert(scalars.end(),
                 {shape[1], std::min(shape[2] * (pages != nullptr ? pages->size(1) : 1), std::int64_t{1} << 31)});
  if (rotation.steps.kind != Extent::whole) {
    buffers.push_back(data_of(rotation.steps.numbers).from_first());
    scalars.insert(scalars.end(), {rotation.steps.batches, data_of(rotation.x).size(2)});
  }
  if (pages != nullptr) {
    buffers.push_back(pages->from_first());
    scalars.insert(scalars.end(), {pages->stride(0), shape[2], shape[0]});
  }
  for (const Array* scales : {&rotation.key_scales, &rotation.value_scales})
    if (scales->has_value()) append_array(arguments, *scales, {shape[1]});
}

}  // namespace

void run_rope(const Rotation& rotation) {
  const Rope& options = rotation.options;
  const ArrayData& x = data_of(rotation.x);
  const Target& target = x.gpu.target();
  const std::int64_t all_pairs = x.size(3) / 2, pairs = options.dimensions.value_or(x.size(3)) / 2;
  const RopeKernel spec = choose_rope_kernel(rotation, pairs);

  Arguments arguments;
  std::vector<Scalar>& scalars = arguments.scalars;
  const std::int64_t blocks = Items::append_arguments(
      scalars, target, spec.index, {x.size(0), ceil_div(x.size(1), spec.heads), x.size(2), all_pairs / spec.width});
  scalars.insert(scalars.end(), {x.size(1), pairs, all_pairs - pairs});
  for (const Array* array : {&rotation.x, &rotation.result}) append_array(arguments, *array, data_of(*array).shape);
  if (spec.cache_dtype) append_caches(arguments, rotation);
  if (options.positions) append_array(arguments, *options.positions, {x.size(0), x.size(2)});
  if (options.frequencies)
    append_array(arguments, *options.frequencies, {pairs});
  else
    scalars.emplace_back(std::log2(static_cast<double>(options.base)));
  x.gpu.run(find_kernel(x.gpu, spec), blocks, Items::threads(target), arguments.buffers, scalars);
}

}  // namespace giz::tensor::attention
