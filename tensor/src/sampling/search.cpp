#include "tensor/src/sampling/search.hpp"

#include <giz/kernel/math.hpp>

#include <bit>
#include <cfloat>
#include <cmath>

#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

using enum DType;

/// It lets every finite logit pass.
constexpr std::int32_t no_floor = -std::bit_cast<std::int32_t>(FLT_MAX);

Value as_floor(const Value& logits) {
  const Value bits = bitcast(logits, i32);
  return select(bits < 0, -(bits & INT32_MAX), bits);
}

}  // namespace

Value ChunkSummary::packed() const { return pack({bitcast(pack({top, mass, score}), u32), cast(token, u32)}); }

ChunkSummary ChunkSummary::unpacked(const Value& record) {
  const Value floats = bitcast(record, f32);
  return {extract(floats, 0), extract(floats, 1), extract(floats, 2), cast(extract(record, 3), i32)};
}

TokenSearch::TokenSearch(const LogitRow& row, Team& workgroup, int threads, Memory summaries, Value first, Value chunks)
    : k_(row.k),
      row_(row),
      workgroup_(workgroup),
      threads_(threads),
      summaries_(std::move(summaries)),
      first_(std::move(first)),
      chunks_(std::move(chunks)),
      peak_(largest_logit()) {}

// Likely tokens tend to have neighbouring numbers, so neighbouring chunks go to different subgroups.
void TokenSearch::for_each_chunk(const UseSummary& use, const std::function<void(const TokenRun&)>& visit) const {
  const int readers = chunk_readers(row_.target);
  const auto least = [&](const Value& chunk) { return readers > 1 ? subgroup_min(chunk) : chunk; };
  k_.loop(0, chunks_, threads_, [&](const Value& base) {
    const Value chunk = base + (k_.thread() & (readers - 1)) * (threads_ / readers) + k_.thread() / readers;
    const Value exists = chunk < chunks_, place = first_ + cast(chunk, first_.dtype()) * ChunkSummary::words;
    ChunkSummary summary = ChunkSummary::unpacked(summaries_.load_vector(place, ChunkSummary::words, exists, 0));
    summary.top = select(exists, summary.top, -INFINITY);
    const Value to_read = select(use(summary), chunk, chunks_);
    if (!visit) return;
    const Variable next = k_.variable(least(to_read));
    k_.loop_while([&] { return next < chunks_; },
                  [&] {
                    row_.for_each_run(next.get(), visit);
                    next.set(least(select(to_read > next, to_read, chunks_)));
                  });
  });
}

Value TokenSearch::largest_logit() const {
  const Variable largest = k_.variable(-INFINITY);
  for_each_chunk([&](const ChunkSummary& chunk) {
    largest.set(max(largest, chunk.top));
    return k_.constant(boolean, false);
  });
  return joined_over(workgroup_, largest, max);
}

// A bisection. While more than `count` chunks reach the middle, their tops alone say that it is too low.
Value TokenSearch::floor_of_likeliest(const Value& count) const {
  const Variable low = k_.variable(no_floor), high = k_.variable(as_floor(peak_));
  const auto halve = [&] {
    const Value middle = (low | high) - ((low ^ high) >> 1);
    const auto reaches = [&](const ChunkSummary& chunk) { return as_floor(chunk.top) >= middle; };
    const Variable found = k_.variable(0);
    for_each_chunk([&](const ChunkSummary& chunk) {
      found.set(found + cast(reaches(chunk), i32));
      return k_.constant(boolean, false);
    });
    found.set(joined_over(workgroup_, found, operator+));
    k_.when((found > 0) & (found <= count), [&] {
      found.set(0);
      for_each_chunk(reaches, [&](const TokenRun& run) {
        found.set(found + folded(cast(as_floor(run.logits) >= middle, i32), operator+));
      });
      found.set(joined_over(workgroup_, found, operator+));
    });
    low.set(select(found >= count, middle, low));
    high.set(select(found > count, high, select(found == count, middle, middle - 1)));
  };
  k_.loop_while([&] { return low < high; }, halve);
  return low.get();
}

Value TokenSearch::mass_from(const Value& floor) const {
  const Variable mass = k_.variable(0.0F);
  for_each_chunk(
      [&](const ChunkSummary& chunk) {
        const Value reaches = as_floor(chunk.top) >= floor;
        k_.when(reaches & (floor == no_floor),
                [&] { mass.set(mass + chunk.mass * exp(row_.below(chunk.top, peak_))); });
        return reaches & (floor != no_floor);
      },
      [&](const TokenRun& run) {
        const Value masses = select(as_floor(run.logits) >= floor, exp(row_.below(run.logits, peak_)), 0);
        mass.set(mass + folded(masses, operator+));
      });
  return joined_over(workgroup_, mass, operator+);
}

Value TokenSearch::winner_from(const Value& floor) const {
  const Leader leader(k_);
  for_each_chunk(
      [&](const ChunkSummary& chunk) {
        const Value reaches = as_floor(chunk.top) >= floor;
        const Value winner_stays = reaches & (as_floor(row_.logit(chunk.token, reaches)) >= floor);
        leader.offer(select(winner_stays, chunk.score + row_.below(chunk.top, peak_), -INFINITY), chunk.token);
        return reaches & !winner_stays;
      },
      [&](const TokenRun& run) {
        const Value scores = row_.below(run.logits, peak_) + row_.noise(run);
        leader.offer(select(as_floor(run.logits) >= floor, scores, -INFINITY), run.tokens);
      });
  return leader.of(workgroup_)[1];
}

Value TokenSearch::first_largest() const {
  const Leader leader(k_);
  for_each_chunk([&](const ChunkSummary& chunk) {
    leader.offer(chunk.top, chunk.token);
    return k_.constant(boolean, false);
  });
  return select(abs(peak_) <= FLT_MAX, leader.of(workgroup_)[1], -1);
}

// top_p needs no floor of its own. If the likelier tokens fill it without the winner, the winner is among those; that
// happens with probability 1 - top_p, and each further time with less.
Value TokenSearch::draw(const Value& top_k, const Value& top_p, const Value& min_p) const {
  const Variable token = k_.variable(-1);
  k_.when(abs(peak_) <= FLT_MAX, [&] {
    k_.barrier();  // Shows a compiler that wants proof that all threads take this branch.
    const Value is_random = row_.temperature > 0, has_top_p = is_random & (top_p < 1);
    const Variable floor = k_.variable(no_floor), nucleus = k_.variable(0.0F);
    const Variable goes_on = k_.variable(k_.constant(boolean, true));
    k_.when(is_random & (top_k > 0) & (top_k < row_.length), [&] { floor.set(floor_of_likeliest(top_k)); });
    k_.when(has_top_p, [&] { nucleus.set(top_p * mass_from(floor.get())); });
    k_.when(is_random & (min_p > 0),
            [&] { floor.set(max(floor, min(as_floor(peak_ + row_.temperature * log(min_p)), as_floor(peak_)))); });
    k_.loop_while([&] { return goes_on.get(); },
                  [&] {
                    token.set(winner_from(floor.get()));
                    goes_on.set(has_top_p);
                    k_.when(has_top_p, [&] {
                      floor.set(as_floor(row_.logit(token.get())) + 1);
                      const Value likelier = mass_from(floor.get());
                      goes_on.set((likelier > 0) & (likelier >= nucleus));
                    });
                  });
  });
  return token.get();
}

}  // namespace giz::tensor
