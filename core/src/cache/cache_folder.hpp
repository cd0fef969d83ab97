// The folder that compiled kernels and tunings are kept in.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string_view>

#include "core/src/settings/settings.hpp"

namespace giz::core {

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

}  // namespace giz::core
