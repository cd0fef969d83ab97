// The pieces of work that bench/cpu times on the cpu device.
#pragma once

#include <giz/array.hpp>

#include <functional>
#include <string_view>
#include <vector>

namespace giz::bench {

/// Queues the work once, and gives its result.
using Work = std::function<Array()>;

/// A usage error if there is no such work, or it takes another number of inputs.
[[nodiscard]] Work make_work(std::string_view name, const std::vector<Array>& inputs);

}  // namespace giz::bench
