#include "examples/common/model_files.hpp"

#include <algorithm>

#include "examples/common/hub/snapshot.hpp"
#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {

namespace fs = std::filesystem;

ModelFiles::ModelFiles(const std::string& model) : folder_(path_of(model)) {
  if (fs::is_directory(folder_)) return;
  const bool is_hub_name =
      is_plain_path(model) && std::ranges::count(model, '/') == 1 && model.find("--") == std::string::npos;
  if (!is_hub_name)
    refuse(model, " is not a folder. Give --model the folder that holds config.json, or a name such as owner/model.");
  // A mistyped folder must not reach the hub, which might even have a stranger's model of that name.
  if (fs::is_directory(folder_.parent_path()))
    refuse(model, " is not a folder, though ", folder_.parent_path().string(),
           " is. Check --model, or run in another folder if the hub's model is meant.");
  snapshot_ = std::make_shared<Snapshot>(model);
  folder_ = snapshot_->folder();
}

ModelFiles ModelFiles::within(const Json& entry) const {
  const fs::path path = path_of(entry.text()).lexically_normal();
  ModelFiles inner = *this;
  if (path.empty() || path == ".") return inner;
  if (path.has_root_path() || *path.begin() == "..") entry.refuse_as_damaged("a folder inside the model's");
  inner.subfolder_ += (path / "").generic_string();
  return inner;
}

bool ModelFiles::has(const std::string& name) const {
  // A link that leads nowhere counts, so that reading it fails: copying a model out of the hub's cache leaves those.
  return snapshot_ ? snapshot_->has(subfolder_ + name)
                   : fs::exists(fs::symlink_status(folder_ / path_of(subfolder_) / name));
}

fs::path ModelFiles::path(const std::string& name) const {
  if (!has(name))
    refuse(folder_.string(), " has no ", subfolder_, name,
           snapshot_ ? ". Choose another model, or delete refs/main beside that snapshot to get a newer revision."
           : name == "config.json" && subfolder_.empty() ? ". Name the folder that has it, or a GGUF file itself."
                                                         : ". Copy it there from the model's source.");
  if (snapshot_) snapshot_->fetch(subfolder_ + name);
  return folder_ / path_of(subfolder_) / name;
}

Json ModelFiles::optional_json(const std::string& name) const {
  return has(name) ? json(name) : Json((folder_ / path_of(subfolder_) / name).string(), "null");
}

Json ModelFiles::config() const {
  if (has("adapter_config.json"))
    refuse(folder_.string(), " has adapter_config.json, and this program lacks adapters. Merge it into the weights.");
  Json config = json("config.json");
  for (const char* feature : {"transformers_weights", "per_layer_config"}) config[feature].expect_unset();
  return config;
}

fs::path ModelFiles::weights() const {
  const std::string single = "model.safetensors", index = single + ".index.json";
  if (snapshot_ && !has(single) && has(index)) {
    for (const auto& [tensor, shard] : json(index)["weight_map"].members()) static_cast<void>(path(shard.text()));
  } else if (snapshot_) {
    static_cast<void>(path(single));
  }
  return subfolder_.empty() ? folder_ : folder_ / path_of(subfolder_);
}

}  // namespace examples
