// sample, against filters that sort on the host.
#include <giz/array/sampling.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

using enum DType;

struct Filters {
  double temperature = 1;
  int top_k = 0;
  double top_p = 1, min_p = 0;
};

/// A token that the filters drop has 0.
std::vector<double> probabilities_of(const std::vector<double>& logits, const Filters& filters) {
  std::vector<double> sorted = logits;
  std::ranges::sort(sorted, std::greater());
  const auto weight = [&](double logit) { return std::exp((logit - sorted[0]) / filters.temperature); };
  const auto total_from = [&](double floor) {
    return std::accumulate(sorted.begin(), sorted.end(), 0.0,
                           [&](double sum, double logit) { return logit < floor ? sum : sum + weight(logit); });
  };
  double floor = filters.top_k > 0 && filters.top_k < std::ssize(sorted) ? sorted[filters.top_k - 1] : sorted.back();
  std::size_t last = 0;
  for (double left = filters.top_p * total_from(floor) - 1; left > 0 && last + 1 < sorted.size();)
    left -= weight(sorted[++last]);
  floor = std::max({floor, sorted[last], sorted[0] + filters.temperature * std::log(filters.min_p)});
  const double total = total_from(floor);
  std::vector<double> probabilities = logits;
  for (double& logit : probabilities) logit = logit < floor ? 0 : weight(logit) / total;
  return probabilities;
}

Sampling options_of(const Filters& filters) {
  return {.temperature = filters.temperature, .top_k = filters.top_k, .top_p = filters.top_p, .min_p = filters.min_p};
}

constexpr Filters mixed_filters[] = {{.temperature = 5, .top_k = 2},
                                     {.temperature = 0.7, .top_p = 0.3},
                                     {.temperature = 3, .min_p = 0.8},
                                     {.temperature = 2, .top_k = 40, .top_p = 0.2, .min_p = 0.05},
                                     {.temperature = 9, .top_k = 300, .top_p = 0.99},
                                     {.top_k = 1 << 20, .top_p = 0}};

/// A token's noise is its own, so a filter must give what masking its tokens by hand does. Each row has other filters.
void filters_as_masks(Trial& trial, DType dtype, std::int64_t rows, std::int64_t length) {
  const Gpu& gpu = trial.gpu();
  const TrackedView logits = tracked_uniform(trial, dtype, {rows, length + 3}, 6).slice({0, 1}, {rows, length + 1});
  const Data elements = logits.elements();
  std::vector<double> masked, settings;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Filters& filters = mixed_filters[row % std::ssize(mixed_filters)];
    const std::vector<double> own = elements.slice(row * length, length).numbers(),
                              kept = probabilities_of(own, filters);
    for (std::int64_t token = 0; token < length; ++token) masked.push_back(kept[token] > 0 ? own[token] : -HUGE_VAL);
    settings.insert(settings.end(), {filters.temperature, 1.0 * filters.top_k, filters.top_p, filters.min_p});
  }
  const std::vector<Array> columns = to_array(gpu, Data::of(f32, settings), {rows, 4}).transpose().split(4, 0);
  const auto column = [&](int at) { return columns[at].reshape({rows}); };
  const Array counters = Array::arange(gpu, i32, rows) * 3;
  const Tensor got = sample(logits.array(), counters,
                            {column(0), column(1).cast(i32), column(2), column(3), 5, Array::arange(gpu, i32, rows)})
                         .to_tensor();
  const Array by_hand = to_array(gpu, Data::of(dtype, masked), {rows, length});
  trial.expect_bits("the tokens", got, sample(by_hand, counters, {.temperature = column(0), .seed = 5}).to_tensor());

  Sampling alone = options_of(mixed_filters[3]);
  alone.seed = 5;
  alone.stream = 3;
  trial.expect_bits("a row alone", sample(logits.array().slice({3}, {4}), 9, alone).to_tensor(), Data(got).slice(3, 1));
}

void frequencies(Trial& trial) {
  constexpr std::int64_t draws = 4000, length = 600;
  std::vector<double> logits(length, -HUGE_VAL);
  for (int at = 0; at < 12; ++at)
    logits[at * 64 % 599] = -0.375 * (at < 6 ? at : at - 1);  // Two tie, and some share a counter.
  const Array rows = to_array(trial.gpu(), Data::of(f32, logits)).broadcast_to({draws, length});
  for (const Filters& filters : {Filters{}, Filters{.temperature = 2, .top_k = 6}, Filters{.top_k = 4, .top_p = 0.8},
                                 Filters{.temperature = 0.5, .top_p = 0.9, .min_p = 0.1}}) {
    Sampling options = options_of(filters);
    // Either the streams differ or the counters do.
    if (filters.top_k > 0) options.stream = 0;
    const Term counter = filters.top_k > 0 ? Term(Array::arange(trial.gpu(), i32, draws)) : Term(0);
    const std::vector<std::int64_t> tokens = sample(rows, counter, options).to_tensor().ints();
    const std::vector<double> want = probabilities_of(logits, filters);
    for (std::int64_t token = 0; token < length; ++token) {
      const auto count = static_cast<double>(std::ranges::count(tokens, token));
      const double mean = draws * want[token];
      trial.expect(std::abs(count - mean) <= 4.5 * std::sqrt(mean),
                   formatted("token {} comes about {:.0f} times, not {}", token, mean, count));
    }
  }
}

