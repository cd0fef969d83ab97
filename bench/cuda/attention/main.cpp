// Checks and times the attention of each name that bench/cuda/attention_shapes.py can draw. Each line that it prints is
// a name, the bytes of keys and values that it reads, and its seconds. A last one has a copy's bytes in a second.
#include <giz/array.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <sstream>

#include "codegen/src/support/fail.hpp"
#include "codegen/src/support/integers.hpp"
#include "conformance/src/harness/limits.hpp"
#include "conformance/src/harness/timing.hpp"
#include "conformance/src/reference/attention.hpp"

namespace giz::bench {
namespace {

using enum DType;

constexpr std::int64_t page_size = 16;
constexpr float soft_cap = 50, sink = 4;

struct AttentionShape {
  /// "DTYPE/VARIANT/SPAN/BxHxHkvxLqxLkxDxDv".
  explicit AttentionShape(std::string name) {
    std::ranges::replace(name, '/', ' ');
    std::istringstream words(name);
    std::string type;
    char times = 0;
    words >> type >> variant >> span >> batches;
    for (std::int64_t* size : {&heads, &key_heads, &queries, &keys, &depth, &value_depth}) words >> times >> *size;
    if (!words || (type != "bf16" && type != "f16")) throw_usage("{} is no name of the sweep", name);
    dtype = type == "f16" ? f16 : bf16;
  }

  [[nodiscard]] bool is_causal() const { return variant != "plain" && variant != "bias" && variant != "lengths"; }
  [[nodiscard]] bool has_lengths() const { return variant == "lengths" || variant == "ragged" || variant == "paged"; }
  /// From all of `most` for batch 0, down to a tenth.
  [[nodiscard]] std::vector<std::int32_t> lengths(std::int64_t most) const {
    std::vector<std::int32_t> all(static_cast<std::size_t>(batches));
    for (std::int64_t batch = 0; batch < batches; ++batch)
      all[batch] = static_cast<std::int32_t>(has_lengths() ? most - most * (batch * 618 % 1000) * 9 / 10000 : most);
    return all;
  }
  [[nodiscard]] double slope(std::int64_t head) const {
    return std::exp2(-8 * static_cast<double>(head + 1) / static_cast<double>(heads));
  }

  DType dtype;
  std::string variant;
  /// The keys of a window or of a document.
  std::int64_t span = 0;
  std::int64_t batches = 0, heads = 0, key_heads = 0, queries = 0, keys = 0, depth = 0, value_depth = 0;
};

std::vector<double> numbers_of(const Array& array) {
  const std::vector<float> floats = array.cast(f32).to_tensor().floats();
  return {floats.begin(), floats.end()};
}

class Workload {
 public:
  Workload(const Gpu& gpu, AttentionShape shape) : gpu_(gpu), n_(std::move(shape)) {
    const std::int64_t room = n_.variant == "paged" ? round_up(n_.keys, page_size) : n_.keys;
    const DType cache = n_.variant == "float8" ? f8_e4m3 : n_.dtype;
    q_ = Array::normal(gpu, n_.dtype, {n_.batches, n_.heads, n_.queries, n_.depth}, 1) * 3;
    k_ = Array::normal(gpu, n_.dtype, {n_.batches, n_.key_heads, room, n_.depth}, 2).cast(cache);
    v_ = Array::normal(gpu, n_.dtype, {n_.batches, n_.key_heads, room, n_.value_depth}, 3).tanh().cast(cache);
    last_keys_ = numbers_of(k_.slice({0, n_.key_heads - 1}, {1}));
    last_values_ = numbers_of(v_.slice({0, n_.key_heads - 1}, {1}));
    options_.causal = n_.is_causal();
    add_scores();
    add_layout();
  }

  [[nodiscard]] Array run() const { return sdpa(q_, k_, v_, options_); }
  [[nodiscard]] std::int64_t bytes() const {
    const std::vector<std::int32_t> lengths = n_.lengths(n_.keys);
    return std::reduce(lengths.begin(), lengths.end(), std::int64_t{0}) * n_.key_heads * (n_.depth + n_.value_depth) *
           size_of(k_.dtype());
  }

  /// Holds rows of the first batch's last head to float64.
  void check(const std::string& name) const {
    const Array result = run();
    const std::int64_t head = n_.heads - 1;
    for (const std::int64_t query : {std::int64_t{0}, n_.queries / 2, n_.queries - 1}) {
      const auto row_of = [&](const Array& x) { return x.slice({0, head, query}, {1, head + 1, query + 1}); };
      const std::int64_t position = query + n_.keys - n_.queries;
      std::vector<double> added(static_cast<std::size_t>(n_.is_causal() ? position + 1 : n_.keys));
      if (options_.mask) added = numbers_of(row_of(*options_.mask));
      const std::int64_t first = options_.window   ? position + 1 - n_.span
                                 : options_.blocks ? position / n_.span * n_.span
                                                   : 0;
      std::fill_n(added.begin(), std::max<std::int64_t>(first, 0), -HUGE_VAL);
      const auto change = [&](double score, std::int64_t key) {
        if (options_.score) return score + n_.slope(head) * static_cast<double>(key - position);
        return options_.soft_cap ? soft_cap * std::tanh(score / soft_cap) : score;
      };
      const std::vector<double> want = conformance::attend(
          numbers_of(row_of(q_)), last_keys_, last_values_, added, 1 / std::sqrt(static_cast<double>(n_.depth)),
          {static_cast<std::size_t>(n_.value_depth), change, options_.sinks ? sink : -HUGE_VAL});
      conformance::Tolerance tolerance = conformance::attention_tolerance(n_.dtype, false);
      if (options_.soft_cap) tolerance.absolute += 0x1p-8;
      if (const auto wrong = conformance::compare_close(row_of(result).to_tensor(), want, tolerance))
        throw std::runtime_error(formatted("{}: query {}: {}", name, query, wrong->text));
    }
  }

