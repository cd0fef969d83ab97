// Which tiles of queries a workgroup takes.
#pragma once

#include <functional>

#include "tensor/src/attention/query_tile.hpp"

namespace giz::tensor::attention {

/// For a workgroup for each tile and split. It awaits the grid, and runs `body` if the tile has rows.
void with_own_tile(const Parameters& p, const std::function<void(const QueryTile&)>& body);

/// For persistent workgroups, of which there are no more than tiles. Runs `body(round, tile)` for each of this one's.
/// They start at multiples of `alignment`, a power of two.
void for_each_own_tile(const Parameters& p, int alignment,
                       const std::function<void(const Value& round, const QueryTile& tile)>& body);

}  // namespace giz::tensor::attention
