#include "examples/generate/generator.hpp"

#include <algorithm>
#include <span>

namespace examples {
namespace {

using giz::Array;
using giz::DType;
using giz::Tensor;

/// The largest of the logits plus Gumbel noise is a draw from their softmax. Each position has its own noise.
Array draw(const Array& logits, const Sampling& sampling, const Array& position) {
  static const giz::Fused add_noise =
      giz::fuse([](Array logit, Array uniform) { return logit - (-uniform.log()).log(); });
  const Array uniform = Array::uniform(position, logits.shape(), static_cast<std::uint64_t>(sampling.seed));
  return add_noise(logits / sampling.temperature, uniform).argmax(-1);
}

Array sample(const Array& logits, const Sampling& sampling, const Array& position) {
  if (sampling.temperature == 0) return logits.argmax(-1);
  if (sampling.top_k == 0) return draw(logits, sampling, position);
  const auto [likeliest, ids] = logits.top_k(std::min(sampling.top_k, logits.shape().back()));
  return ids.reshape({-1}).take_along(draw(likeliest, sampling, position), 0);
}

}  // namespace

Generator::Generator(Llama model, Sampling sampling)
    : model_(std::move(model)),
      sampling_(sampling),
      gpu_(model_.gpu()),
      token_(Array::full(gpu_, DType::i32, {1}, 0)),
      counters_(Array::arange(gpu_, DType::i32, 2)),
      position_(counters_.slice({0}, {1})),
      length_(counters_.slice({1}, {2})) {
  // Recording runs the step once, at position 0, which any prompt overwrites.
  step_ = gpu_.record([&] {
    logits_ = model_.advance(token_, position_, length_);
    choose_token();
  });
}

void Generator::start(giz::List<std::int32_t> prompt) {
  constexpr std::size_t most_at_once = 512;  // It bounds the memory between the layers.
  for (std::size_t first = 0; first < prompt.size(); first += most_at_once) {
    const std::span<const std::int32_t> ids(prompt.data() + first, std::min(most_at_once, prompt.size() - first));
    const auto length = static_cast<std::int32_t>(first + ids.size());
    counters_.assign(Tensor::from_ints({length - 1, length}).on(gpu_));
    const Array positions = Array::arange(gpu_, DType::i32, std::ssize(ids)) + first;
    logits_.assign(model_.advance(Tensor::from_ints(ids).on(gpu_), positions, length_));
  }
  choose_token();
}

void Generator::step() { gpu_.replay(step_); }

void Generator::choose_token() const {
  token_.assign(sample(logits_, sampling_, position_));
  counters_.assign(counters_ + 1);
}

}  // namespace examples
