// A model on the hub, as a page gets it. hub.js downloads and caches each file, into the program's own file system.
#include "examples/common/hub/snapshot.hpp"

#include <cstdlib>
#include <memory>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

/// Gives why it failed, from malloc, or an empty text. It is no failure if the model has no such file.
extern "C" char* fetch_from_hub(const char* model, const char* file, const char* path);

namespace examples {

Snapshot::Snapshot(std::string name)
    : name_(std::move(name)), commit_("main"), repository_("/hub/" + name_), is_offline_(false) {
  std::filesystem::remove_all(repository_);  // An earlier try may have left a damaged file.
}

// The hub is asked for the file itself.
bool Snapshot::has(const std::string& file) {
  if (!is_plain_path(file)) refuse(name_, " names the file ", file, ", which is no plain path.");
  const std::filesystem::path path = folder() / file;
  if (std::filesystem::exists(path)) return true;
  std::filesystem::create_directories(path.parent_path());
  const std::unique_ptr<char, void (*)(void*)> failure(fetch_from_hub(name_.c_str(), file.c_str(), path.c_str()),
                                                       std::free);
  if (*failure != 0) refuse("cannot download ", file, " of ", name_, ": ", failure.get());
  return std::filesystem::exists(path);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): `has` has brought it
void Snapshot::fetch(const std::string& /*file*/) const {}

}  // namespace examples
