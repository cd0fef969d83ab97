// The array operations that the JavaScript module offers, by their names there.
#pragma once

#include <giz/array.hpp>

#include <map>
#include <nlohmann/json.hpp>

namespace giz::web {

using Json = nlohmann::json;
/// By the numbers that JavaScript gave them.
using Arrays = std::map<std::int64_t, Array>;

// Each throws `usage` for what the module's types rule out, since JavaScript does not.

/// Among `arguments`, an array is {"array": N}, a number that JSON lacks is {"number": TEXT}, and null is none.
[[nodiscard]] Array apply(const std::string& name, const Json& arguments, const Arrays& arrays);
[[nodiscard]] DType dtype_from(const Json& name);
[[nodiscard]] std::vector<std::int64_t> integers_from(const Json& list);

}  // namespace giz::web
