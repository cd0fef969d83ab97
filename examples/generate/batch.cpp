#include "examples/generate/batch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace examples {
namespace {

using giz::Array;
using giz::DType;
using giz::Tensor;

/// Some of the prompts' tokens, one prompt after the other. A prompt may start in an earlier part, or end in a later.
struct PromptPart {
  /// It bounds the memory between the layers.
  static constexpr std::size_t most_tokens = 512;

  /// The number of its first prompt.
  std::int64_t first = 0;
  Ids ids = {}, positions = {};
  /// For each prompt: its length so far, and where its tokens end in the part.
  Ids lengths = {}, offsets = {0};
  /// The places of the tokens that are the last of their prompts.
  Ids ends = {};
};

std::vector<PromptPart> parts_of(std::span<const Sequence> sequences) {
  std::vector<PromptPart> parts = {{}};
  for (std::int64_t number = 0; const Sequence& sequence : sequences) {
    const Ids& prompt = sequence.prompt;
    for (std::int32_t done = 0; done < std::ssize(prompt);) {
      if (parts.back().ids.size() == PromptPart::most_tokens) parts.push_back({.first = number});
      PromptPart& part = parts.back();
      for (; done < std::ssize(prompt) && part.ids.size() < PromptPart::most_tokens; ++done) {
        part.ids.push_back(prompt[done]);
        part.positions.push_back(done);
      }
      part.lengths.push_back(done);
      part.offsets.push_back(static_cast<std::int32_t>(part.ids.size()));
    }
    parts.back().ends.push_back(parts.back().offsets.back() - 1);
    ++number;
  }
  return parts;
}

}  // namespace

BatchShape BatchShape::of(std::span<const Sequence> sequences, std::int64_t most_rows, std::int64_t cache_tokens) {
  BatchShape shape = {.rows = std::min<std::int64_t>(most_rows, std::ssize(sequences))};
  shape.page_size = shape.rows > 1 ? 16 : std::ranges::max_element(sequences, {}, &Sequence::capacity)->capacity();
  std::vector<std::int64_t> needs;
  for (const Sequence& sequence : sequences) needs.push_back(shape.pages_for(sequence));
  std::ranges::sort(needs, std::greater());
  shape.pages_in_row = needs[0];
  const std::int64_t wanted = std::reduce(needs.begin(), needs.begin() + shape.rows);
  shape.pages = std::clamp(cache_tokens / shape.page_size, needs[0], wanted);
  return shape;
}

Batch::Rows Batch::Rows::slice(std::int64_t first, std::int64_t end) const {
  const auto part = [&](const Array& all) { return all.has_value() ? all.slice({first}, {end}) : all; };
  return {part(tokens), part(lengths), part(streams), part(pages), part(seen)};
}

void Batch::Rows::assign(const Rows& source) const {
  for (Array Rows::* const array : {&Rows::tokens, &Rows::lengths, &Rows::streams, &Rows::pages, &Rows::seen})
    if ((source.*array).has_value()) (this->*array).assign(source.*array);
}

Batch::Batch(Decoder decoder, TokenChoice choice, BatchShape shape)
    : decoder_(std::move(decoder)),
      choice_(std::move(choice)),
      shape_(shape),
      gpu_(decoder_.gpu()),
      cache_(decoder_.new_cache(shape.pages, shape.page_size)),
      free_pages_(shape.pages) {
  std::iota(free_pages_.rbegin(), free_pages_.rend(), 0);
  const auto zeros = [&](const giz::Shape& sizes) { return Array::full(gpu_, DType::i32, sizes, 0); };
  rows_ = {zeros({shape.rows}), zeros({shape.rows}), zeros({shape.rows}), zeros({shape.rows, shape.pages_in_row}), {}};
  if (choice_.repetition_penalty != 1)
    rows_.seen = Array::full(gpu_, DType::boolean, {shape.rows, decoder_.vocabulary()}, false);
}

std::size_t Batch::room_for(std::span<const Sequence> sequences) const {
  std::int64_t rows = shape_.rows - size(), pages = std::ssize(free_pages_);
  std::size_t count = 0;
  for (; count < sequences.size() && rows-- > 0; ++count) {
    pages -= shape_.pages_for(sequences[count]);
    if (pages < 0) break;
  }
  return count;
}

