#include "tensor/src/sampling/kernels.hpp"

#include <giz/kernel/math.hpp>

#include <cfloat>
#include <cmath>

#include "codegen/src/support/integers.hpp"
#include "codegen/src/support/text.hpp"
#include "tensor/src/kernels/find_kernel.hpp"
#include "tensor/src/kernels/indexing.hpp"
#include "tensor/src/kernels/parameter_list.hpp"
#include "tensor/src/sampling/search.hpp"
#include "tile/src/support/vectors.hpp"

namespace giz::tensor {
namespace {

using enum DType;

/// Each kernel takes three of the settings, which keeps it within WebGPU's eight buffers. The first hands its own on,
/// in a record after the row's summaries.
using ThreeSettings = std::array<const RowSetting*, 3>;

/// What both kernels depend on.
struct SamplingSpec {
  DType dtype, index;
  int threads;
  /// Bit i: setting i is an array.
  int arrays;
  /// The temperature is the number 0, so most of the code can be left out.
  bool is_greedy;

  auto operator<=>(const SamplingSpec&) const = default;
  [[nodiscard]] std::string key_for(std::string_view kernel) const {
    return formatted("giz.sample_{}.{}.{}.t{}.a{}{}", kernel, name_of(dtype), name_of(index), threads, arrays,
                     is_greedy ? ".greedy" : "");
  }
};

/// The parameters that both kernels start with.
class SamplingParameters {
 public:
  SamplingParameters(Builder& k, const SamplingSpec& spec, const std::array<DType, 3>& dtypes)
      : logits(k.input(spec.dtype)),
        stride(k.scalar(spec.index)),
        length(k.scalar(i32)),
        chunks(k.scalar(i32)),
        seed{k.scalar(u32), k.scalar(u32)} {
    for (int at = 0; at < 3; ++at) {
      if ((spec.arrays >> at & 1) != 0) arrays_[at] = k.input(dtypes[at]);
      numbers_or_strides_[at] = k.scalar(arrays_[at] ? spec.index : dtypes[at]);
    }
  }

  [[nodiscard]] static Arguments arguments_for(const SamplingProblem& problem, const ThreeSettings& settings) {
    const ArrayData& rows = problem.logits;
    Arguments arguments = {{rows.from_first()},
                           {rows.size(0) > 1 ? rows.stride(0) : 0, rows.size(1), ceil_div(rows.size(1), chunk_tokens),
                            problem.seed & UINT32_MAX, problem.seed >> 32}};
    for (const RowSetting* setting : settings) {
      const ArrayData* const array = setting->array.has_value() ? &data_of(setting->array) : nullptr;
      if (array != nullptr) arguments.buffers.push_back(array->from_first());
      arguments.scalars.push_back(array == nullptr ? setting->number : Scalar(rows.size(0) > 1 ? array->stride(0) : 0));
    }
    return arguments;
  }

  [[nodiscard]] Value setting(int at, const Value& row) const {
    return arrays_[at] ? arrays_[at].load(row * numbers_or_strides_[at]) : numbers_or_strides_[at];
  }
  /// Where a record lies, in words.
  [[nodiscard]] Value place_of(const Value& row, const Value& chunk) const {
    return (row * cast(chunks + 1, row.dtype()) + cast(chunk, row.dtype())) * ChunkSummary::words;
  }

  Memory logits;
  Value stride, length, chunks;
  std::array<Value, 2> seed;

 private:
  std::array<Memory, 3> arrays_;
  std::array<Value, 3> numbers_or_strides_;
};

ChunkSummary summary_of(const LogitRow& row, const Value& chunk, Team& readers, bool is_greedy) {
  Builder& k = row.k;
  const Variable largest = k.variable(-INFINITY), mass = k.variable(0.0F);
  row.for_each_run(chunk, [&](const TokenRun& run) { largest.set(max(largest, folded(run.logits, max))); });
  const Value top = joined_over(readers, largest, max);
  const Leader leader(k);
  row.for_each_run(chunk, [&](const TokenRun& run) {
    if (is_greedy) return leader.offer(run.logits, run.tokens);
    const Value below = row.below(run.logits, top);
    k.when(
        row.temperature > 0,
        [&] {
          mass.set(mass + folded(exp(below), operator+));
          leader.offer(below + row.noise(run), run.tokens);
        },
        [&] { leader.offer(below, run.tokens); });
  });
  const Team::Values winner = leader.of(readers);
  return {top, joined_over(readers, mass, operator+), winner[0], winner[1]};
}

struct SummarizeKernel : SamplingSpec {
  [[nodiscard]] std::string key() const { return key_for("chunks"); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k("sample_chunks", threads, target);
    const SamplingParameters given(k, *this, {f32, i32, i32});
    const Memory summaries = k.output(u32);
    const Value stream_step = k.scalar(i32), tasks = k.scalar(index), tiles = k.scalar(index);
    Team readers(k, {.threads = threads, .team = chunk_readers(target), .ahead = {}}, target);
    k.await_grid();
    for_each_tile(k, tiles, [&](const Value& tile) {
      const Value task = tile * (threads / chunk_readers(target)) + cast(readers.number(), index);
      k.when(task < tasks, [&] {
        const Value number = task / cast(given.chunks, index);
        const Value chunk = cast(task - number * cast(given.chunks, index), i32);
        const LogitRow row = {.k = k,
                              .target = target,
                              .logits = given.logits,
                              .start = number * given.stride,
                              .length = given.length,
                              .temperature = given.setting(0, number),
                              .counter = given.setting(1, number),
                              .stream = given.setting(2, number) + cast(number, i32) * stream_step,
                              .seed = given.seed};
        const Value summary = summary_of(row, chunk, readers, is_greedy).packed();
        k.when(readers.member() == 0, [&] { summaries.store_vector(given.place_of(number, chunk), summary); });
        k.when((readers.member() == 0) & (chunk == 0), [&] {
          if ((arrays & 1) != 0)
            k.require((row.temperature >= 0) & (row.temperature <= FLT_MAX),
                      "sample: a row's `temperature` is negative or not finite");
          const Value record = pack({bitcast(row.temperature, i32), row.counter, row.stream, chunk});
          summaries.store_vector(given.place_of(number, given.chunks), bitcast(record, u32));
        });
      });
    });
    return k.finish();
  }
};

/// A workgroup takes a row.
struct DrawKernel : SamplingSpec {
  [[nodiscard]] std::string key() const { return key_for("draw"); }

