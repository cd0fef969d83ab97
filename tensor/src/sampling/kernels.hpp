// A draw is the largest of the logits plus Gumbel noise, which follows from a token's number and from no schedule.
//
// One kernel spreads a row over the device, and summarizes each chunk of it. In the other a workgroup takes a row. Each
// filter keeps the logits from some floor up, so it looks for that floor, and reads only the chunks that reach it.
#pragma once

#include "tensor/src/array/data.hpp"

namespace giz::tensor {

/// A number for all rows, or an array [rows].
struct RowSetting {
  Scalar number = 0;
  Array array = {};
};

struct SamplingProblem {
  /// [rows, tokens], with adjacent tokens, and at least one of each.
  ArrayData logits;
  RowSetting temperature, top_k, top_p, min_p, counter, stream;
  /// The stream grows by this from row to row.
  int stream_step = 0;
  std::uint64_t seed = 0;
};

/// Writes a token for each row to the dense i32 `tokens`.
void run_sampling(const SamplingProblem& problem, const ArrayData& tokens);

}  // namespace giz::tensor
