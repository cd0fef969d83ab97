// The tuner's winners: in memory, and kept in step with the cache folder.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/src/cache/cache_folder.hpp"
#include "core/src/device/backend.hpp"
#include "core/src/device/keys.hpp"
#include "core/src/tuning/tunings_file.hpp"

namespace giz::core {

/// Those of one device model. The ones in the cache folder are read when first needed.
class Tunings {
 public:
  /// Open devices of one model and cache folder share them. It is called under the process mutex.
  [[nodiscard]] static std::shared_ptr<Tunings> of(const Backend& backend, const Settings& settings);
  Tunings(const Backend& backend, const Settings& settings);

  [[nodiscard]] std::optional<std::int64_t> find(std::string_view key);
  [[nodiscard]] Winners all();
  /// Rises when a known key may have changed its winner.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

  /// Takes what other processes have measured since the last look.
  void look_again();
  /// For a winner that was measured here: it goes into the cache folder at once.
  void keep(std::string_view key, std::int64_t choice);
  void learn(const Winners& winners);

  [[nodiscard]] std::filesystem::path file_in(const std::filesystem::path& folder) const { return folder / file_name_; }
  /// Warns of a damaged file, and learns what could be read of it.
  void load(const std::filesystem::path& folder);
  /// Merges under the folder's lock. False if the file had them all.
  bool save(const std::filesystem::path& folder);

 private:
  void look_once();
  void take_kept();

  std::string model_, file_name_;
  CacheFolder cache_;
  /// The cache folder's file. Its mutex is taken before the other.
  TuningsFile kept_;
  std::mutex kept_mutex_;
  std::once_flag first_look_;
  std::mutex mutex_;
  KeyMap<std::int64_t> winners_;
  std::atomic<std::uint64_t> epoch_ = 0;
};

}  // namespace giz::core
