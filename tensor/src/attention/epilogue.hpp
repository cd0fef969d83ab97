// What becomes of a row's sums.
//
// Every mainloop hides a value by giving it the weight 0, but 0 x NaN and 0 x infinity are NaN. Looking for such values
// would slow each block. So a row looks at its finished sums, and if they hold NaN it adds them up again, key by key.
#pragma once

#include <functional>
#include <vector>

#include "tensor/src/attention/query_tile.hpp"

namespace giz::tensor::attention {

/// What a thread holds of a row: runs of one length, and the state of its softmax.
struct RowSums {
  Row row;
  /// Where the first run starts among the tile's columns, and how far each lies from there.
  Value column;
  std::vector<int> offsets;
  Value sums, peak, total;
};

/// Takes run `run` of row `row`, in the output's dtype.
using StoreRun = std::function<void(std::size_t row, std::size_t run, const Value& results)>;

/// Ends rows that are not split. A run may be given to `store` a second time, and then that one counts.
void finish_rows(const QueryTile& tile, List<RowSums> rows, const StoreRun& store);

/// Ends rows, and stores them or their records. Each of their columns must come from just one thread, and `column`
/// be 0 in one of them.
void store_rows(const QueryTile& tile, List<RowSums> rows);

}  // namespace giz::tensor::attention
