#include "tile/src/gemv/sliced_sums.hpp"

#include <algorithm>

#include "tile/src/support/coordinates.hpp"
#include "tile/src/support/variables.hpp"
#include "tile/src/support/vectors.hpp"
#include "tile/src/valid_tiling.hpp"

namespace giz::tiles {

SlicedSums::SlicedSums(Builder& k, const Tiling& tiling, int threads, int slices, const Work& work,
                       const Epilogue& epilogue, bool is_interleaved)
    : k_(k),
      epilogue_(epilogue),
      rows_(tiling.rows),
      columns_(tiling.columns),
      slices_(slices),
      sums_(k.shared(DType::f32, std::int64_t{slices} * rows_ * columns_)) {
  const int width = is_interleaved ? columns_ / 2 : columns_;
  expect_tiling("sliced-K", tiling, is_power_of_two(rows_) && is_power_of_two(width) && width <= threads,
                "sides that are powers of two, and a thread for each column");
  const int rows_at_once = std::min(threads / width, rows_);
  owners_ = rows_at_once * width;
  const auto [row, column] = divide(k.thread() & (owners_ - 1), width);
  const Value zero = k.constant(DType::i32, 0);
  layout_ = {.consumer = zero, .part_row = zero, .part_column = zero, .row = row, .column = column, .offsets = {}};
  for (int down = 0; down < rows_; down += rows_at_once)
    for (int across = 0; across < columns_; across += width)
      layout_.offsets.push_back({static_cast<std::int16_t>(down), static_cast<std::int16_t>(across)});
  totals_ = variables(k, static_cast<int>(layout_.offsets.size()), 0.0F);
  store_ = epilogue.begin(work, layout_);
}

void SlicedSums::put(const Value& slice, const Value& row, const Value& column, const Value& sum) const {
  const Value line = slice * rows_ + row;
  sums_.store(line * columns_ + column, sum);
}

void SlicedSums::add_up() const {
  k_.barrier();
  as_owner([&] {
    const Value first = layout_.row * columns_ + layout_.column;
    for (auto total = totals_.begin(); const auto [down, across] : layout_.offsets) {
      for (int slice = 0; slice < slices_; ++slice) {
        const Value part = sums_.load(first + ((slice * rows_ + down) * columns_ + across));
        total->set(*total + part);
      }
      ++total;
    }
  });
}

void SlicedSums::store() const {
  as_owner([&] { store_(values_of(totals_)); });
  epilogue_.end();
}

void SlicedSums::as_owner(const std::function<void()>& body) const { k_.when(k_.thread() < owners_, std::cref(body)); }

Value load_along_k(const Source& source, const Row& row, const Value& k_index, int count) {
  if (source.major() == Major::k) return source.load(row, k_index, count);
  return vector_of(count, [&](int at) { return source.load(row, k_index + at, 1); });
}

}  // namespace giz::tiles
