// The arguments of sample.
#include <giz/array/sampling.hpp>

#include <cfloat>

#include "tensor/src/array/argument.hpp"
#include "tensor/src/sampling/kernels.hpp"

namespace giz {
namespace tensor {
namespace {

constexpr std::int64_t most_tokens_in_row = 1 << 30;

/// A number lies from `least` to `most`. An array's are checked on the device.
RowSetting setting_of(const Argument& logits, const Shape& rows, std::string_view name, const Term& term, DType dtype,
                      double least, double most) {
  if (const Scalar* const number = ArrayAccess::number(term)) {
    if (!number->fits(dtype) || !(number->to_double() >= least && number->to_double() <= most))
      throw_usage("sample: `{}` is {}, but must be a {}number from {} to {:.10g}.", name, number->to_string(),
                  is_float(dtype) ? "" : "whole ", least, most);
    return {.number = *number};
  }
  const Array& array = *ArrayAccess::array(term);
  const Argument values("sample", name, array);
  values.expect_same_device(logits);
  values.expect_dtype(dtype);
  values.expect_broadcasts_to(rows);
  return {.array = array.broadcast_to(rows).reshape({rows.elements()})};
}

}  // namespace
}  // namespace tensor

Array sample(const Array& logits, const Term& counter, const Sampling& options) {
  using namespace tensor;
  using enum DType;
  const Argument input("sample", "logits", logits);
  input.expect_float_up_to_f32();
  input.expect_rank_at_least(1);
  const std::int64_t length = input->size(-1);
  if (length < 1 || length > most_tokens_in_row) input.refuse("has rows of {}, but must have 1 to 2^30.", length);
  const Shape rows = std::vector(input->shape.begin(), input->shape.end() - 1);
  const auto setting = [&](std::string_view name, const Term& term, DType dtype, double least, double most) {
    return setting_of(input, rows, name, term, dtype, least, most);
  };
  const Array matrix = logits.reshape({rows.elements(), length});
  const SamplingProblem problem = {.logits = data_of(data_of(matrix).stride(1) == 1 ? matrix : matrix.contiguous()),
                                   .temperature = setting("temperature", options.temperature, f32, 0, FLT_MAX),
                                   .top_k = setting("top_k", options.top_k, i32, 0, INT32_MAX),
                                   .top_p = setting("top_p", options.top_p, f32, 0, 1),
                                   .min_p = setting("min_p", options.min_p, f32, 0, 1),
                                   .counter = setting("counter", counter, i32, INT32_MIN, INT32_MAX),
                                   .stream = setting("stream", options.stream.value_or(0), i32, INT32_MIN, INT32_MAX),
                                   .stream_step = options.stream ? 0 : 1,
                                   .seed = options.seed};
  Array tokens = new_array("sample", input->gpu, i32, rows);
  if (rows.elements() > 0) run_sampling(problem, data_of(tokens));
  return tokens;
}

}  // namespace giz
