#include "core/src/tuning/tunings.hpp"

#include <map>

#include "core/src/system/files.hpp"
#include "core/src/system/log.hpp"

namespace giz::core {
namespace {

constexpr std::string_view tunings_suffix = ".tunings.yaml";

std::string file_name_of(const Backend& backend) {
  return formatted("{}-{}-{}{}", to_identifier(backend.kind()), to_identifier(backend.target().arch),
                   to_identifier(backend.name()), tunings_suffix);
}

std::string quoted_if_needed(const std::string& key) {
  if (!key.empty() && key == trimmed(key) && key.front() != '"' && key.find_first_of("\n\r") == key.npos) return key;
  std::string quoted = "\"";
  for (const char c : key) {
    if (c == '\n' || c == '\r' || c == '\\') quoted += '\\';
    quoted += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  return quoted + '"';
}

std::string unquoted(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::string(text);
  std::string key;
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    const bool is_escaped = text[at] == '\\';
    const char c = text[is_escaped ? ++at : at];
    key += is_escaped && c == 'n' ? '\n' : is_escaped && c == 'r' ? '\r' : c;
  }
  return key;
}

}  // namespace

std::shared_ptr<Tunings> Tunings::of(const Backend& backend, const Settings& settings) {
  using ByFile = std::map<fs::path, std::weak_ptr<Tunings>>;
  std::weak_ptr<Tunings>& entry = process_table<ByFile>()[settings.cache.value_or("") / file_name_of(backend)];
  std::shared_ptr<Tunings> tunings = entry.lock();
  if (!tunings) entry = tunings = std::make_shared<Tunings>(backend, settings);
  return tunings;
}

Tunings::Tunings(const Backend& backend, const Settings& settings)
    : model_(backend.name()), file_name_(file_name_of(backend)), cache_(settings, "") {}

void Tunings::look_once() {
  std::call_once(first_look_, [&] { look_again(); });
}

void Tunings::look_again() {
  if (!cache_.path()) return;
  const Winners kept = read_from(*cache_.path());
  const std::lock_guard lock(mutex_);
  winners_.insert(kept.begin(), kept.end());
}

std::optional<std::int64_t> Tunings::find(std::string_view key) {
  look_once();
  const std::lock_guard lock(mutex_);
  const auto found = winners_.find(key);
  return found == winners_.end() ? std::nullopt : std::optional(found->second);
}

Winners Tunings::all() {
  look_once();
  const std::lock_guard lock(mutex_);
  return {winners_.begin(), winners_.end()};
}

void Tunings::learn(const Winners& winners) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, choice] : winners) winners_[key] = choice;
  ++epoch_;
}

void Tunings::keep(std::string_view key, std::int64_t choice) {
  {
    const std::lock_guard lock(mutex_);
    if (!winners_.insert_or_assign(std::string(key), choice).second) ++epoch_;
  }
  try {
    if (!cache_.path()) return;
    create_private_folder(*cache_.path());  // It may have been cleared away since it was checked.
    add_to(*cache_.path(), {{std::string(key), choice}});
  } catch (const GpuError& error) {
    cache_.warn_of(error);
  }
}

Winners Tunings::read_from(const fs::path& folder) const {
  TuningsFile file = read_tunings_file(file_in(folder));
  // A file that cannot be read cannot be added to either, and one warning is enough for both.
  const bool is_damaged = file.state == TuningsFile::State::damaged;
  if (!file.problem.empty())
    warn_about(is_damaged ? file_in(folder) : folder, formatted("tunings are skipped: {}", file.problem));
  return std::move(file.winners);
}

bool Tunings::add_to(const fs::path& folder, const Winners& winners) const {
  if (winners.empty()) return false;
  create_folder(folder);
  const FolderLock lock(folder);
  const fs::path path = file_in(folder);
  TuningsFile file = read_tunings_file(path);
  if (file.state == TuningsFile::State::unreadable) throw GpuError(GpuError::Kind::file, file.problem);

  const Winners before = file.winners;
  for (const auto& [key, choice] : winners) file.winners[key] = choice;
  if (file.state == TuningsFile::State::sound && file.winners == before) return false;
  if (std::error_code ignored; file.state == TuningsFile::State::damaged)
    fs::copy_file(path, damaged_copy_of(path), fs::copy_options::overwrite_existing, ignored);
  replace_file(path, tunings_yaml(model_, file.winners), Durability::flushed);
  return true;
}

std::string to_lines(const Winners& winners) {
  std::string text;
  for (const auto& [key, choice] : winners) append_formatted(text, "{} {}\n", choice, quoted_if_needed(key));
  return text;
}

Winners from_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  Winners winners;
  for (const std::string& whole : split(text, '\n')) {
    const std::string_view line = trimmed(whole);
    const std::size_t gap = line.find_first_of(" \t");
    const std::optional<std::int64_t> choice = parse_integer(line.substr(0, gap));
    if (choice && gap != line.npos) winners[unquoted(trimmed(line.substr(gap)))] = *choice;
  }
  return winners;
}

std::vector<fs::path> list_tunings_files(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [](const fs::path& file) { return !file.native().ends_with(tunings_suffix); });
  return files;
}

fs::path damaged_copy_of(const fs::path& file) { return file.native() + ".damaged"; }

}  // namespace giz::core
