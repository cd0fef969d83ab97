// Keeping hidden values out of a row.
//
// Every schedule hides a value by giving it the weight 0, but 0 x NaN and 0 x infinity are NaN. Looking for such values
// would slow each block. So a row looks at its finished sums, and if they hold NaN it adds them up again, key by key.
#pragma once

#include <functional>
#include <vector>

#include "tensor/src/attention/frame.hpp"

namespace giz::tensor::attention {

/// All that one thread needs to work out a row by itself.
struct RowSource {
  const Heads &queries, &keys, &values;
  Value query_start, batch, key_head, depth, key_begin, key_end;
  /// A key's score, or `hidden`, from its product with the query.
  std::function<Value(const Value& key, const Value& product)> score;
  std::function<Value(const Value& score, const Value& peak)> weight;
};

/// Whether a value may have put NaN in a row's sums. Where the total is NaN too, a score did.
[[nodiscard]] Value is_spoiled(const Value& sums, const Value& total);

/// The weighted mean of the values that the row sees, for the `length` columns from each of `columns`.
[[nodiscard]] Value mean_of_seen_values(Builder& k, const RowSource& row, const std::vector<Value>& columns,
                                        int length);

}  // namespace giz::tensor::attention
