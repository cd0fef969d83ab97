#include "core/src/cache/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "codegen/src/support/text.hpp"

namespace giz::core {

std::string digest_of(std::initializer_list<std::string_view> parts) {
  std::string digests;
  XXH128_hash_t hash = {};
  for (const std::string_view part : parts) {
    hash = XXH3_128bits(part.data(), part.size());
    append_formatted(digests, "{:016x}{:016x}", hash.high64, hash.low64);
  }
  hash = XXH3_128bits(digests.data(), digests.size());
  return formatted("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace giz::core
