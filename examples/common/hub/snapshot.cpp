#include "examples/common/hub/snapshot.hpp"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>

#include "examples/common/hub/system.hpp"
#include "examples/common/json.hpp"
#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name, const std::string& usual = {}) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : usual;
}

bool is_on(const std::string& value) {
  return std::set<std::string>{"1", "on", "yes", "true"}.contains(in_lower_case_ascii(value));
}

fs::path path_variable(const char* name, const fs::path& usual) {
  const std::string path = variable(name, usual.string());
  return path_of(path.starts_with("~/") ? variable(home_variable, ".") + path.substr(1) : path);
}

fs::path hub_home() { return path_variable("HF_HOME", path_variable("XDG_CACHE_HOME", "~/.cache") / "huggingface"); }

std::string login_token() {
  if (is_on(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return {};
  const std::string given = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN"));
  const fs::path file = path_variable("HF_TOKEN_PATH", hub_home() / "token");
  std::string token = given.empty() && fs::exists(file) ? read_file(file) : given;
  std::erase_if(token, [](unsigned char letter) { return letter <= ' '; });
  return token;
}

bool is_commit(const std::string& text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

void make_parent(const fs::path& file) {
  std::error_code ignored;  // Writing the file tells what is wrong.
  fs::create_directories(file.parent_path(), ignored);
}

/// Waits for other programs to let go of the lock that huggingface_hub takes too, and holds it while the result lives.
auto take_lock(const fs::path& repository, const std::string& name) {
  const fs::path file = repository.parent_path() / ".locks" / repository.filename() / (name + ".lock");
  make_parent(file);
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.string().c_str(), "a"), &std::fclose);
  if (!stream || !lock_file(stream.get())) refuse_to_write(file);
  return stream;
}

}  // namespace

Snapshot::Snapshot(std::string name)
    : name_(std::move(name)),
      endpoint_(variable("HF_ENDPOINT", "https://huggingface.co")),
      repository_(path_variable("HF_HUB_CACHE", path_variable("HUGGINGFACE_HUB_CACHE", hub_home() / "hub")) /
                  ("models--" + std::string(name_).replace(name_.find('/'), 1, "--"))),
      is_offline_(is_on(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE")))) {
  if (!endpoint_.ends_with('/')) endpoint_ += '/';
  const fs::path reference = repository_ / "refs/main", draft = repository_ / "main.incomplete";
  if (fs::exists(reference)) {
    commit_ = read_file(reference);
    if (!is_commit(commit_)) refuse(reference.string(), ": it names no commit. ", replace_file);
    return;
  }
  list("main");
  const auto turn = take_lock(repository_, "main");
  make_parent(reference);
  if (!(std::ofstream(draft) << commit_ << std::flush)) refuse_to_write(draft);
  fs::rename(draft, reference);
}

Remote Snapshot::remote(const std::string& url) const {
  if (is_offline_)
    refuse(name_, " is not a folder here, and is not whole in ", repository_.string(),
           ". Check --model, or unset HF_HUB_OFFLINE to download it.");
  const std::string remedy =
      commit_.empty() ? text_of(name_, " is neither a folder here nor a model that the hub shows. Check --model")
                      : text_of("Delete ", (repository_ / "refs/main").string(), " to get the newest revision");
  return {url, url.starts_with(endpoint_) ? login_token() : "", remedy + ", or set HF_TOKEN if the model is gated."};
}

void Snapshot::list(const std::string& revision) {
  const std::string url = endpoint_ + "api/models/" + name_ + "/revision/" + revision;
  const Json answer(url, http_get(remote(url)).body);
  const std::string& commit = answer["sha"].text();
  if (!is_commit(commit) || (!commit_.empty() && commit != commit_))
    refuse(url, ": the server answers for another revision. Check HF_ENDPOINT.");
  commit_ = commit;
  files_.emplace();
  for (const Json& entry : answer["siblings"].items()) files_->insert(entry["rfilename"].text());
}

bool Snapshot::has(const std::string& file) {
  if (!is_plain_path(file))
    refuse(name_, " names the file \"", file, "\", which is not its own. Choose another model.");
  const fs::path note = repository_ / ".no_exist" / commit_ / file;
  if (fs::exists(folder() / file)) return true;
  if (!files_ && fs::exists(note)) return false;
  if (is_offline_) {
    if (!std::exchange(has_told_offline_, true))
      std::cerr << "offline: files that are not in " << folder().string() << " count as absent\n";
    return false;
  }
  if (!files_) list(commit_);
  if (files_->contains(file)) return true;
  // Only the list is believed, never a 404. A cache that cannot take the note costs the next run one request.
  make_parent(note);
  std::ofstream(note).close();
  return false;
}

// A renamed model is a redirect away. A large file is too, but there the redirect itself describes it.
Reply Snapshot::describe(const std::string& url) const {
  constexpr int most_redirects = 10;
  Reply reply = http_head(remote(url));
  for (int redirects = 0;; ++redirects) {
    if (const std::string commit = reply.header("x-repo-commit"); !commit.empty() && commit != commit_)
      refuse(url, ": the server answers for another revision. Check HF_ENDPOINT.");
    const bool describes = !reply.header("x-linked-etag").empty() && !reply.header("x-linked-size").empty();
    if (reply.location.empty() || describes || redirects == most_redirects) return reply;
    reply = http_head(remote(reply.location));
  }
}

void Snapshot::fetch(const std::string& file) const {
  const fs::path link = folder() / file;
  if (fs::exists(link)) return;
  const std::string url = endpoint_ + name_ + "/resolve/" + commit_ + '/' + file;
  const Reply reply = describe(url);
  const bool is_linked = !reply.header("x-linked-size").empty();
  const std::optional<std::int64_t> size = whole_number(reply.header(is_linked ? "x-linked-size" : "content-length"));
  std::string tag = reply.header(reply.header("x-linked-etag").empty() ? "etag" : "x-linked-etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  if (!size || !is_plain_path(tag) || tag.find('/') != std::string::npos)
    refuse(url, ": the server does not give its length and ETag. Check HF_ENDPOINT.");

  // The tag stands for the contents, so whatever an earlier run left under it is a start of this file.
  const fs::path blob = repository_ / "blobs" / tag, partial = path_of(blob.string() + ".incomplete");
  const auto turn = take_lock(repository_, tag);
  if (fs::exists(link)) return;
  if (!fs::exists(blob)) {
    make_parent(blob);
    http_complete(remote(url), partial, *size, file);
    fs::rename(partial, blob);
  }
  make_parent(link);
  fs::remove(link);  // One whose blob was deleted.
  place_blob(blob, link);
}

}  // namespace examples