  [[nodiscard]] Program build(const Target& target) const {
    Builder k("sample_draw", threads, target);
    const SamplingParameters given(k, *this, {i32, f32, f32});
    const Memory summaries = k.input(u32), tokens = k.output(i32);
    const Value rows = k.scalar(index);
    Team workgroup(k, {.threads = threads, .team = threads, .ahead = {}}, target);
    k.await_grid();
    for_each_tile(k, rows, [&](const Value& number) {
      const Value record = summaries.load_vector(given.place_of(number, given.chunks), ChunkSummary::words);
      const LogitRow row = {.k = k,
                            .target = target,
                            .logits = given.logits,
                            .start = number * given.stride,
                            .length = given.length,
                            .temperature = bitcast(extract(record, 0), f32),
                            .counter = extract(record, 1),
                            .stream = extract(record, 2),
                            .seed = given.seed};
      const Value top_k = given.setting(0, number), top_p = given.setting(1, number), min_p = given.setting(2, number);
      if (arrays != 0)
        k.require((top_k >= 0) & (top_p >= 0) & (top_p <= 1) & (min_p >= 0) & (min_p <= 1),
                  "sample: a row's `top_k` is negative, or its `top_p` or `min_p` is not from 0 to 1");
      const Value first = given.place_of(number, k.constant(i32, 0));
      const TokenSearch search(row, workgroup, threads, summaries, first, given.chunks);
      const Value token = is_greedy ? search.first_largest() : search.draw(top_k, top_p, min_p);
      k.when(k.thread() == 0, [&] { tokens.store(number, token); });
    });
    return k.finish();
  }
};

SamplingSpec spec_for(const SamplingProblem& problem, const ThreeSettings& settings, int threads) {
  const ArrayData& logits = problem.logits;
  const Target& target = logits.gpu.target();
  // A row has fewer words of records than tokens, unless it is tiny.
  std::int64_t reach = std::max({logits.span(), logits.shape.elements(), logits.size(0) * 2 * ChunkSummary::words});
  int arrays = 0;
  for (int at = 0; at < 3; ++at) {
    if (!settings[at]->array.has_value()) continue;
    arrays |= 1 << at;
    reach = std::max(reach, data_of(settings[at]->array).span());
  }
  const bool is_greedy = !problem.temperature.array.has_value() && problem.temperature.number.to_double() == 0;
  return {logits.dtype, index_dtype(reach), target.is_processor() ? 1 : std::min(threads, target.max_threads), arrays,
          is_greedy};
}

Array summarize(const SamplingProblem& problem) {
  const Gpu& gpu = problem.logits.gpu;
  const std::int64_t rows = problem.logits.size(0), chunks = ceil_div(problem.logits.size(1), chunk_tokens);
  Array summaries = new_array("sample", gpu, u32, {rows, chunks + 1, ChunkSummary::words});
  const ThreeSettings settings = {&problem.temperature, &problem.counter, &problem.stream};
  const SummarizeKernel spec = {spec_for(problem, settings, 128)};
  const std::int64_t tiles = ceil_div(rows * chunks, spec.threads / chunk_readers(gpu.target()));
  Arguments arguments = SamplingParameters::arguments_for(problem, settings);
  arguments.buffers.push_back(data_of(summaries).buffer);
  arguments.scalars.insert(arguments.scalars.end(), {problem.stream_step, rows * chunks, tiles});
  gpu.run(find_kernel(gpu, spec), blocks_for(gpu.target(), tiles), spec.threads, arguments.buffers, arguments.scalars);
  return summaries;
}

}  // namespace

void run_sampling(const SamplingProblem& problem, const ArrayData& tokens) {
  const Gpu& gpu = tokens.gpu;
  const Array summaries = summarize(problem);
  const ThreeSettings settings = {&problem.top_k, &problem.top_p, &problem.min_p};
  const DrawKernel spec = {spec_for(problem, settings, problem.logits.size(1) <= 8 * chunk_tokens ? 64 : 512)};
  const std::int64_t rows = problem.logits.size(0);
  Arguments arguments = SamplingParameters::arguments_for(problem, settings);
  arguments.buffers.insert(arguments.buffers.end(), {data_of(summaries).buffer, tokens.buffer});
  arguments.scalars.emplace_back(rows);
  gpu.run(find_kernel(gpu, spec), blocks_for(gpu.target(), rows), spec.threads, arguments.buffers, arguments.scalars);
}

}  // namespace giz::tensor
