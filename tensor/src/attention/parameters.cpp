#include "tensor/src/attention/parameters.hpp"

#include "codegen/src/support/integers.hpp"
#include "tensor/src/attention/problem.hpp"
#include "tensor/src/kernels/parameter_list.hpp"

namespace giz::tensor::attention {
namespace {

using enum DType;

using ArrayField = Array Problem::*;
using Count = std::function<std::int64_t(const Call&)>;

class Declarer {
 public:
  Declarer(const Parameters& p, ParameterList<Call>& list) : p_(p), k_(p.k), list_(list) {}

  template <class T>
  [[nodiscard]] Value number(DType dtype, T Problem::* field) const {
    return list_.scalar(k_, dtype, [field](const Call& call) { return call.problem.*field; });
  }
  [[nodiscard]] Value size(std::int64_t Sizes::* field) const {
    return list_.scalar(k_, i32, [field](const Call& call) { return call.problem.sizes.*field; });
  }
  [[nodiscard]] Value size(ArrayField field, int axis) const {
    return list_.scalar(k_, i32, [=](const Call& call) { return data_of(call.problem.*field).size(axis); });
  }
  /// An axis of size 1 may have any stride, which would misalign the copies that are switched off.
  [[nodiscard]] Value stride(ArrayField field, int axis) const {
    return list_.scalar(k_, i64, [=](const Call& call) {
      const ArrayData& array = data_of(call.problem.*field);
      return array.size(axis) > 1 ? array.stride(axis) : 0;
    });
  }
  [[nodiscard]] Memory input(DType dtype, ArrayField field) const {
    return list_.input(k_, dtype, [field](const Call& call) { return data_of(call.problem.*field).from_first(); });
  }
  [[nodiscard]] Memory bits(DType dtype, ArrayField field) const {
    return list_.input(k_, dtype,
                       [=](const Call& call) { return data_of(call.problem.*field).from_first().untyped(); });
  }

  [[nodiscard]] Divisor divisor(const Count& count) const { return list_.divisor(k_, count); }

  [[nodiscard]] tiles::Heads heads(const Memory& memory, ArrayField field) const {
    return {memory, stride(field, 0), stride(field, 1), stride(field, 2), size(field, 3)};
  }
  [[nodiscard]] Parameters::PerHead per_head(DType dtype, ArrayField field) const {
    return {input(dtype, field), stride(field, 0)};
  }

  [[nodiscard]] tiles::Sequences sequences(const Value& batches, Extent extent, ArrayField field,
                                           std::int64_t Sizes::* capacity, const std::string& kind) const {
    tiles::Sequences sequences = {batches, size(capacity)};
    if (extent == Extent::lengths) {
      sequences.lengths = input(i32, field);
      sequences.fault = "sdpa: one of `" + kind + "_lengths` is negative, or longer than its axis";
    } else if (extent == Extent::offsets) {
      sequences.offsets = input(i32, field);
      sequences.fault = "sdpa: `" + kind + "_offsets` do not rise from 0, or go past the end of their axis";
    }
    return sequences;
  }

  [[nodiscard]] tiles::KeyLayout layout() const {
    const Variant& variant = p_.variant;
    tiles::KeyLayout layout = {heads(input(variant.cache_dtype, &Problem::k), &Problem::k),
                               heads(input(variant.cache_dtype, &Problem::v), &Problem::v),
                               sequences(p_.queries.count, variant.keys, &Problem::key_extents, &Sizes::keys, "key")};
    if (variant.page_run > 0) {
      layout.pages = {input(i32, &Problem::pages), stride(&Problem::pages, 0), size(&Problem::k, 2),
                      size(&Problem::k, 0), "sdpa: one of `pages` is negative, or past the last page of `k`"};
    }
    return layout;
  }

  [[nodiscard]] tiles::PackedMask mask(int at, bool has_bits) const {
    const auto field = [&](std::int64_t PackedArray::* which) {
      return list_.scalar(k_, i64, [=](const Call& call) { return call.problem.masks[at].*which; });
    };
    tiles::PackedMask mask = {
        list_.input(k_, u32, [at](const Call& call) { return data_of(call.problem.masks[at].words).buffer; }),
        field(&PackedArray::batch_stride), field(&PackedArray::head_stride), field(&PackedArray::cell_pitch)};
    if (has_bits) mask.bits = {field(&PackedArray::first_bit), field(&PackedArray::bit_pitch)};
    return mask;
  }

  [[nodiscard]] tiles::Visibility visibility() const {
    tiles::Visibility visibility = {number(boolean, &Problem::causal)};
    if (p_.variant.has_window) visibility.window = number(i32, &Problem::window);
    for (int at = 0; at < p_.variant.bit_masks; ++at) visibility.masks.push_back(mask(at, true));
    if (p_.variant.bias_has_cells) visibility.masks.push_back(mask(p_.variant.bit_masks, false));
    return visibility;
  }

