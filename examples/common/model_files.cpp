#include "examples/common/model_files.hpp"

#include <cstdlib>
#include <fstream>

#include "examples/common/download.hpp"
#include "examples/common/pattern.hpp"
#include "examples/common/refuse.hpp"

namespace examples {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name, const std::string& usual = {}) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : usual;
}

/// Such a name can lead neither out of a folder nor out of a URL's path.
bool is_plain_name(const std::string& name) {
  static const Pattern plain(R"(\A[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)?\z)");
  return plain.matches(name);
}

}  // namespace

ModelFiles::ModelFiles(const std::string& model) : folder_(model) {
  if (fs::is_directory(folder_)) return;
  if (fs::exists(folder_) || !is_plain_name(model))
    refuse(model, " is not a folder. Give --model the folder that holds config.json, or a name such as owner/model.");
  hub_name_ = model;
  folder_ = fs::path(variable("XDG_CACHE_HOME", variable("HOME", ".") + "/.cache")) / "gizgpu-models" / model;
}

bool ModelFiles::fetch(const std::string& name) const {
  if (fs::exists(folder_ / name)) return true;
  if (hub_name_.empty()) return false;
  if (!is_plain_name(name))
    refuse(hub_name_, " names the file \"", name, "\", which is not its own. Choose another model.");
  std::string hub = variable("HF_ENDPOINT", "https://huggingface.co");
  if (!hub.ends_with('/')) hub += '/';
  return download(hub + hub_name_ + "/resolve/main/" + name, variable("HF_TOKEN"), folder_ / name);
}

fs::path ModelFiles::path(const std::string& name) const {
  if (fetch(name)) return folder_ / name;
  if (hub_name_.empty()) refuse(folder_.string(), " has no ", name, ". Copy it there from the model's source.");
  refuse(hub_name_, " is not a folder, and the hub has no ", name, " under that name. Check --model.");
}

std::optional<fs::path> ModelFiles::optional_path(const std::string& name) const {
  // That the hub lacks a file is noted too, so that later runs need no network.
  const fs::path note = folder_ / (name + ".absent");
  if (!fs::exists(note) && fetch(name)) return folder_ / name;
  if (!hub_name_.empty()) std::ofstream(note).close();
  return std::nullopt;
}

std::optional<Json> ModelFiles::optional_json(const std::string& name) const {
  const std::optional<fs::path> file = optional_path(name);
  return file ? std::optional(Json(*file)) : std::nullopt;
}

fs::path ModelFiles::weights() const {
  const std::optional<fs::path> index = optional_path("model.safetensors.index.json");
  if (!index) return path("model.safetensors");
  for (const auto& [tensor, shard] : Json(*index)["weight_map"].members()) static_cast<void>(path(shard.text()));
  return *index;
}

}  // namespace examples