// A sequence gets all the pages that it may need, so none ever has to give way.
Batch::Rows Batch::new_rows(std::span<const Sequence> sequences) {
  const std::int64_t count = std::ssize(sequences), vocabulary = decoder_.vocabulary();
  Ids lengths, streams, pages;
  std::vector<std::byte> seen(rows_.seen.has_value() ? count * vocabulary : 0);
  for (const Sequence& sequence : sequences) {
    if (!seen.empty())
      for (const std::int32_t id : sequence.prompt) seen[lengths.size() * vocabulary + id] = std::byte{1};
    lengths.push_back(static_cast<std::int32_t>(sequence.prompt.size()));
    streams.push_back(sequence.stream);
    const Ids& own =
        pages_of_row_.emplace_back(free_pages_.rbegin(), free_pages_.rbegin() + shape_.pages_for(sequence));
    free_pages_.resize(free_pages_.size() - own.size());
    pages.insert(pages.end(), own.begin(), own.end());
    pages.resize(lengths.size() * shape_.pages_in_row);
  }
  return {.tokens = {},
          .lengths = Tensor::from_ints(lengths).on(gpu_),
          .streams = Tensor::from_ints(streams).on(gpu_),
          .pages = Tensor::from_ints(pages).reshape({count, -1}).on(gpu_),
          .seen = seen.empty() ? Array() : Tensor(DType::boolean, {count, vocabulary}, std::move(seen)).on(gpu_)};
}

Array Batch::admit(std::span<const Sequence> sequences) {
  const Rows rows = rows_.slice(size(), size() + std::ssize(sequences));
  rows.assign(new_rows(sequences));
  const auto upload = [&](const Ids& ids) { return Tensor::from_ints(ids).on(gpu_); };
  std::vector<Array> ends;
  for (const PromptPart& part : parts_of(sequences)) {
    Pass pass = {upload(part.ids).reshape({1, -1}), upload(part.positions).reshape({1, -1}), upload(part.lengths)};
    if (shape_.rows > 1) {
      pass.pages = rows.pages.slice({part.first}, {part.first + std::ssize(part.lengths)});
      pass.query_offsets = upload(part.offsets);
    }
    const Array x = decoder_.run(pass, cache_);
    if (!part.ends.empty()) ends.push_back(giz::embedding(x, upload(part.ends)));
  }
  Array logits = decoder_.logits_of(giz::concat(ends, 0));
  choose_tokens(rows, logits);
  return logits;
}

void Batch::remove(std::int64_t row) {
  const std::int64_t last = size() - 1;
  free_pages_.insert(free_pages_.end(), pages_of_row_[row].rbegin(), pages_of_row_[row].rend());
  std::swap(pages_of_row_[row], pages_of_row_[last]);
  pages_of_row_.pop_back();
  has_removed_ = true;
  if (row != last) rows_.slice(row, row + 1).assign(rows_.slice(last, last + 1));
}

std::int64_t Batch::recorded_rows(std::int64_t sequences) const {
  return std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(sequences))), shape_.rows);
}

void Batch::prepare(std::int64_t sequences) {
  if (!steps_.contains(recorded_rows(sequences))) record(recorded_rows(sequences));
}

void Batch::step() {
  const std::int64_t count = recorded_rows(size());
  if (std::exchange(has_removed_, false) && size() < shape_.rows)
    gpu_.zero(rows_.lengths.buffer(), size(), shape_.rows - size());
  steps_.contains(count) ? gpu_.replay(steps_[count]) : record(count);
}

// Recording also runs the step once.
void Batch::record(std::int64_t count) {
  static const giz::Fused grown = giz::fuse([](Array length) { return length + length.minimum(1); });
  const Rows rows = rows_.slice(0, count);
  steps_[count] = gpu_.record([&] {
    // The host sees a token of -1 only after it has queued the next step.
    Pass pass = {rows.tokens.maximum(0).reshape({count, 1}), rows.lengths.reshape({count, 1}), grown(rows.lengths)};
    if (shape_.rows > 1) {
      pass.pages = rows.pages;
      pass.query_lengths = rows.lengths.minimum(1);
    }
    const Array logits = decoder_.logits_of(decoder_.run(pass, cache_));
    rows.lengths.assign(pass.lengths);
    choose_tokens(rows, logits);
  });
}

void Batch::choose_tokens(const Rows& rows, const Array& logits) const {
  const giz::Fused penalize = giz::fuse([penalty = choice_.repetition_penalty](Array logit, Array seen) {
    return where(seen, where(logit.less(0), logit * penalty, logit / penalty), logit);
  });
  giz::Sampling sampling = choice_.sampling;
  sampling.stream = rows.streams;
  const Array drawn = giz::sample(rows.seen.has_value() ? penalize(logits, rows.seen) : logits, rows.lengths, sampling);
  rows.tokens.assign(decoder_.split().of_first(drawn));
  if (!rows.seen.has_value()) return;
  const Array is_chosen = Array::arange(gpu_, DType::i32, decoder_.vocabulary()).equal(rows.tokens.reshape({-1, 1}));
  rows.seen.assign(rows.seen.logical_or(is_chosen));
}

}  // namespace examples