 private:
  [[nodiscard]] Array ints(const std::vector<std::int32_t>& numbers) const {
    return Tensor::from_ints(numbers).on(gpu_);
  }

  void add_scores() {
    const std::int64_t ahead = n_.keys - n_.queries;
    if (n_.variant == "window") options_.window = n_.span;
    if (n_.variant == "soft_cap") options_.soft_cap = soft_cap;
    if (n_.variant == "sinks") options_.sinks = Array::full(gpu_, f32, {n_.heads}, sink);
    if (n_.variant == "bias") options_.mask = Array::normal(gpu_, n_.dtype, {1, n_.heads, n_.queries, n_.keys}, 4);
    if (n_.variant == "alibi") {
      std::vector<float> slopes;
      while (std::ssize(slopes) < n_.heads) slopes.push_back(static_cast<float>(n_.slope(std::ssize(slopes))));
      options_.score_with = {Tensor::from(slopes).on(gpu_)};
      options_.score = fuse([ahead](Array score, Array /*batch*/, Array head, Array query, Array key, Array table) {
        return score + lookup(table, {head}) * (key - (query + ahead)).cast(f32);
      });
    }
    if (n_.variant == "documents") {
      const Fused same = fuse([ahead](Array /*batch*/, Array /*head*/, Array query, Array key, Array documents) {
        return lookup(documents, {query + ahead}).equal(lookup(documents, {key}));
      });
      const Array documents = Array::arange(gpu_, i32, n_.keys).floor_divide(n_.span);
      options_.blocks = BlockMask::from(gpu_, {1, 1, n_.queries, n_.keys}, same, {documents});
    }
  }

  /// The batches' own positions, one after the other, and their offsets.
  [[nodiscard]] Array joined(const Array& padded, std::optional<Array>& offsets) const {
    std::vector<Array> parts;
    std::vector<std::int32_t> ends = {0};
    for (const std::int32_t length : n_.lengths(padded.shape()[2])) {
      parts.push_back(padded.slice({std::ssize(parts)}, {std::ssize(parts) + 1, padded.shape()[1], length})
                          .transpose({0, 2, 1, 3}));
      ends.push_back(ends.back() + length);
    }
    offsets = ints(ends);
    return concat(parts, 1).transpose({0, 2, 1, 3});
  }

  void add_layout() {
    if (n_.variant == "ragged") {
      q_ = joined(q_, options_.query_offsets);
      for (Array* cache : {&k_, &v_}) *cache = joined(*cache, options_.key_offsets);
      return;
    }
    if (n_.has_lengths()) options_.key_lengths = ints(n_.lengths(n_.keys));
    if (n_.variant != "paged") return;
    const std::int64_t most = ceil_div(n_.keys, page_size);
    std::vector<std::int32_t> pages(static_cast<std::size_t>(n_.batches * most));
    std::iota(pages.begin(), pages.end(), 0);
    std::ranges::shuffle(pages, std::mt19937(1));  // NOLINT(cert-msc*): the same in every run.
    options_.pages = ints(pages).reshape({n_.batches, most});
    for (Array* cache : {&k_, &v_}) {
      const Array in_order = cache->reshape({n_.batches, n_.key_heads, most, -1}).transpose({0, 2, 1, 3});
      *cache = Array::empty(gpu_, n_.dtype, {n_.batches * most, n_.key_heads, page_size, cache->shape()[3]});
      cache->assign_at(0, ints(pages), in_order.reshape(cache->shape()));
    }
  }

  const Gpu& gpu_;
  AttentionShape n_;
  Array q_, k_, v_;
  Attention options_;
  std::vector<double> last_keys_, last_values_;
};

void run_attention(const std::vector<std::string>& words) {
  if (words.size() < 2 || (words[0] != "check" && words[0] != "time"))
    throw_usage("usage: bench_attention (check|time) NAME...");
  const Gpu gpu = open_or_cpu({.device = "cuda"});
  for (const std::string& name : std::span(words).subspan(1)) {
    const Workload workload(gpu, AttentionShape(name));
    workload.check(name);
    if (words[0] == "check") continue;
    const double seconds = conformance::time_in_turn(gpu, {[&] { workload.run().dispose(); }})[0];
    std::cout << name << ' ' << workload.bytes() << ' ' << seconds << '\n' << std::flush;
  }
  if (words[0] == "time") std::cout << "copy " << conformance::Limits(gpu).bytes_per_second() << " 1\n";
}

}  // namespace
}  // namespace giz::bench

int main(int count, char** words) {
  try {
    giz::bench::run_attention({words + 1, words + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
