// The tuner's winners: in memory, as text, and in files.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/src/device/backend.hpp"
#include "core/src/device/keys.hpp"
#include "core/src/kernels/disk_cache.hpp"
#include "core/src/settings/yaml_files.hpp"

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
  /// Warns of a damaged file, and gives what could be read of it.
  [[nodiscard]] Winners read_from(const std::filesystem::path& folder) const;
  /// Merges under the folder's lock. False if the file had them all.
  bool add_to(const std::filesystem::path& folder, const Winners& winners) const;

 private:
  void look_once();

  std::string model_, file_name_;
  CacheFolder cache_;
  std::once_flag first_look_;
  std::mutex mutex_;
  KeyMap<std::int64_t> winners_;
  std::atomic<std::uint64_t> epoch_ = 0;
};

/// "CHOICE KEY" lines. A key that a line could not hold as it is stands in quotes.
[[nodiscard]] std::string to_lines(const Winners& winners);
/// Skips the lines that it cannot read.
[[nodiscard]] Winners from_lines(std::string_view text);

[[nodiscard]] std::vector<std::filesystem::path> list_tunings_files(const std::filesystem::path& folder);
/// Where a damaged file is put when a sound one takes its place.
[[nodiscard]] std::filesystem::path damaged_copy_of(const std::filesystem::path& file);

}  // namespace giz::core