void odd_rows(Trial& trial) {
  constexpr double inf = HUGE_VAL, nan = NAN;
  constexpr std::int64_t rows = 6, length = 300;
  std::vector<double> logits(rows * length, -inf);
  const auto put = [&](std::int64_t row, std::int64_t token, double logit) { logits[row * length + token] = logit; };
  put(0, 299, -3e38);
  for (const std::int64_t row : {1, 2, 3, 4}) put(row, 70, 1);
  put(1, 280, nan);
  put(2, 3, inf);
  put(3, 290, 3e38);
  put(4, 0, -200);
  const Array x = to_array(trial.gpu(), Data::of(f32, logits), {2, 3, length});
  for (const Filters& filters : {Filters{.temperature = 0}, Filters{.top_k = 9, .top_p = 0.999, .min_p = 1e-30}})
    trial.expect_close("the tokens", sample(x, 0, options_of(filters)).to_tensor(), {299, -1, -1, 290, 70, -1}, {});
  const Array ties = to_array(trial.gpu(), trial.random().integers(f32, 2 * length, -30, 30), {length, 2}).transpose();
  for (const Term& zero : {Term(0), Term(Array::full(trial.gpu(), f32, {2}, 0))})
    trial.expect_bits("the first largest", sample(ties, 0, {.temperature = zero}).to_tensor(),
                      ties.argmax(1).to_tensor());
  trial.expect(sample(x.slice({0}, {0}), 0).shape() == Shape{0, 3}, "no rows give no tokens");
}

void replayed_draws(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Array logits = Array::full(gpu, f32, {1000}, 0), counter = Array::full(gpu, i32, {}, 0);
  Array token;
  const Recording step = gpu.record([&] {
    token = sample(logits, counter, {.seed = 1});
    counter.assign(counter + 1);
  });
  const Tensor first = token.to_tensor();
  gpu.replay(step);
  trial.expect_bits("the replay", token.to_tensor(), sample(logits, 1, {.seed = 1}).to_tensor());
  trial.expect(token.to_tensor().ints() != first.ints(), "a new counter gives a new draw");
  trial.expect(sample(logits, 0, {.seed = (1ULL << 32) + 1}).to_tensor().ints() != first.ints(), "and so does a seed");
}

void bad_settings(Trial& trial) {
  const Array logits = Array::full(trial.gpu(), f32, {2, 5}, 0), two = Array::full(trial.gpu(), f32, {2}, 2);
  const auto expect = [&](GpuError::Kind kind, std::string_view text, const Sampling& options) {
    trial.expect_error(kind, text, [&] { static_cast<void>(sample(logits, 0, options).to_tensor()); });
  };
  expect(GpuError::Kind::usage, "`temperature` is -1", {.temperature = -1});
  expect(GpuError::Kind::usage, "`top_k` is 0.5", {.top_k = 0.5});
  expect(GpuError::Kind::usage, "`top_p`", {.top_p = logits});
  expect(GpuError::Kind::fault, "`temperature`", {.temperature = -two});
  expect(GpuError::Kind::fault, "`min_p`", {.min_p = two});
}

/// The logits have a language model's spread.
void sampling_speed(Trial& trial, std::int64_t rows) {
  constexpr std::int64_t length = 151936;
  const Array logits = Array::normal(trial.gpu(), f32, {rows, length}, 1) * 3;
  trial.expect_bits("the likeliest", sample(logits, 0, {.top_k = 1}).to_tensor(), logits.argmax(1).to_tensor());
  const std::pair<const char*, Filters> kinds[] = {{"greedy", {.temperature = 0}},
                                                   {"unfiltered", {}},
                                                   {"top_p", {.top_p = 0.9}},
                                                   {"min_p", {.min_p = 0.05}},
                                                   {"top_k and top_p", {.top_k = 50, .top_p = 0.9}}};
  for (int counter = 0; const auto& [label, filters] : kinds)
    trial.measure({.work = [&, options = options_of(filters)] { sample(logits, ++counter, options).dispose(); },
                   .bytes = 4.0 * length * static_cast<double>(rows),
                   .label = label});
}

}  // namespace

void add_sampling_cases(Suite& suite) {
  suite.add("sample/filters/f32/6x700", Level::full, [](Trial& trial) { filters_as_masks(trial, f32, 6, 700); });
  suite.add("sample/filters/bf16/6x2100", Level::quick, [](Trial& trial) { filters_as_masks(trial, bf16, 6, 2100); });
  suite.add("sample/filters/f16/300x50", Level::full, [](Trial& trial) { filters_as_masks(trial, f16, 300, 50); });
  suite.add("sample/filters/f32/6x151936", Level::full, [](Trial& trial) { filters_as_masks(trial, f32, 6, 151936); });
  suite.add("sample/frequencies", Level::full, frequencies);
  suite.add("sample/odd_rows", Level::quick, odd_rows);
  suite.add("sample/replayed", Level::quick, replayed_draws);
  suite.add("sample/bad_settings", Level::quick, bad_settings);
  for (const std::int64_t rows : {1, 128})
    suite.add(formatted("sample/speed/{}x151936", rows), Level::bench,
              [rows](Trial& trial) { sampling_speed(trial, rows); });
}

}  // namespace giz::conformance
