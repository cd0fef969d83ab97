#include "core/src/cache/cache_folder.hpp"

#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {

const std::optional<fs::path>& CacheFolder::path() {
  std::call_once(check_, [&] {
    if (!root_) return;
    try {
      create_private_folder(*root_);
      if (!part_.empty()) create_private_folder(*root_ / part_);
      checked_ = part_.empty() ? *root_ : *root_ / part_;
    } catch (const GpuError& error) {
      warn_of(error);
    }
  });
  return checked_;
}

void CacheFolder::warn_of(const std::exception& error) const {
  warn_about(root_.value_or("").string(),
             formatted("going on without the cache: {}. GIZLANG_CACHE can name another folder.", error.what()));
}

}  // namespace giz::core
