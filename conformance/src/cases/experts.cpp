// Products with a weight for each expert.
#include <cmath>

#include "codegen/src/support/text.hpp"
#include "conformance/src/cases.hpp"
#include "conformance/src/harness/needs.hpp"
#include "conformance/src/reference/product.hpp"
#include "conformance/src/reference/views.hpp"

namespace giz::conformance {
namespace {

constexpr std::int64_t expert_count = 12, expert_outputs = 48, expert_inputs = 256, picks_for_token = 2;

/// A kind of weight: its values, and its product with what stands for `x`.
struct ExpertWeights {
  Array values;
  std::function<Array(const Array& x, const Linear& options)> multiply;
  /// Of a sum's magnitude.
  double share;
  std::function<Array(const Array& x)> rounded = std::identity();
};

ExpertWeights experts_of_kind(std::string_view kind, const Array& w) {
  const double own_rounding = w.dtype() == DType::f32 ? 0x1p-20 : 0x1p-9;
  if (kind == "dense")
    return {w, [w](const Array& x, const Linear& options) { return linear(x, w, options); }, 0x1p-20};
  if (kind == "4bit") {
    const Quantized packed = Quantized::from(w);
    return {packed.dequantize(), [packed](const Array& x, const Linear& options) { return linear(x, packed, options); },
            own_rounding};
  }
  if (kind == "4bit_by_i8") {
    const Quantized packed = Quantized::from(w);
    const auto in_bytes = [](const Array& x) { return Scaled::from(x, DType::i8, {1, 32}); };
    return {packed.dequantize(),
            [=](const Array& x, const Linear& options) { return linear(in_bytes(x), packed, options); }, own_rounding,
            [=](const Array& x) { return in_bytes(x).dequantize(); }};
  }
  const Scaled scaled = Scaled::from(w, DType::f8_e4m3, kind == "f8_blocks" ? ScaleBlock{128, 128} : ScaleBlock{0, 0});
  if (kind == "f8_weight")
    return {scaled.dequantize(), [scaled](const Array& x, const Linear& options) { return linear(x, scaled, options); },
            own_rounding};
  const auto in_8_bits = [block = ScaleBlock{1, scaled.block().columns}](const Array& x) {
    return Scaled::from(x, DType::f8_e4m3, block);
  };
  return {scaled.dequantize(),
          [=](const Array& x, const Linear& options) { return linear(in_8_bits(x), scaled, options); }, 0x1p-9,
          [=](const Array& x) { return in_8_bits(x).dequantize(); }};
}

/// Half of the picks go to one expert, and some experts get none.
Data uneven_picks(Trial& trial, std::int64_t count) {
  Data picks = trial.random().integers(DType::i32, count, -expert_count, expert_count - 1);
  for (std::int64_t at = 0; at < count; ++at)
    if (picks.number(at) < 2) picks.set_number(at, expert_count - 1);
  return picks;
}

/// The fused form is gated, has a bias, and scales each pick by a number of its own, as a layer of experts does.
void check_experts(Trial& trial, const ExpertWeights& weights, DType dtype, std::int64_t tokens, bool is_fused) {
  static const Fused weighted = fuse([](Array first, Array second, Array factor) { return (first - second) * factor; });
  const Shape picks_shape = {tokens, picks_for_token};
  const Data picks = uneven_picks(trial, picks_shape.elements());
  const Array x = random_array(trial, dtype,
                               is_fused ? Shape{tokens, expert_inputs} : Shape{tokens, picks_for_token, expert_inputs});
  const Array bias = random_array(trial, dtype, {expert_count, expert_outputs});
  const Array factors = random_array(trial, dtype, {tokens, picks_for_token, 1});
  Linear options = is_fused ? Linear{.bias = bias, .then = weighted, .with = {factors}, .gated = true} : Linear{};
  options.experts = to_array(trial.gpu(), picks, picks_shape);

  const std::vector<float> rows = weights.rounded(x).to_tensor().floats(),
                           matrices = weights.values.to_tensor().floats();
  const std::vector<float> biases = bias.to_tensor().floats(), factor = factors.to_tensor().floats();
  const std::int64_t columns = expert_outputs / (is_fused ? 2 : 1);
  std::vector<Dot> want;
  for (std::int64_t at = 0; at < picks.size() * columns; ++at) {
    const std::int64_t pick = at / columns, row = is_fused ? pick / picks_for_token : pick;
    const std::int64_t output = static_cast<std::int64_t>(picks.number(pick)) * expert_outputs + at % columns;
    const auto dot_with = [&](std::int64_t line) {
      return dot(std::span(rows).subspan(row * expert_inputs, expert_inputs),
                 std::span(matrices).subspan(line * expert_inputs, expert_inputs));
    };
    const Dot first = dot_with(output), second = is_fused ? dot_with(output + columns) : Dot();
    want.push_back(!is_fused
                       ? first
                       : Dot{(first.exact + biases[output] - second.exact - biases[output + columns]) * factor[pick],
                             (first.magnitude + second.magnitude) * std::fabs(factor[pick])});
  }
  const auto run = [&] { return Data(weights.multiply(x, options).to_tensor()); };
  expect_within(trial, formatted("{} tokens", tokens), trial.thorough() ? trial.with_every_candidate(run) : run(), want,
                weights.share);
}

void check_routing_on_device(Trial& trial) {
  const Gpu& gpu = trial.gpu();
  const Array w = random_array(trial, DType::bf16, {expert_count, 8, expert_inputs});
  for (const std::int64_t tokens : {1, 9}) {
    const Shape shape = {tokens, picks_for_token};
    const Array x = random_array(trial, DType::bf16, {tokens, expert_inputs});
    const Array ids = to_array(gpu, uneven_picks(trial, shape.elements()), shape);
    const Array y = linear(x, w, {.experts = ids});
    const Recording recording = gpu.record([&] { y.assign(linear(x, w, {.experts = ids})); });
    ids.assign(to_array(gpu, uneven_picks(trial, shape.elements()), shape));
    gpu.replay(recording);
    trial.expect_bits("a replay with other picks", y.to_tensor(), linear(x, w, {.experts = ids}).to_tensor());
    for (const std::int64_t bad : {std::int64_t{-1}, expert_count}) {
      const Array unused = linear(x, w, {.experts = Array::full(gpu, DType::i32, shape, bad)});
      trial.expect_error(GpuError::Kind::fault, "experts", [&] { gpu.sync(); });
    }
  }
}

/// A layer of a known model: its experts, the picks of a token, and an expert's outputs and inputs.
struct ExpertLayer {
  std::int64_t experts, picks, n, k;
};

constexpr ExpertLayer known_layers[] = {
    {128, 8, 1536, 2048}, {128, 8, 2048, 768}, {32, 8, 1024, 1024}, {8, 2, 14336, 4096}};

void time_experts(Trial& trial, const ExpertLayer& layer, std::int64_t tokens) {
  need_speed(trial);
  const auto [experts, picks, n, k] = layer;
  const Array x = random_array(trial, DType::bf16, {tokens, k}), w = random_array(trial, DType::bf16, {experts, n, k});
  const Linear options = {.experts = random_array(trial, DType::f32, {tokens, experts}).top_k(picks).second};
  const std::int64_t last = options.experts->to_tensor().ints().back();
  const Array some = w.slice({last}, {last + 1, 64}).reshape({64, k}), row = x.slice({tokens - 1}, {tokens});
  expect_product(trial, linear(x, w, options).slice({tokens - 1, picks - 1}, {tokens, picks, 64}).to_tensor(),
                 all_dots(row.to_tensor(), some.to_tensor()));
  trial.measure({.work = [&] { linear(x, w, options).dispose(); },
                 .flops = 2.0 * static_cast<double>(tokens * picks * n * k),
                 .bytes = 2.0 * static_cast<double>(std::min(tokens * picks, experts) * n * k),
                 .dtype = DType::bf16});
}

}  // namespace

void add_expert_cases(Suite& suite) {
  const auto add = [&](std::string_view kind, DType dtype, Level level) {
    suite.add(formatted("experts/{}/{}", name_of(dtype), kind), level, [=](Trial& trial) {
      trial.need(kind == "dense" || trial.target().max_buffers >= 10, "more buffers in a kernel");
      const ExpertWeights weights =
          experts_of_kind(kind, random_array(trial, dtype, {expert_count, expert_outputs, expert_inputs}));
      check_experts(trial, weights, dtype, 1, true);
      check_experts(trial, weights, dtype, 40, false);
      if (!trial.thorough()) return;
      check_experts(trial, weights, dtype, 5, false);
      check_experts(trial, weights, dtype, 150, true);
    });
  };
  add("dense", DType::bf16, Level::quick);
  add("dense", DType::f32, Level::full);
  add("4bit", DType::f16, Level::full);
  for (const std::string_view kind : {"4bit_by_i8", "f8_weight", "f8_rows", "f8_blocks"})
    add(kind, DType::bf16, Level::full);
  for (const ExpertLayer& layer : known_layers)
    for (const std::int64_t tokens : {1, 512, 4096})
      suite.add(formatted("experts/bf16/{}x{}:{}x{}x{}", tokens, layer.picks, layer.experts, layer.n, layer.k),
                Level::bench, [&layer, tokens](Trial& trial) { time_experts(trial, layer, tokens); });
  suite.add("experts/routed_on_device", Level::full, check_routing_on_device);
}

}  // namespace giz::conformance
