#include "tensor/src/sampling/row.hpp"

#include <giz/kernel/math.hpp>

#include <cmath>

#include "tensor/src/kernels/philox.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

using enum DType;

/// A chunk is four lines, and the tokens of a column take the four words of one Philox counter.
constexpr int chunk_lines = 4, chunk_columns = chunk_tokens / chunk_lines;

Team::Values leading(const Team::Values& one, const Team::Values& other) {
  const Value leads = (other[0] > one[0]) | ((other[0] == one[0]) & (other[1] < one[1]));
  return {select(leads, other[0], one[0]), select(leads, other[1], one[1])};
}

}  // namespace

Value joined_over(Team& team, const Variable& part, Value (*join)(Operand, Operand)) {
  const auto both = [&](const Team::Values& a, const Team::Values& b) { return Team::Values{join(a[0], b[0])}; };
  return team.combine({part.get()}, both)[0];
}

Leader::Leader(Builder& k) : score_(k.variable(-INFINITY)), token_(k.variable(INT32_MAX)) {}

void Leader::offer(Value scores, Value tokens) const {
  Team::Values best = {std::move(scores), std::move(tokens)};
  for (int half = best[0].elements() / 2; half > 0; half /= 2)
    best = leading({extract(best[0], 0, half), extract(best[1], 0, half)},
                   {extract(best[0], half, half), extract(best[1], half, half)});
  best = leading({score_.get(), token_.get()}, best);
  score_.set(best[0]);
  token_.set(best[1]);
}

Team::Values Leader::of(Team& team) const { return team.combine({score_.get(), token_.get()}, leading); }

void LogitRow::for_each_run(const Value& chunk, const std::function<void(const TokenRun&)>& visit) const {
  const int width = target.is_processor() ? 8 : 1, readers = chunk_readers(target);
  k.loop((k.thread() & (readers - 1)) * width, chunk_columns, readers * width, [&](const Value& column) {
    std::vector<Value> tokens, values;
    for (int line = 0; line < chunk_lines; ++line) {
      const Value first = chunk * chunk_tokens + line * chunk_columns + column;
      const Value exist = tokens.emplace_back(first + iota(k, width)) < length;
      const Value stored = logits.load_vector(start + cast(first, start.dtype()), width, exist, 0, Alignment::element);
      values.push_back(select(exist, cast(stored, f32), -INFINITY));
    }
    visit({pack(tokens), pack(values), chunk * chunk_columns + column + iota(k, width)});
  });
}

Value LogitRow::logit(const Value& token, Operand when) const {
  return cast(logits.load(start + cast(token, start.dtype()), std::move(when), 0), f32);
}

Value LogitRow::below(const Value& values, const Value& top) const {
  return select(values == top, 0.0F, select(temperature > 0, (values - top) * (1 / temperature), -INFINITY));
}

// The noise is large where the fraction is small, and there f32 holds all its 32 bits. It lies from -2.9 to 22.9.
Value LogitRow::noise(const TokenRun& run) const {
  const auto repeated = [&](const Value& word) { return splat(cast(word, u32), run.groups.elements()); };
  const std::array<Value, 4> words = philox({cast(run.groups, u32), repeated(stream), repeated(counter),
                                             repeated(k.constant(u32, static_cast<int>(Distribution::gumbel)))},
                                            seed);
  const Value fraction = min((cast(pack(words), f32) + 0.5) * 0x1p-32, 1 - 0x1p-24);
  return -log(-log1p(-fraction));
}

}  // namespace giz::tensor