  [[nodiscard]] tiles::ScoreMod score() const {
    const Variant& variant = p_.variant;
    tiles::ScoreMod score = {
        .scale = number(f32, &Problem::scale), .fast = variant.fast, .defers = variant.defers_scale};
    if (variant.has_soft_cap) {
      score.soft_cap = {number(f32, &Problem::soft_cap),
                        list_.scalar(k_, f32, [](const Call& call) { return 1 / call.problem.soft_cap; })};
    }
    if (variant.score == nullptr) return score;
    const IndexCode code(k_, list_, *variant.score, 1,
                         [](const Call& call) -> const IndexFunction& { return call.problem.score; });
    score.function = [code](const Value& scores, const tiles::ScorePlace& place) {
      return code.evaluate({scores, place.batch, place.head, place.query, place.key});
    };
    return score;
  }

 private:
  const Parameters& p_;
  Builder& k_;
  ParameterList<Call>& list_;
};

std::int64_t slots_of(const Call& call, const Tiling& tiling) {
  return count_slots(call.problem.variant, call.problem.sizes, tiling);
}

/// The place of a run's first tile, digit by digit.
std::int64_t start_digit(const Call& call, const Tiling& tiling, std::size_t digit) {
  if (call.first_tile == 0) return 0;
  const std::int64_t bases[] = {call.splits, slots_of(call, tiling), call.problem.sizes.key_heads, INT64_MAX};
  std::int64_t rest = call.first_tile;
  for (std::size_t lower = 0; lower < digit; ++lower) rest /= bases[lower];
  return rest % bases[digit];
}

/// Under causality a section has two tiles or more for each workgroup.
std::int64_t heads_in_section(const Call& call, const Tiling& tiling) {
  return call.problem.causal ? ceil_div(2 * call.blocks, slots_of(call, tiling)) : 1;
}

}  // namespace

std::int64_t count_slots(const Variant& variant, const Sizes& sizes, const Tiling& tiling) {
  const std::int64_t rows = tiling.is_persistent() ? sizes.queries : sizes.queries * sizes.group();
  return (variant.is_ragged() ? rows / tiling.rows + sizes.batches : ceil_div(rows, tiling.rows)) * tiling.column_parts;
}

std::int64_t count_tiles(const Variant& variant, const Sizes& sizes, const Tiling& tiling) {
  const std::int64_t heads = tiling.is_persistent() ? sizes.heads : sizes.key_heads;
  return (variant.is_ragged() ? 1 : sizes.batches) * heads * count_slots(variant, sizes, tiling);
}

Value Parameters::PerHead::at(const Value& head) const { return cast(memory.load(cast(head, i64) * stride), f32); }

Parameters::Parameters(Builder& builder, const Target& device, const Variant& of_kernel, const Tiling& cuts,
                       ParameterList<Call>& list)
    : k(builder), target(device), variant(of_kernel), tiling(cuts) {
  const Declarer declare(*this, list);
  heads = declare.divisor([](const Call& call) { return call.problem.sizes.heads; });
  key_heads = declare.divisor([](const Call& call) { return call.problem.sizes.key_heads; });
  group = declare.divisor([](const Call& call) { return call.problem.sizes.group(); });
  slots = declare.divisor([cuts](const Call& call) { return slots_of(call, cuts); });
  const auto result = [](const Call& call) { return data_of(call.problem.output).buffer; };
  output = declare.heads(list.output(k, variant.dtype, result), &Problem::output);
  q = declare.heads(declare.input(variant.dtype, &Problem::q), &Problem::q);
  const Value batches = declare.size(&Sizes::batches);
  queries = declare.sequences(batches, variant.queries, &Problem::query_extents, &Sizes::queries, "query");

  layout = declare.layout();
  if (is_float8(variant.cache_dtype) && variant.fast && !target.matrix_units.empty())
    raw_cache = {declare.bits(variant.dtype, &Problem::k), declare.bits(variant.dtype, &Problem::v)};
  visibility = declare.visibility();
  score = declare.score();
  if (variant.has_bias) {
    bias = declare.heads(declare.input(variant.dtype, &Problem::bias), &Problem::bias);
    bias_key_stride = declare.stride(&Problem::bias, 3);
  }
  if (variant.sink_dtype) sinks = declare.per_head(*variant.sink_dtype, &Problem::sinks);
  if (variant.has_key_scales) key_scales = declare.per_head(f32, &Problem::key_scales);
  if (variant.has_value_scales) value_scales = declare.per_head(f32, &Problem::value_scales);

  if (tiling.is_persistent()) {
    section_tiles =
        declare.divisor([cuts](const Call& call) { return heads_in_section(call, cuts) * slots_of(call, cuts); });
    section_heads = list.scalar(k, i32, [cuts](const Call& call) { return heads_in_section(call, cuts); });
    return;
  }
  records = list.output(k, f32, [](const Call& call) { return call.records; });
  splits = declare.divisor([](const Call& call) { return call.splits; });
  for (std::size_t digit = 0; digit < start.size(); ++digit)
    start[digit] = list.scalar(k, i32, [=](const Call& call) { return start_digit(call, cuts, digit); });
}

}  // namespace giz::tensor::attention
