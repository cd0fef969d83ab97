// Compiled kernels on disk. A cache that is damaged or cannot be written costs time and one warning, and never throws.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/src/cache/cache_folder.hpp"
#include "core/src/cache/digest.hpp"

namespace giz::core {

class DiskCache {
 public:
  explicit DiskCache(const Settings& settings);

  [[nodiscard]] std::optional<std::string> load(const std::string& digest);
  void store(const std::string& digest, std::string_view image);
  /// Keeps the source of a kernel that did not compile, and says where.
  [[nodiscard]] std::optional<std::filesystem::path> keep_source(const std::string& name, std::string_view source);

 private:
  void write(const std::filesystem::path& file, std::string_view contents) const;
  /// Lists the files, and removes those used longest ago until a fifth of the limit is free. Gives what is left.
  [[nodiscard]] std::int64_t evict() const;

  CacheFolder folder_;
  std::optional<std::filesystem::path> root_;
  std::int64_t limit_;
};

/// A `file` error if the cache folder, or that of its kernels, exists and is open to other users.
void require_private_cache(const std::filesystem::path& cache);

struct CachedFile {
  std::filesystem::path path;
  /// Of disk space.
  std::int64_t bytes = 0;
  std::chrono::system_clock::time_point last_use;
  /// Else it is a failed kernel's source, or was left half-written.
  bool is_image = false;
};
/// Those of the kernel cache under a cache folder, and no others.
[[nodiscard]] std::vector<CachedFile> list_cached_files(const std::filesystem::path& cache);

}  // namespace giz::core
