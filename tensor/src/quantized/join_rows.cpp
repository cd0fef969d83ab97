// Two packed weights as one.
#include "tensor/src/array/argument.hpp"
#include "tensor/src/quantized/data.hpp"

namespace giz {

std::optional<Quantized> join_rows(const Quantized& above, const Quantized& below) {
  using namespace tensor;
  constexpr std::string_view operation = "join_rows";
  const QuantizedData &top = QuantizedData::of(operation, above), &bottom = QuantizedData::of(operation, below);
  Argument(operation, "below", bottom.words).expect_same_device(Argument(operation, "above", top.words));
  const std::size_t out = top.shape.size() - 2;
  Shape shape = top.shape;
  if (shape.size() == bottom.shape.size()) shape[out] = bottom.shape[out];
  if (shape != bottom.shape)
    throw_usage("join_rows: `above` has the shape {} and `below` {}, but they may differ only in their rows.",
                top.shape.to_string(), bottom.shape.to_string());
  const auto order_of = [](const QuantizedData& weight) {
    return weight.order.has_value() ? weight.order.to_tensor().ints() : std::vector<std::int64_t>();
  };
  if (top.format != bottom.format || order_of(top) != order_of(bottom)) return std::nullopt;

  QuantizedData both = top;
  both.shape[out] += bottom.shape[out];
  // Every part is dense, with as much for each row.
  for (Array QuantizedData::* const part : {&QuantizedData::words, &QuantizedData::scales, &QuantizedData::extras}) {
    if (!(top.*part).has_value()) continue;
    const std::int64_t elements = (top.*part).shape().elements() + (bottom.*part).shape().elements();
    const std::int64_t pitch = elements / std::max<std::int64_t>(rows_of(both.shape), 1);
    const auto by_rows = [&](const QuantizedData& of) { return (of.*part).reshape(with_columns(of.shape, pitch)); };
    both.*part = concat({by_rows(top), by_rows(bottom)}, -2);
  }
  return std::move(both).to_handle();
}

}  // namespace giz
