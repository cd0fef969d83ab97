// A hash that is the same in every build.
#pragma once

#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace giz {

[[nodiscard]] inline std::uint64_t hash_of(std::string_view bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

}  // namespace giz
