// A model's files, in a folder or on the hub.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "examples/common/json.hpp"

namespace examples {

/// A file of a model on the hub is downloaded when it is first asked for, and never again.
class ModelFiles {
 public:
  /// A folder, or else a name such as "owner/model".
  explicit ModelFiles(const std::string& model);

  [[nodiscard]] Json json(const std::string& name) const { return Json(path(name)); }
  [[nodiscard]] std::optional<Json> optional_json(const std::string& name) const;
  /// The one safetensors file, or the index of the shards.
  [[nodiscard]] std::filesystem::path weights() const;

 private:
  [[nodiscard]] std::filesystem::path path(const std::string& name) const;
  [[nodiscard]] std::optional<std::filesystem::path> optional_path(const std::string& name) const;
  [[nodiscard]] bool fetch(const std::string& name) const;

  std::filesystem::path folder_;
  /// Empty for the user's own folder.
  std::string hub_name_;
};

}  // namespace examples
