// Compiled kernels on disk. A cache that is damaged or cannot be written costs time and one warning, and never throws.
#pragma once

#include <atomic>
#include <filesystem>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/src/settings/settings.hpp"

namespace giz::core {

/// 32 hexadecimal digits that differ whenever a part does.
[[nodiscard]] std::string digest_of(std::initializer_list<std::string_view> parts);

/// The folder that the settings name, checked when it is first needed.
class CacheFolder {
 public:
  /// `part` is a folder inside it, or empty.
  CacheFolder(const Settings& settings, std::string_view part) : root_(settings.cache), part_(part) {}

  /// Nothing if it is switched off, cannot be made, or is open to other users.
  [[nodiscard]] const std::optional<std::filesystem::path>& path();
  void warn_of(const std::exception& error) const;

 private:
  std::optional<std::filesystem::path> root_, checked_;
  std::string_view part_;
  std::once_flag check_;
};

class DiskCache {
 public:
  explicit DiskCache(const Settings& settings);

  [[nodiscard]] std::optional<std::string> load(const std::string& digest);
  void store(const std::string& digest, std::string_view image);
  /// Keeps the source of a kernel that did not compile, and says where.
  [[nodiscard]] std::optional<std::filesystem::path> keep_source(const std::string& name, std::string_view source);

 private:
  void write(const std::filesystem::path& file, std::string_view contents);
  void evict() const;

  CacheFolder folder_;
  std::optional<std::filesystem::path> root_;
  std::int64_t limit_;
  /// What may still be written before the folder is measured again.
  std::atomic<std::int64_t> allowance_ = 0;
};

struct CachedFile {
  std::filesystem::path path;
  std::int64_t bytes = 0;
  std::filesystem::file_time_type last_use;
  /// Else it is a failed kernel's source, or was left half-written.
  bool is_image = false;
};
/// Those of the kernel cache under a cache folder, and no others.
[[nodiscard]] std::vector<CachedFile> list_cached_files(const std::filesystem::path& cache);

}  // namespace giz::core
