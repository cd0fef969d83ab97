#include "tile/src/span_scales.hpp"

#include <map>
#include <numeric>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tiles {

SpanScales::SpanScales(Builder& k, const Promotion& promotion, const Tiling& tiling, const Work& work,
                       const SumLayout& layout)
    : spans_(tiling.k / Promotion::span) {
  for (const Side side : {Side::left, Side::right}) {
    const bool is_left = side == Side::left;
    const std::optional<Promotion::Scales>& scales = is_left ? promotion.left : promotion.right;
    if (!scales) continue;
    if (scales->group < 1 || scales->group % Promotion::span != 0 || !is_power_of_two(scales->shared_rows))
      throw_usage("Promotion: a `group` must be a multiple of {}, and `shared_rows` a power of two", Promotion::span);
    const Interleave interleave = is_left ? Interleave() : promotion.interleave;
    const Value first =
        work.start(side) + (is_left ? layout.part_row + layout.row : layout.part_column + layout.column);
    // Parts and interleaved runs start at multiples of this.
    const int part = is_left ? tiling.part_rows : tiling.part_columns;
    const int sharing = std::gcd(std::gcd(scales->shared_rows, part), interleave.run);

    Stream& stream = streams_.emplace_back(Stream{*scales});
    std::map<int, std::size_t> numbers;
    for (const TilePosition offset : layout.offsets) {
      const int distance = is_left ? offset.row : offset.column;
      const auto [entry, is_new] = numbers.try_emplace(distance / sharing, stream.starts.size());
      stream.of_sum.push_back(entry->second);
      if (!is_new) continue;
      const Value row = first + distance, matrices_before = work.batch * (is_left ? 0 : interleave.matrices());
      stream.starts.push_back(scales->matrix.start(matrices_before + interleave.matrix(row), interleave.place(row)));
    }
    stream.next = hold(k, stream.load(work.k_begin, spans_));
  }
}

std::vector<Value> SpanScales::Stream::load(const Value& k_index, int spans) const {
  std::vector<Value> loaded;
  for (int span = 0; span < spans; ++span) {
    const Value group = cast(cast(k_index + span * Promotion::span, DType::u32) / scales.group, DType::i32);
    for (const Value& start : starts)
      loaded.push_back(scales.matrix.memory.load(start + min(group, scales.matrix.in_row - 1)));
  }
  return loaded;
}

std::vector<Value> SpanScales::take(const Value& k_index) const {
  if (streams_.empty()) return {};
  const Stream &first = streams_.front(), &second = streams_.back();
  const std::vector<Value> firsts = values_of(first.next), seconds = values_of(second.next);
  std::vector<Value> factors;
  for (std::size_t span = 0; std::ssize(factors) < spans_; ++span) {
    std::map<std::pair<std::size_t, std::size_t>, Value> products;
    factors.push_back(vector_of(static_cast<int>(first.of_sum.size()), [&](int sum) {
      const std::size_t left = span * first.starts.size() + first.of_sum[sum];
      const std::size_t right = span * second.starts.size() + second.of_sum[sum];
      if (streams_.size() == 1) return firsts[left];
      const auto [entry, is_new] = products.try_emplace({left, right});
      if (is_new) entry->second = firsts[left] * seconds[right];
      return entry->second;
    }));
  }
  for (const Stream& stream : streams_) refill(stream.next, stream.load(k_index + spans_ * Promotion::span, spans_));
  return factors;
}

}  // namespace giz::tiles
