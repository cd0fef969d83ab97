// Layers that are a few other operations.
#include <giz/array/layers.hpp>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/array/shapes.hpp"
#include "tensor/src/array/views.hpp"
#include "tensor/src/elementwise/operations.hpp"

namespace giz {

using tensor::Argument;

namespace {

/// Never destroyed: the destructor of a global may still use arrays.
template <class F>
const Fused& fuse_for_good(F body) {
  return *new Fused(fuse(body));
}

}  // namespace

Array group_norm(const Array& x, Integer groups, const std::optional<Array>& weight, const std::optional<Array>& bias,
                 double eps) {
  const Argument input("group_norm", "x", x);
  input.expect_float();
  input.expect_rank_at_least(2);
  const std::int64_t count = groups.value(), channels = input->size(-1);
  if (count < 1 || channels % count != 0)
    throw_usage("group_norm: `groups` is {}, but must be positive and divide the channels, the last axis of {}.", count,
                input->shape.to_string());
  if (eps < 0 || !(eps <= traits_of(tensor::carried(input->dtype)).highest))
    throw_usage("group_norm: `eps` is {}, but must be finite and not negative. The usual value is 1e-5.", eps);
  const std::int64_t samples = input->size(0);
  const std::int64_t pixels = tensor::axes_between(input->shape, 1, input->shape.size() - 1).elements();
  std::vector<Array> inputs = {x.reshape({samples, pixels, channels})};
  for (const auto& [name, given] : {std::pair("weight", &weight), std::pair("bias", &bias)}) {
    if (!*given) continue;
    const Argument row("group_norm", name, **given);
    row.expect_like(input);
    row.expect_shape({channels});
  }
  const auto statistics = fuse([eps](const Array& grouped) {
    const auto mean_of = [](const Array& values) { return values.mean({1, 3}, true); };
    // The mean of the deviations is the first mean's own error.
    const Array values = grouped.cast(tensor::carried(grouped.dtype())), mean = mean_of(values);
    const Array deviations = values - mean, error = mean_of(deviations);
    const Array variance = (mean_of(deviations.pow(2)) - error.pow(2)).maximum(0);
    return std::array{mean, error, 1 / (variance + eps).sqrt()};
  });
  // With these spelled out for each channel, the last pass has whole vectors however narrow a group is.
  for (const Array& each : statistics(inputs[0].reshape({samples, pixels, count, channels / count})))
    inputs.push_back(each.broadcast_to({samples, 1, count, channels / count}).reshape({samples, 1, channels}));
  if (weight) inputs.push_back(*weight);
  if (bias) inputs.push_back(*bias);
  const Fused norm = fuse([&](std::span<const Array> in) {
    const DType working = in[1].dtype();
    Array result = (in[0].cast(working) - in[1] - in[2]) * in[3];
    if (weight) result = result * in[4].cast(working);
    if (bias) result = result + in.back().cast(working);
    return result.cast(in[0].dtype());
  });
  return norm(inputs).reshape(input->shape);
}

Array geglu(const Array& x) {
  const Argument input("geglu", "x", x);
  input.expect_float();
  const std::size_t last = input.axis(-1);
  const std::int64_t half = input->shape[last] / 2;
  if (input->shape[last] % 2 != 0)
    input.refuse("has the shape {}, but its last axis must be two equal halves.", input->shape.to_string());
  static const Fused& gated = fuse_for_good([](const Array& gate, const Array& value) { return gate.gelu() * value; });
  return gated(tensor::make_array(tensor::narrowed(*input, last, 0, half)),
               tensor::make_array(tensor::narrowed(*input, last, half, half)));
}

Array mean_pool(const Array& x, const Array& mask) {
  const Argument rows("mean_pool", "x", x), marks("mean_pool", "mask", mask);
  rows.expect_float();
  rows.expect_rank(3);
  marks.expect_same_device(rows);
  marks.expect_dtype(DType::boolean);
  marks.expect_shape({rows->size(0), rows->size(1)});
  // A choice and not a product, so that padding may hold anything.
  static const Fused& kept = fuse_for_good(
      [](const Array& value, const Array& keep) { return where(keep, value.cast(tensor::carried(value.dtype())), 0); });
  static const Fused& mean = fuse_for_good([](const Array& sum, const Array& count) { return sum / count.maximum(1); });
  const Array sums = kept(x, mask.reshape({rows->size(0), rows->size(1), 1})).sum(1);
  return mean(sums, mask.cast(sums.dtype()).sum(1, true));
}

}  // namespace giz
